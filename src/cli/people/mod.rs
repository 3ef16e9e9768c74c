//! `people`, `revoke`, `block`, `unblock` and `rotate-keys`: administering the sign-in service.

mod edit;
mod list;
mod rotate;

use anyhow::{Context, Result, bail};
pub use edit::{Revoke, Who, revoke, set_blocked};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
pub use list::{List, list};
pub use rotate::{Rotate, rotate};

use super::cluster::{Flags, plain};
use crate::api::MCPPerson;
use crate::contract::{BROKER, COMPONENT_LABEL, PUBLISHED_FILE};

/// Where the sign-in service keeps its objects.
struct Home {
    client: Client,
    namespace: String,
    /// Of its ConfigMap.
    name: String,
}

impl Home {
    /// With no `-n`, it is looked for in every namespace.
    async fn find(kube: &Flags) -> Result<Self> {
        let (client, own) =
            (kube.cluster().await?.0, ListParams::default().labels(&format!("{COMPONENT_LABEL}={BROKER}")));
        let api: Api<ConfigMap> = kube
            .namespace
            .as_ref()
            .map_or(Api::all(client.clone()), |it| Api::namespaced(client.clone(), it));
        let mut maps = api
            .list(&own)
            .await
            .map_err(plain)
            .context("cannot look for the sign-in service: name the operator's namespace with -n")?
            .items;
        maps.retain(|map| map.data.as_ref().is_some_and(|data| data.contains_key(PUBLISHED_FILE)));
        match &maps[..] {
            [map] => {
                Ok(Self { client, namespace: map.namespace().unwrap_or_default(), name: map.name_any() })
            }
            [] => bail!(
                "no sign-in service was found: set the chart's signIn.url, or name the operator's namespace with -n"
            ),
            _ => bail!(
                "there are sign-in services in {}: name one with -n",
                itertools::join(maps.iter().filter_map(ResourceExt::namespace), " and ")
            ),
        }
    }

    fn api(&self) -> Api<MCPPerson> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    async fn people(&self) -> Result<Vec<MCPPerson>> {
        Ok(self
            .api()
            .list(&ListParams::default())
            .await
            .map_err(plain)
            .context("cannot list the people")?
            .items)
    }

    /// People may choose their names, so a subject comes first.
    async fn person(&self, who: &str) -> Result<MCPPerson> {
        let (exact, others): (Vec<_>, _) =
            self.people().await?.into_iter().partition(|it| it.spec.subject == who || it.name_any() == who);
        let named =
            others.into_iter().filter(|it| exact.is_empty() && it.spec.name.eq_ignore_ascii_case(who));
        match &Vec::from_iter(named.chain(exact.clone()))[..] {
            [person] => Ok(person.clone()),
            [] => bail!(
                "nobody who has signed in has the name or subject {who:?}: `kubectl mcp people` lists them"
            ),
            several => bail!(
                "several people have the name {who:?}: give one of the subjects {:?}",
                Vec::from_iter(several.iter().map(|it| &it.spec.subject))
            ),
        }
    }
}
