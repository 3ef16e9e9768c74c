//! What the workload round reads: children, stored revisions, the registry, references, checks and logs.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;

use super::ingress;
use super::pods::{catalogue, log_tail, package_lock};
use crate::api::MCPServerSpec;
use crate::api::names::{self, StoredKind};
use crate::contract::{PeerTls, digest};
use crate::controller::context::{Cache, Cluster};
use crate::controller::plan::children::{self, Kind};
use crate::controller::plan::{Checked, ExistingChild, Image, Observed, References};
use crate::controller::registry::ImageQuery;

const CATALOGUE_FRESH: Duration = Duration::from_secs(30);

/// Fills `observed` in, each read in the light of those before it.
pub async fn workload(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    tls: &PeerTls,
    observed: &mut Observed<'_>,
) -> kube::Result<()> {
    observed.children = existing_children(cluster);
    observed.clock = cache.clock.clone();
    observed.demand = cluster.context.shared.loads.follow(cluster.server, tls, observed.pods);
    cache.sleep_clock =
        cache.sleep_clock.after(cluster.server, &observed.stand_in, Timestamp::now(), Instant::now());
    observed.sleep_clock = cache.sleep_clock.clone();
    load_revisions(cluster, cache, observed).await?;
    read_image(cluster, cache, observed).await?;
    if let Some((workload, images)) = observed.to_verify() {
        let secrets = pull_secrets(cluster, cache, &workload).await?;
        let registries = &cluster.context.shared.registries;
        let answers = join_all(images.iter().map(|image| registries.is_signed(image, &secrets))).await;
        let answers = answers.into_iter().map(|it| it.map_err(|cause| cause.to_string()));
        observed.signatures = images.into_iter().zip(answers).collect();
    }
    read_references(cluster, cache, observed).await?;

    let name = cluster.server.name_any();
    let last = cache.applied.get(&(Kind::Deployment, name.clone()));
    observed.has_handed_over = last.is_some_and(|it| !it.set_replicas && it.replicas > 0)
        && observed.has_child(Kind::Deployment, &name);
    observed.is_pod_refused = last.is_some_and(|it| children::refusal_of_pods(&it.status).is_some());
    if observed.needs_deployment() {
        observed.deployment = cluster.api(Kind::Deployment).get_opt(&name).await?;
    }
    if let Some(ingress) = cluster.server.spec.expose.as_ref().and_then(|it| it.ingress.as_ref()) {
        observed.ingress = ingress::needs(cluster, cache, ingress).await;
    }

    if let Some((replica, name)) = observed.to_lock() {
        observed.lock = package_lock(replica, tls).await.map(|text| (name, text));
    }
    if let Some((replica, checks)) = observed.to_check() {
        let results = cache.checks.run(replica, tls, &checks).await;
        observed.checked = Some(Checked { results, is_pending: cache.checks.is_pending() });
    }
    if let Some((replica, digest)) = observed.to_list() {
        observed.listed = cache.lister.list(replica, digest, tls).await;
        observed.listed_definitions = cache.lister.definitions.clone();
    }
    read_catalogue(cache, tls, observed).await;
    if let Some(replica) = observed.crashing() {
        observed.logs.insert(replica.pod.name_any(), log_tail(cluster, replica).await);
    }
    Ok(())
}

/// It is read anew for each sleep, and again if the stand-in is slow to get it.
async fn read_catalogue(cache: &mut Cache, tls: &PeerTls, observed: &mut Observed<'_>) {
    cache.catalogue.take_if(|(_, read)| !observed.is_drowsy() || read.elapsed() > CATALOGUE_FRESH);
    observed.catalogue_digest = cache.catalogue.clone().map(|(digest, _)| digest);
    let Some((replica, tools)) = observed.to_catalogue() else { return };
    let Some(packed) = catalogue(replica, tls).await.map(|it| it.packed()) else { return };
    if observed.is_drowsy() {
        observed.catalogue_digest = Some(cache.catalogue.insert((digest(&packed), Instant::now())).0.clone());
    }
    observed.catalogue = Some((tools.into(), packed));
}

fn existing_children(cluster: Cluster<'_>) -> Vec<ExistingChild> {
    let uid = cluster.server.uid();
    let all = Kind::ALL.into_iter().flat_map(|kind| {
        cluster.context.children[&kind].of(cluster.server).into_iter().map(move |object| (kind, object))
    });
    all.map(|(kind, child)| ExistingChild {
        kind,
        name: child.name.to_string(),
        uid: child.uid.clone(),
        is_deletable: child.is_deletable,
        lock: child.lock.clone(),
        tools: child.tools.clone(),
        is_owned: uid.as_ref().is_some_and(|it| child.owner_uids.contains(it)),
    })
    .collect()
}

/// A ControllerRevision never changes, so each is read once.
pub(super) async fn load_revision(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    kind: StoredKind,
    digest: &str,
) -> kube::Result<()> {
    let name = names::stored(cluster.server, kind, digest);
    if cache.revisions.text(kind, digest).is_none()
        && names::is_possible(&name)
        && let Some(object) = cluster.api(Kind::ControllerRevision).get_opt(&name).await?
    {
        cache.revisions.insert(kind, object.data["data"]["json"].as_str().unwrap_or_default());
    }
    Ok(())
}

async fn load_revisions(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    observed: &mut Observed<'_>,
) -> kube::Result<()> {
    for (kind, digest) in observed.revisions_needed() {
        load_revision(cluster, cache, kind, digest).await?;
    }
    observed.revisions = cache.revisions.clone();
    Ok(())
}

async fn read_references(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    observed: &mut Observed<'_>,
) -> kube::Result<()> {
    let all =
        BTreeSet::from_iter(observed.workloads().iter().flat_map(|spec| References::of(spec).0.into_keys()));
    for (kind, name) in all.into_iter().filter(|(_, name)| names::is_possible(name)) {
        cache.references.insert((kind, name.clone()));
        let object = cluster.api(kind).get_opt(&name).await?;
        cache.saw(kind, &name, object.as_ref().and_then(ResourceExt::resource_version));
        if let Some(object) = object {
            let fields = ["data", "binaryData"]
                .into_iter()
                .filter_map(|it| object.data.get(it).and_then(Value::as_object));
            observed.referenced.insert((kind, name), fields.flat_map(Clone::clone).collect());
        }
    }
    Ok(())
}

async fn read_image(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    observed: &mut Observed<'_>,
) -> kube::Result<()> {
    cache.retried.take_if(|(written, _)| *written != observed.written_digest());
    observed.image = if observed.needs_image() {
        Some(image(cluster, cache, &observed.written(), observed.is_retry).await?)
    } else {
        cache.retried.as_ref().map(|(_, image)| Ok(image.clone()))
    };
    if observed.is_retry {
        let found = observed.image.clone().and_then(Result::ok);
        cache.retried = found.map(|image| (observed.written_digest(), image));
    }
    Ok(())
}

/// The inner error says why the registry gave no answer.
async fn image(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    spec: &MCPServerSpec,
    afresh: bool,
) -> kube::Result<Result<Image, String>> {
    let query = ImageQuery {
        image: spec.image.clone(),
        wants_entrypoint: spec.needs_entrypoint(),
        architecture: spec.pod.node_selector.get("kubernetes.io/arch").cloned(),
        pull_secrets: pull_secrets(cluster, cache, spec).await?,
    };
    Ok(cluster.context.shared.registries.ask(query, afresh).await.map_err(|cause| cause.to_string()))
}

/// The Docker configurations that the kubelet will have: the pod's, or else its account's.
async fn pull_secrets(
    cluster: Cluster<'_>,
    cache: &mut Cache,
    spec: &MCPServerSpec,
) -> kube::Result<Vec<Vec<u8>>> {
    let own = spec.pod.image_pull_secrets.iter().map(|it| &it.name);
    let mut wanted =
        Vec::from_iter(own.chain(&cluster.context.shared.installation.adapter_pull_secret).cloned());
    let name = spec.pod.service_account_name.clone().unwrap_or_else(|| names::account(cluster.server));
    if wanted.is_empty() && names::is_possible(&name) {
        let account = cluster.typed::<ServiceAccount>().get_opt(&name).await?;
        wanted.extend(account.and_then(|it| it.image_pull_secrets).into_iter().flatten().map(|it| it.name));
    }
    let mut found = Vec::new();
    wanted.retain(|name| names::is_possible(name));
    for name in wanted {
        let secret = cluster.typed::<Secret>().get_opt(&name).await?;
        let mut data = secret.and_then(|secret| secret.data).unwrap_or_default();
        found.extend(data.remove(".dockerconfigjson").or(data.remove(".dockercfg")).map(|it| it.0));
        cache.references.insert((Kind::Secret, name));
    }
    Ok(found)
}
