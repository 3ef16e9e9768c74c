//! The objects of a namespace's stand-in, which belong to all of its servers that may sleep.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::child::{Child, Kind, MANAGED_BY_LABEL, MANAGER, stand_in_selector};
use super::installation::{Installation, NetworkDefaults};
use super::{KEYS_ANNOTATION, key_secret, network, pod};
use crate::api::MCPServer;
use crate::api::names::{ROLE_LABEL, STAND_IN, STAND_IN_NAME};
use crate::contract::Keys;
use crate::merge::{merged, tidy};

/// Each takes two ports and three watches of the kubelet's.
const MOST_SLEEPERS: usize = 256;
pub const KEYS_NAME: &str = "mcp-stand-in-mcp-keys";
/// All that there can be.
pub const OBJECTS: [(Kind, &str); 3] =
    [(Kind::Secret, KEYS_NAME), (Kind::NetworkPolicy, STAND_IN_NAME), (Kind::Deployment, STAND_IN_NAME)];

pub fn selector_text() -> String {
    format!("{MANAGED_BY_LABEL}={MANAGER},{ROLE_LABEL}={STAND_IN}")
}

pub fn is_ours(object: &ObjectMeta) -> bool {
    let has =
        |key: &str, value: &str| object.labels.iter().any(|all| all.get(key).is_some_and(|it| it == value));
    has(MANAGED_BY_LABEL, MANAGER) && has(ROLE_LABEL, STAND_IN)
}

/// Those of a namespace's servers that get a seat, oldest first. For each other one, by name, why it gets none.
pub fn seated(
    servers: impl Iterator<Item = MCPServer>,
    network: &NetworkDefaults,
) -> (Vec<MCPServer>, BTreeMap<String, String>) {
    let has_served = |it: &MCPServer| it.status.as_ref().is_some_and(|status| status.rollout.good.is_some());
    let mut all = Vec::from_iter(servers.filter(|it| it.active_sleep().is_some() && has_served(it)));
    all.sort_by_cached_key(|it| (it.metadata.creation_timestamp.clone(), it.name_any()));
    let (mut seated, mut others) = (Vec::<MCPServer>::new(), BTreeMap::new());
    for server in all {
        // A mesh's one port leads to every seat, so whoever may reach one may reach all.
        let differs = |first: &&MCPServer| {
            !network.mesh_ports.is_empty()
                && first.spec.network.ingress_from != server.spec.network.ingress_from
        };
        if let Some(first) = seated.first().filter(differs) {
            let first = first.name_any();
            others.insert(server.name_any(), format!("In a mesh, a namespace's servers with spec.sleep must have the same spec.network.ingressFrom: give it that of {first}"));
        } else if seated.len() == MOST_SLEEPERS {
            others.insert(
                server.name_any(),
                format!(
                    "A namespace can have {MOST_SLEEPERS} servers with spec.sleep: move this one to another"
                ),
            );
        } else {
            seated.push(server);
        }
    }
    (seated, others)
}

/// With what the pod needs ahead of the pod. There are none with no sleepers.
pub fn all(sleepers: &[MCPServer], installation: &Installation, keys: &Keys) -> Vec<Child> {
    let Some(first) = sleepers.first() else { return Vec::new() };
    let owner = |it: &MCPServer| Some(OwnerReference { controller: None, ..it.owner_reference()? });
    let owners = Vec::from_iter(sleepers.iter().filter_map(owner));
    let child = |((kind, name), content): ((Kind, &str), Option<Value>)| {
        let resource = kind.resource();
        let metadata = json!({"name": name, "namespace": first.namespace(), "labels": stand_in_selector(), "ownerReferences": owners});
        let mut object = merged(
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}),
            content?,
        );
        tidy(&mut object);
        Some(Child { kind, name: name.into(), object })
    };
    let labels = merged(stand_in_selector(), json!({"app.kubernetes.io/name": STAND_IN_NAME}));
    let marks = json!({"metadata": {"labels": labels, "annotations": {KEYS_ANNOTATION: keys.digest()}}});
    let deployment = json!({"spec": {
        "replicas": 1,
        "selector": {"matchLabels": stand_in_selector()},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "revisionHistoryLimit": 0,
        "template": merged(pod::stand_in_template(sleepers, installation), marks),
    }});
    let contents =
        [Some(key_secret(keys)), network::stand_in_policy(sleepers, &installation.network), Some(deployment)];
    OBJECTS.into_iter().zip(contents).filter_map(child).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::server;

    #[test]
    fn in_a_mesh_only_servers_that_admit_the_same_clients_share_the_stand_in() {
        let sleeper = |(name, fields): (&str, &str)| {
            let mut it = server(&format!("{{image: i, sleep: {{}}, {fields}}}"));
            it.metadata.name = Some(name.into());
            it.status =
                serde_json::from_value(json!({"good": {"revision": 1, "template": "", "content": ""}}))
                    .unwrap();
            it
        };
        let all = [("a", ""), ("b", "network: {ingressFrom: []}"), ("c", "")].map(sleeper);
        for (mesh_ports, expected) in [(vec![], &[][..]), (vec![15008], &["b"])] {
            let network = NetworkDefaults { mesh_ports, ..Installation::with_flags("").network };
            assert_eq!(Vec::from_iter(seated(all.clone().into_iter(), &network).1.into_keys()), expected);
        }
    }
}
