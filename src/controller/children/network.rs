//! How a server's pods are reached.

use kube::ResourceExt;
use serde_json::json;

use super::{Child, Kind, SERVER_LABEL, names, selector};
use crate::api::MCPServer;
use crate::contract::{ADMIN_PORT, MCP_PORT, PEER_PORT};

pub fn service(server: &MCPServer) -> Child {
    let port =
        json!({"name": "mcp", "port": 80, "targetPort": MCP_PORT, "protocol": "TCP", "appProtocol": "http"});
    let spec = json!({"type": "ClusterIP", "sessionAffinity": "None", "selector": selector(server), "ports": [port]});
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
    let ports = [MCP_PORT, ADMIN_PORT, PEER_PORT].map(|port| json!({"port": port, "protocol": "TCP"}));
    let spec = json!({
        "podSelector": {"matchLabels": {SERVER_LABEL: server.name_any()}},
        "policyTypes": ["Ingress"],
        "ingress": [{"ports": ports}],
    });
    Child::new(server, Kind::NetworkPolicy, server.name_any(), json!({"spec": spec}))
}
