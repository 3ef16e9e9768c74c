//! What the policy round reads: keys, callers' credentials, and the policy in force.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::workload::load_revision;
use super::{members, pods};
use crate::api::names::{self, StoredKind};
use crate::contract::{Approved, FEATURES, Keys, POLICY_FILE, Toolset};
use crate::controller::context::{Cache, Cluster, Context};
use crate::controller::plan::children::{self, KEYS_ANNOTATION, Kind};
use crate::controller::plan::{ClusterKeys, CredentialSources, PolicyObserved, Replica, hiding};

const CLUSTER_KEYS_FRESH: Duration = Duration::from_secs(5);

pub async fn keys(cluster: Cluster<'_>, cache: &Cache) -> kube::Result<Option<Keys>> {
    let name = names::keys(cluster.server);
    match cluster.last_write(cache, Kind::Secret, &name).and(cache.keys.clone()) {
        Some(unchanged) => Ok(Some(unchanged)),
        None => keys_in(&cluster.typed(), &name).await,
    }
}

/// The keys in a Secret, unless that is gone or was edited.
pub async fn keys_in(secrets: &Api<Secret>, name: &str) -> kube::Result<Option<Keys>> {
    Ok(secrets.get_opt(name).await?.and_then(|secret| {
        let keys = Keys::from_entries(|name| Some(secret.data.as_ref()?.get(name)?.0.clone()))?;
        (secret.annotations().get(KEYS_ANNOTATION) == Some(&keys.digest()) && keys.tls().is_ok())
            .then_some(keys)
    }))
}

/// Asks no pod, so that none can hold back a revocation.
pub async fn policy(cluster: Cluster<'_>, cache: &mut Cache) -> kube::Result<PolicyObserved> {
    let installation = &cluster.context.shared.installation;
    let features = |replica: Replica| match &replica.report {
        Some(report) => report.features.clone(),
        None if replica.adapter_image() == Some(&installation.adapter_image) => {
            FEATURES.map(String::from).into()
        }
        None => Vec::new(),
    };
    let broker = cluster.context.shared.broker.lock().clone();
    Ok(PolicyObserved {
        features: pods::known(cluster, cache).into_iter().map(features).collect(),
        trial: pods::known(cluster, cache).into_iter().filter(pods::is_trial).collect(),
        remotes: installation.remotes(),
        broker,
        candidates: members::candidates(cluster),
        gateways: members::gateways(cluster),
        approved: approved_tools(cluster, cache).await,
        sources: credential_sources(cluster, cache).await,
        stored: stored_policy(cluster, cache).await?,
    })
}

/// Pods that are going still take requests, so their revisions count too.
async fn approved_tools(cluster: Cluster<'_>, cache: &mut Cache) -> BTreeMap<u32, Option<Approved>> {
    let mut approved = BTreeMap::new();
    let Some(status) = cluster.server.status.as_ref().filter(|_| hiding::is_on(cluster.server)) else {
        return approved;
    };
    let pods = cluster.context.pods.of(cluster.server);
    let running = pods.iter().filter_map(|pod| children::release_of(&json!(**pod)));
    let numbers = BTreeSet::from_iter(running.chain(status.rollout.in_use().cloned()).map(|it| it.revision));
    for number in numbers {
        let mut tools = None;
        if let Some(digest) = status.rollout.revision(number).and_then(|it| it.tools.as_ref()) {
            _ = load_revision(cluster, cache, StoredKind::Tools, digest).await;
            tools = cache.revisions.tools(digest);
        }
        approved.insert(number, tools.as_ref().map(Toolset::approved));
    }
    approved
}

async fn stored_policy(cluster: Cluster<'_>, cache: &Cache) -> kube::Result<Option<Arc<str>>> {
    let name = names::policy(cluster.server);
    if cluster.watched(Kind::ConfigMap, &name).is_none() {
        return Ok(None);
    }
    if cluster.last_write(cache, Kind::ConfigMap, &name).is_some() {
        return Ok(cache.policy.clone());
    }
    let object = cluster.api(Kind::ConfigMap).get_opt(&name).await?;
    Ok(object.and_then(|object| object.data["data"][POLICY_FILE].as_str().map(Arc::from)))
}

async fn credential_sources(cluster: Cluster<'_>, cache: &mut Cache) -> CredentialSources {
    let (auth, mut sources) = (&cluster.server.spec.auth, CredentialSources::default());
    if auth.states_no_method() || auth.service_accounts.is_some() {
        sources.cluster_keys = Some(cluster_keys(cluster.context).await.map_err(cause));
    }
    for name in
        auth.api_keys.iter().flatten().map(|it| &it.secret_name).filter(|name| names::is_possible(name))
    {
        cache.references.insert((Kind::Secret, name.clone()));
        let read = cluster.typed::<Secret>().get_opt(name).await;
        if let Ok(secret) = &read {
            cache.saw(Kind::Secret, name, secret.as_ref().and_then(ResourceExt::resource_version));
        }
        if let Some(read) = read.transpose() {
            let entries =
                |secret: Secret| secret.data.into_iter().flatten().map(|(name, key)| (name, key.0)).collect();
            sources.secrets.insert(name.clone(), read.map(entries).map_err(cause));
        }
    }
    sources
}

fn cause(error: kube::Error) -> String {
    if let kube::Error::Api(status) = error { status.message } else { "it did not answer".into() }
}

/// Every service account may read these two documents. Once they were read, a failure keeps them.
pub async fn cluster_keys(context: &Context) -> kube::Result<ClusterKeys> {
    let mut known = context.shared.cluster_keys.lock().await;
    let get = async |path| {
        let request = http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?;
        context.client.request::<Value>(request).await
    };
    let read = async {
        let discovery = get("/.well-known/openid-configuration").await?;
        let issuer = discovery["issuer"].as_str().unwrap_or_default().to_owned();
        Ok::<_, kube::Error>((issuer, get("/openid/v1/jwks").await?))
    };
    let keys = match known.clone() {
        Some((keys, when)) if when.elapsed() < CLUSTER_KEYS_FRESH => return Ok(keys),
        Some((keys, _)) => read.await.unwrap_or(keys),
        None => read.await?,
    };
    *known = Some((keys.clone(), Instant::now()));
    Ok(keys)
}
