//! The stand-in's pod: one adapter, with two ports and a folder for each server that may sleep.

use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use itertools::Itertools;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::adapter::{SETTINGS_FOLDER, SETTINGS_VOLUME, base, memory_variables, probe, telemetry};
use super::{ADAPTER, annotations, literal, outbound_variables, security, variable};
use crate::api::MCPServer;
use crate::api::names::{self, STAND_IN_NAME};
use crate::contract::{
    ADMIN_PORT, CATALOGUE_FILE, Keys, LIVE_PATH, PEER_PORT, POLICY_FILE, READY_PATH, SEAT_TLS_FOLDER,
    SEATS_VARIABLE, Seat, seat_ports,
};
use crate::controller::plan::children::installation::Installation;
use crate::merge::merged;

const FIRST_PORT: u16 = 10_000;
/// Long enough for the next pod to start after an eviction, since this one is the only way to its servers.
const DRAIN_DELAY: Duration = Duration::from_secs(10);
const LONGEST_GRACE: Duration = Duration::from_hours(2);

/// Without its labels.
pub fn template(sleepers: &[MCPServer], installation: &Installation) -> Value {
    let seats = Vec::from_iter(
        sleepers.iter().zip((FIRST_PORT..).step_by(2)).map(|(server, port)| seat(server, port)),
    );
    let plain = plain_server(sleepers, &seats);
    let longest_call =
        |it: &MCPServer| it.active_sleep().unwrap_or_default().wake_timeout.0 + it.spec.limits.timeout.0;
    let grace =
        (2 * DRAIN_DELAY + sleepers.iter().map(longest_call).max().unwrap_or_default()).min(LONGEST_GRACE);

    let seated = seats.iter().flat_map(|it| {
        seat_ports(&it.name, it.tls).into_iter().zip([it.listen, it.peer_listen].map(|it| it.port()))
    });
    let ports = [("mcp-admin".into(), ADMIN_PORT), ("mcp-peers".into(), PEER_PORT)].into_iter().chain(seated);
    let env = memory_variables()
        .into_iter()
        .chain([variable((SEATS_VARIABLE, literal(&json!(seats).to_string())))]);
    let container = json!({
        "name": ADAPTER,
        "args": [
            "stand-in",
            format!("--mounted={SETTINGS_FOLDER}"),
            format!("--admin-listen=[::]:{ADMIN_PORT}"),
            format!("--peer-listen=[::]:{PEER_PORT}"),
            format!("--drain-delay={}s", DRAIN_DELAY.as_secs()),
            format!("--grace={}s", grace.as_secs()),
        ],
        "env": Vec::from_iter(env.chain(telemetry(&plain, installation)).chain(outbound_variables(installation))),
        "ports": Vec::from_iter(ports.map(|(name, port)| json!({"name": name, "containerPort": port, "protocol": "TCP"}))),
        "readinessProbe": probe(READY_PATH, 1, 2),
        "livenessProbe": probe(LIVE_PATH, 10, 6),
        "volumeMounts": [{"name": SETTINGS_VOLUME, "mountPath": SETTINGS_FOLDER, "readOnly": true}],
    });
    let own_keys = json!({"secret": {"name": names::keys(&plain)}});
    let sources = Vec::from_iter([own_keys].into_iter().chain(sleepers.iter().flat_map(sources)));
    json!({
        "metadata": {"annotations": annotations::for_platforms(&plain.spec, &[])},
        "spec": {
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": grace.as_secs(),
            "securityContext": security(installation, false),
            "imagePullSecrets": Vec::from_iter(installation.adapter_pull_secret.iter().map(|name| json!({"name": name}))),
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "containers": [merged(base(&plain, installation), container)],
            "volumes": [{"name": SETTINGS_VOLUME, "projected": {"sources": sources}}],
        },
    })
}

fn seat(server: &MCPServer, port: u16) -> Seat {
    let [listen, peer_listen] = [port, port + 1].map(|port| SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)));
    let peers = format!("{}:{PEER_PORT}", names::peers(server));
    Seat { name: server.name_any(), listen, peer_listen, peers, tls: server.spec.tls.is_some() }
}

/// The stand-in as a server with no settings of its own, but that a mesh must leave its peer ports alone.
fn plain_server(sleepers: &[MCPServer], seats: &[Seat]) -> MCPServer {
    let ports = seats.iter().map(|seat| seat.peer_listen.port()).join(",");
    let annotations = Value::from_iter(annotations::INBOUND_EXCLUSIONS.map(|key| (key, ports.as_str())));
    let spec = serde_json::from_value(json!({"pod": {"annotations": annotations}}))
        .expect("every field has a default");
    let mut server = MCPServer::new(STAND_IN_NAME, spec);
    server.metadata.namespace = sleepers.first().and_then(ResourceExt::namespace);
    server
}

/// Each is optional, so that what one server lacks stops no other.
fn sources(server: &MCPServer) -> Vec<Value> {
    let source = |kind: &str, name: String, folder: String, files: &[&str]| {
        let items =
            Vec::from_iter(files.iter().map(|file| json!({"key": file, "path": format!("{folder}/{file}")})));
        json!({kind: {"name": name, "optional": true, "items": items}})
    };
    let certificate = server.spec.tls.iter().filter(|tls| names::is_possible(&tls.secret_name)).map(|tls| {
        source(
            "secret",
            tls.secret_name.clone(),
            format!("{}/{SEAT_TLS_FOLDER}", server.name_any()),
            &["tls.crt", "tls.key"],
        )
    });
    let always = [
        source("configMap", names::policy(server), server.name_any(), &[POLICY_FILE]),
        source("configMap", names::catalogue(server), server.name_any(), &[CATALOGUE_FILE]),
        source("secret", names::keys(server), server.name_any(), &Keys::FILES),
    ];
    always.into_iter().chain(certificate).collect()
}
