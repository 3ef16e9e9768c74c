//! How a server's pods are reached.

use kube::ResourceExt;
use serde::Serialize;
use serde_json::{Value, json};

use super::child::{Child, Kind, MANAGED_BY_LABEL, MANAGER, selector, stand_in_selector};
use super::installation::NetworkDefaults;
use super::scheme::{Scheme, Schemes};
use crate::api::names::SERVER_LABEL;
use crate::api::{MCPServer, SleepState, names};
use crate::contract::{ADMIN_PORT, BROKER, COMPONENT_LABEL, MCP_PORT, PEER_PORT, seat_ports};

/// OpenShift's DNS pods listen on the second, and a policy sees the port behind the Service.
const DNS_PORTS: [u16; 2] = [53, 5353];

/// While the server is not awake, it leads to the stand-in. One write moves it, with no moment at which it leads nowhere.
pub fn service(server: &MCPServer, schemes: Schemes) -> Child {
    let is_awake = server.active_sleep().is_none() || server.sleep_state() == SleepState::Awake;
    let seat = |scheme| (!is_awake).then(|| seat_ports(&server.name_any(), scheme == Scheme::Https));
    let port = |scheme: Scheme| {
        let name = scheme.port_name();
        let target = seat(scheme).map_or(name.into(), |[own, _]| own);
        json!({"name": name, "port": scheme.service_port(), "targetPort": target, "protocol": "TCP", "appProtocol": scheme.name()})
    };
    let for_gateways = (!server.spec.gateways.is_empty()).then(|| {
        let target = seat(schemes.current).map(|[_, peers]| peers);
        json!({"name": "mcp-peers", "port": PEER_PORT, "targetPort": target, "protocol": "TCP", "appProtocol": "tcp"})
    });
    let ports =
        Vec::from_iter(std::iter::once(schemes.current).chain(schemes.other).map(port).chain(for_gateways));
    let selector = if is_awake { selector(server) } else { stand_in_selector() };
    let spec = json!({"type": "ClusterIP", "sessionAffinity": "None", "selector": selector, "ports": ports, "ipFamilyPolicy": "PreferDualStack"});
    Child::new(server, Kind::Service, server.name_any(), json!({"spec": spec}))
}

/// Lets adapters find each other. A pod that is starting or stopping may still hold a call.
pub fn peers(server: &MCPServer) -> Child {
    let port = json!({"name": "mcp-peers", "port": PEER_PORT, "protocol": "TCP"});
    let spec = json!({"clusterIP": "None", "publishNotReadyAddresses": true, "selector": selector(server), "ports": [port]});
    Child::new(server, Kind::Service, names::peers(server), json!({"spec": spec}))
}

pub fn is_fenced(server: &MCPServer, defaults: &NetworkDefaults) -> bool {
    !defaults.no_network_policy || server.spec.network != Default::default()
}

/// Admits the adapter's ports only, so that nobody can go around it to the server's own.
pub fn policy(server: &MCPServer, defaults: &NetworkDefaults) -> Child {
    let own = json!({"matchLabels": {SERVER_LABEL: server.name_any()}});
    // A mesh has one port for all, so its ports can be open only to those who may reach the MCP port, and to siblings.
    let others = json!({"ports": ([ADMIN_PORT, PEER_PORT].map(tcp))});
    let meshed_siblings = (!defaults.mesh_ports.is_empty())
        .then(|| json!({"ports": with_mesh(None, defaults), "from": [{"podSelector": own}]}));
    let ingress =
        clients(server, json!(MCP_PORT), defaults).into_iter().chain([others]).chain(meshed_siblings);
    let peers = if server.spec.membership.is_some() {
        json!({"namespaceSelector": {}, "podSelector": {"matchLabels": {MANAGED_BY_LABEL: MANAGER}}})
    } else {
        json!({"podSelector": own})
    };
    let content = fence(own, ingress.collect(), egress(std::slice::from_ref(server), peers, defaults));
    Child::new(server, Kind::NetworkPolicy, server.name_any(), content)
}

/// Each server's port admits those whom its own pods do.
pub fn stand_in_policy(sleepers: &[MCPServer], defaults: &NetworkDefaults) -> Option<Value> {
    let ports = |server: &MCPServer| seat_ports(&server.name_any(), server.spec.tls.is_some());
    let open = NetworkDefaults { ingress_from: None, ..defaults.clone() };
    let of_seat = |it: &MCPServer| {
        clients(it, json!(ports(it)[0]), if is_fenced(it, defaults) { defaults } else { &open })
    };
    let others =
        [ADMIN_PORT, PEER_PORT].map(tcp).into_iter().chain(sleepers.iter().map(|it| tcp(&ports(it)[1])));
    let ingress = sleepers.iter().filter_map(of_seat).chain([json!({"ports": Vec::from_iter(others)})]);
    let peers = json!({"podSelector": {"matchLabels": {MANAGED_BY_LABEL: MANAGER}}});
    let own = json!({"matchLabels": stand_in_selector()});
    sleepers
        .iter()
        .any(|it| is_fenced(it, defaults))
        .then(|| fence(own, ingress.collect(), egress(sleepers, peers, defaults)))
}

/// A rule with no sources admits everyone, so an empty list must leave the rule out.
fn clients(server: &MCPServer, port: Value, defaults: &NetworkDefaults) -> Option<Value> {
    let from = server.spec.network.ingress_from.as_deref().or(defaults.ingress_from.as_deref());
    from.is_none_or(|from| !from.is_empty())
        .then(|| json!({"ports": with_mesh(Some(port), defaults), "from": from}))
}

/// All that these servers may reach. None if one of them may reach anything.
fn egress(servers: &[MCPServer], peers: Value, defaults: &NetworkDefaults) -> Option<Vec<Value>> {
    let own: Vec<_> = servers.iter().map(|it| it.spec.network.egress_to.as_ref()).collect::<Option<_>>()?;
    let dns = DNS_PORTS.iter().flat_map(|port| [tcp(port), json!({"port": port, "protocol": "UDP"})]);
    let broker = servers
        .iter()
        .any(|it| it.spec.has_people())
        .then(|| json!({"namespaceSelector": {}, "podSelector": {"matchLabels": {COMPONENT_LABEL: BROKER}}}));
    let siblings = json!({"to": Vec::from_iter([peers].into_iter().chain(broker)), "ports": with_mesh(Some(json!(PEER_PORT)), defaults)});
    let rules =
        own.into_iter().flatten().chain(defaults.extra_egress.iter().flatten()).map(|rule| json!(rule));
    Some([json!({"ports": Vec::from_iter(dns)}), siblings].into_iter().chain(rules).collect())
}

fn fence(pods: Value, ingress: Vec<Value>, egress: Option<Vec<Value>>) -> Value {
    let types = Vec::from_iter(std::iter::once("Ingress").chain(egress.is_some().then_some("Egress")));
    json!({"spec": {"podSelector": pods, "policyTypes": types, "ingress": ingress, "egress": egress}})
}

fn with_mesh(port: Option<Value>, defaults: &NetworkDefaults) -> Vec<Value> {
    port.map(tcp).into_iter().chain(defaults.mesh_ports.iter().map(tcp)).collect()
}

/// By its number or its name.
fn tcp(port: impl Serialize) -> Value {
    json!({"port": port, "protocol": "TCP"})
}
