//! How a server's pods are reached.

use kube::ResourceExt;
use serde_json::json;

use super::child::{Child, Kind, MANAGED_BY_LABEL, MANAGER, selector};
use super::installation::NetworkDefaults;
use super::scheme::{Scheme, Schemes};
use crate::api::names::SERVER_LABEL;
use crate::api::{MCPServer, names};
use crate::contract::{ADMIN_PORT, BROKER, COMPONENT_LABEL, MCP_PORT, PEER_PORT};

/// OpenShift's DNS pods listen on the second, and a policy sees the port behind the Service.
const DNS_PORTS: [u16; 2] = [53, 5353];

pub fn service(server: &MCPServer, schemes: Schemes) -> Child {
    let port = |scheme: Scheme| {
        let name = scheme.port_name();
        json!({"name": name, "port": scheme.service_port(), "targetPort": name, "protocol": "TCP", "appProtocol": scheme.name()})
    };
    let for_gateways = (!server.spec.gateways.is_empty())
        .then(|| json!({"name": "mcp-peers", "port": PEER_PORT, "protocol": "TCP", "appProtocol": "tcp"}));
    let ports =
        Vec::from_iter(std::iter::once(schemes.current).chain(schemes.other).map(port).chain(for_gateways));
    let spec = json!({"type": "ClusterIP", "sessionAffinity": "None", "selector": selector(server), "ports": ports, "ipFamilyPolicy": "PreferDualStack"});
    Child::new(server, Kind::Service, server.name_any(), json!({"spec": spec}))
}

/// Lets adapters find each other. A pod that is starting or stopping may still hold a call.
pub fn peers(server: &MCPServer) -> Child {
    let port = json!({"name": "mcp-peers", "port": PEER_PORT, "protocol": "TCP"});
    let spec = json!({"clusterIP": "None", "publishNotReadyAddresses": true, "selector": selector(server), "ports": [port]});
    Child::new(server, Kind::Service, names::peers(server), json!({"spec": spec}))
}

/// Admits the adapter's ports only, so that nobody can go around it to the server's own.
pub fn policy(server: &MCPServer, defaults: &NetworkDefaults) -> Child {
    let (network, own) = (&server.spec.network, json!({"matchLabels": {SERVER_LABEL: server.name_any()}}));
    let tcp = |port: &u16| json!({"port": port, "protocol": "TCP"});
    let with_mesh = |ports: &[u16]| Vec::from_iter(ports.iter().chain(&defaults.mesh_ports).map(tcp));
    // A rule with no sources admits everyone, so an empty list must leave the rule out.
    let from = network.ingress_from.as_deref().or(defaults.ingress_from.as_deref());
    let clients = from
        .is_none_or(|from| !from.is_empty())
        .then(|| json!({"ports": with_mesh(&[MCP_PORT]), "from": from}));
    // A mesh has one port for all, so its ports can be open only to those who may reach the MCP port, and to siblings.
    let others = json!({"ports": ([ADMIN_PORT, PEER_PORT].each_ref().map(tcp))});
    let meshed_siblings = (!defaults.mesh_ports.is_empty())
        .then(|| json!({"ports": with_mesh(&[]), "from": [{"podSelector": own}]}));
    let egress = network.egress_to.as_ref().map(|rules| {
        let dns = DNS_PORTS.iter().flat_map(|port| [tcp(port), json!({"port": port, "protocol": "UDP"})]);
        let members =
            json!({"namespaceSelector": {}, "podSelector": {"matchLabels": {MANAGED_BY_LABEL: MANAGER}}});
        let peers = if server.spec.membership.is_some() { members } else { json!({"podSelector": own}) };
        let broker = server.spec.has_people().then(|| json!({"namespaceSelector": {}, "podSelector": {"matchLabels": {COMPONENT_LABEL: BROKER}}}));
let siblings = json!({"to": Vec::from_iter([peers].into_iter().chain(broker)), "ports": with_mesh(&[PEER_PORT])});
        let rules = rules.iter().chain(defaults.extra_egress.iter().flatten()).map(|rule| json!(rule));
        Vec::from_iter([json!({"ports": Vec::from_iter(dns)}), siblings].into_iter().chain(rules))
    });
    let spec = json!({
        "podSelector": own,
        "policyTypes": Vec::from_iter(std::iter::once("Ingress").chain(egress.is_some().then_some("Egress"))),
        "ingress": Vec::from_iter(clients.into_iter().chain([others]).chain(meshed_siblings)),
        "egress": egress,
    });
    Child::new(server, Kind::NetworkPolicy, server.name_any(), json!({"spec": spec}))
}
