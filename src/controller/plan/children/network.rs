//! How a server's pods are reached.

use kube::ResourceExt;
use serde_json::json;

use super::child::{Child, Kind, selector};
use super::scheme::{Scheme, Schemes};
use crate::api::names::SERVER_LABEL;
use crate::api::{MCPServer, names};
use crate::contract::{ADMIN_PORT, MCP_PORT, PEER_PORT};

pub fn service(server: &MCPServer, schemes: Schemes) -> Child {
    let port = |scheme: Scheme| {
        let name = scheme.port_name();
        json!({"name": name, "port": scheme.service_port(), "targetPort": name, "protocol": "TCP", "appProtocol": scheme.name()})
    };
    let ports = Vec::from_iter(std::iter::once(schemes.current).chain(schemes.other).map(port));
    let spec =
        json!({"type": "ClusterIP", "sessionAffinity": "None", "selector": selector(server), "ports": ports});
    Child::new(server, Kind::Service, server.name_any(), json!({"spec": spec}))
}

/// Lets adapters find each other. A pod that is starting or stopping may still hold a call.
pub fn peers(server: &MCPServer) -> Child {
    let port = json!({"name": "mcp-peers", "port": PEER_PORT, "protocol": "TCP"});
    let spec = json!({"clusterIP": "None", "publishNotReadyAddresses": true, "selector": selector(server), "ports": [port]});
    Child::new(server, Kind::Service, names::peers(server), json!({"spec": spec}))
}

/// Admits the adapter's ports only, so that nobody can go around it to the server's own.
pub fn policy(server: &MCPServer) -> Child {
    let (network, own) = (&server.spec.network, json!({"matchLabels": {SERVER_LABEL: server.name_any()}}));
    let tcp = |port: u16| json!({"port": port, "protocol": "TCP"});
    // A rule with no sources admits everyone, so an empty list must leave the rule out.
    let clients = network
        .ingress_from
        .as_ref()
        .is_none_or(|from| !from.is_empty())
        .then(|| json!({"ports": [tcp(MCP_PORT)], "from": network.ingress_from}));
    let egress = network.egress_to.as_ref().map(|rules| {
        let dns = json!({"ports": [tcp(53), {"port": 53, "protocol": "UDP"}]});
        let siblings = json!({"to": [{"podSelector": own}], "ports": [tcp(PEER_PORT)]});
        Vec::from_iter([dns, siblings].into_iter().chain(rules.iter().map(|rule| json!(rule))))
    });
    let spec = json!({
        "podSelector": own,
        "policyTypes": Vec::from_iter(std::iter::once("Ingress").chain(egress.is_some().then_some("Egress"))),
        "ingress": Vec::from_iter(clients.into_iter().chain([json!({"ports": [tcp(ADMIN_PORT), tcp(PEER_PORT)]})])),
        "egress": egress,
    });
    Child::new(server, Kind::NetworkPolicy, server.name_any(), json!({"spec": spec}))
}
