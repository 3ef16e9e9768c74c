//! What a server's Ingress needs.

use k8s_openapi::api::networking::v1::IngressClass;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use crate::api::{Ingress, names};
use crate::controller::context::{Cache, Cluster};
use crate::controller::plan::IngressNeeds;
use crate::controller::plan::children::Kind;

/// What cannot be read is not known to be missing. An operator that watches chosen namespaces may not list classes.
pub(super) async fn needs(cluster: Cluster<'_>, cache: &mut Cache, ingress: &Ingress) -> IngressNeeds {
    let mut needs = IngressNeeds::default();
    if let Some(name) = ingress.tls_secret_name.as_ref().filter(|name| names::is_possible(name)) {
        cache.references.insert((Kind::Secret, name.clone()));
        needs.lacks_certificate = matches!(cluster.api(Kind::Secret).get_metadata_opt(name).await, Ok(None));
    }
    let classes = Api::<IngressClass>::all(cluster.context.client.clone());
    let listed = classes.list_metadata(&ListParams::default()).await;
    needs.classes = listed.ok().map(|all| all.iter().map(ResourceExt::name_any).collect());
    needs
}
