//! What a gateway reads of its members, and a member of its gateways.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;

use crate::api::{Reading, ResourceKind};
use crate::controller::context::{Cluster, Owner, Unlisted, WatchedServer};
use crate::controller::plan::{Candidates, Sighting};

/// The servers that the gateway's entries may mean, unless that is not known yet.
pub(super) fn candidates(cluster: Cluster<'_>) -> Option<Candidates> {
    let (directory, own) = (&cluster.context.shared.directory, cluster.namespace());
    let (gateway, mut found) = (Owner::of(cluster.server), BTreeMap::new());
    for entry in &cluster.server.spec.membership.as_ref()?.members {
        let namespace = entry.namespace.as_deref().unwrap_or(&own);
        let servers = match &entry.name {
            Some(name) => Vec::from_iter(directory.get(ResourceKind::Server, namespace, name).ok()?),
            None => directory.all(ResourceKind::Server, Some(namespace).filter(|it| *it != "*")).ok()?,
        };
        let may_consent = |it: &WatchedServer| entry.name.is_some() || it.gateways.contains(&gateway);
        let servers =
            servers.into_iter().filter(|it| may_consent(it) && it.metadata.deletion_timestamp.is_none());
        found.extend(servers.map(|it| ((it.namespace(), it.name_any()), it)));
    }
    let read = |it: &WatchedServer| Some(Reading::of(&it.object()).ok()?.server);
    let servers = Vec::from_iter(found.values().filter_map(|it| read(it)));
    let mut others = BTreeSet::from_iter(servers.iter().flat_map(|it| it.gateways()));
    others.remove(&cluster.server.full_name());
    let gateway = |full_name: &String| {
        let (namespace, name) = full_name.split_once('/')?;
        read(&*directory.get(ResourceKind::Gateway, namespace, name).ok()??)
    };
    Some(Candidates { servers, gateways: others.iter().filter_map(gateway).collect() })
}

/// Each gateway that the server consents to, by its full name.
pub(super) fn gateways(cluster: Cluster<'_>) -> BTreeMap<String, Sighting> {
    let sighting = |full_name: &str| {
        let (namespace, name) = full_name.split_once('/').unwrap_or_default();
        match cluster.context.shared.directory.get(ResourceKind::Gateway, namespace, name) {
            Ok(None) => Sighting::Missing,
            Ok(Some(it)) => it.certificate.clone().map_or(Sighting::Unknown, Sighting::Certificate),
            Err(Unlisted) => Sighting::Unknown,
        }
    };
    cluster.server.gateways().into_iter().map(|name| (name.clone(), sighting(&name))).collect()
}
