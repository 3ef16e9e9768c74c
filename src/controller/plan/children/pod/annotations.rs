//! What a pod tells the injectors, meshes and autoscalers that a cluster may have. Without them it has no effect.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{ADAPTER, INSTALL_PACKAGE, SERVER, main_container};
use crate::api::MCPServerSpec;
use crate::contract::{ADMIN_PORT, PEER_PORT};

/// The lists of ports that Istio and Linkerd leave alone.
pub(super) const INBOUND_EXCLUSIONS: [&str; 2] =
    ["traffic.sidecar.istio.io/excludeInboundPorts", "config.linkerd.io/skip-inbound-ports"];

/// A user's own value is added to a list of ours, and replaces any other.
pub(super) fn for_platforms(spec: &MCPServerSpec, own_volumes: &[Value]) -> BTreeMap<String, String> {
    let own = &spec.pod.annotations;
    let values = [
        ("kubectl.kubernetes.io/default-container", main_container(spec).into()),
        // EKS and AKS would otherwise hand these the server's cloud identity, and Vault its secrets.
        ("eks.amazonaws.com/skip-containers", format!("{ADAPTER},{INSTALL_PACKAGE}")),
        ("azure.workload.identity/skip-containers", format!("{ADAPTER};{INSTALL_PACKAGE}")),
        ("vault.hashicorp.com/agent-inject-containers", SERVER.into()),
        // Any other sidecar starts after the installer, and stops before the last call has ended.
        ("sidecar.istio.io/nativeSidecar", "true".into()),
        ("config.alpha.linkerd.io/proxy-enable-native-sidecar", "true".into()),
    ];
    let scratch =
        own_volumes.iter().filter(|it| it["emptyDir"].is_object()).filter_map(|it| it["name"].as_str());
    // These ports are dialled by a pod's address, which strict mutual TLS refuses. The peer port has its own.
    let (inbound, outbound) = (format!("{ADMIN_PORT},{PEER_PORT}"), PEER_PORT.to_string());
    let lists = [
        (INBOUND_EXCLUSIONS[0], inbound.clone()),
        ("traffic.sidecar.istio.io/excludeOutboundPorts", outbound.clone()),
        (INBOUND_EXCLUSIONS[1], inbound),
        ("config.linkerd.io/skip-outbound-ports", outbound),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes", Vec::from_iter(scratch).join(",")),
    ];
    let lists = lists.map(|(key, ours)| {
        let both = own.get(key).into_iter().cloned().chain([ours]).filter(|it| !it.is_empty());
        (key.into(), Vec::from_iter(both).join(","))
    });
    values.into_iter().map(|(key, value)| (key.into(), value)).chain(own.clone()).chain(lists).collect()
}
