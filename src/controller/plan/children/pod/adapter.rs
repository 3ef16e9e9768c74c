//! The containers that run the operator's image.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    ADAPTER, Part, REVISION_FLAG, confined, launcher, literal, outbound_variables, package, secret_variable,
    variable,
};
use crate::api::{MCPServer, Span, Transport, names};
use crate::contract::{
    ADMIN_PORT, AUDIT_ENDPOINT_VARIABLE, LIVE_PATH, MCP_PORT, MEMORY_VARIABLE, NAMESPACE_VARIABLE, PEER_PORT,
    READY_PATH, SERVER_VARIABLE, WORKLOAD_VARIABLE, Workload,
};
use crate::controller::plan::children::installation::Installation;
use crate::controller::plan::children::scheme::Scheme;
use crate::logs::LOG_VARIABLE;
use crate::merge::merged;

const PROGRAM: &str = "/usr/local/bin/mcp-adapter";
const TLS_VOLUME: &str = "mcp-operator-tls";
const TLS_FOLDER: &str = "/mcp-operator/tls";
pub(super) const SETTINGS_VOLUME: &str = "mcp-operator-settings";
pub(super) const SETTINGS_FOLDER: &str = "/mcp-operator/settings";

pub(super) fn part(
    server: &MCPServer,
    installation: &Installation,
    revision: u32,
    drain_delay: Span,
    grace_seconds: u64,
) -> Part {
    let workload = Workload::of(&server.spec);
    let mut mounts = vec![json!({"name": SETTINGS_VOLUME, "mountPath": SETTINGS_FOLDER, "readOnly": true})];
    let upstream = match server.spec.transport {
        _ if server.spec.membership.is_some() => Some("--gateway".into()),
        _ if !server.spec.has_container() => None,
        Transport::Stdio => {
            mounts.push(json!({"name": launcher::SOCKET_VOLUME, "mountPath": launcher::SOCKET_FOLDER}));
            Some(format!("--launcher={}", launcher::SOCKET))
        }
        Transport::StreamableHttp | Transport::Sse => {
            Some(format!("--upstream=http://localhost:{}{}", workload.http.port, workload.http.path))
        }
    };
    let mut env = vec![own_field("POD_IP", "status.podIP")];
    env.extend(memory_variables());
    env.push(json!({"name": WORKLOAD_VARIABLE, "value": literal(&json!(workload).to_string())}));
    env.extend(telemetry(server, installation));
    env.extend(outbound_variables(installation));
    if server.spec.package.is_some() {
        let (variable, mount) = package::lock();
        env.push(variable);
        mounts.push(merged(mount, json!({"readOnly": true})));
    }
    env.extend(workload.http.headers.iter().filter_map(|header| {
        let source = &header.value_from.as_ref()?.secret_key_ref;
        Some(secret_variable(&header.variable(), &source.name, &source.key))
    }));

    let tls_volume = server
        .spec
        .tls
        .as_ref()
        .map(|tls| json!({"name": TLS_VOLUME, "secret": {"secretName": tls.secret_name}}));
    mounts.extend(
        tls_volume.iter().map(|_| json!({"name": TLS_VOLUME, "mountPath": TLS_FOLDER, "readOnly": true})),
    );
    let mut container = json!({
        "name": ADAPTER,
        "args": [
            "serve",
            format!("--listen=[::]:{MCP_PORT}"),
            format!("--admin-listen=[::]:{ADMIN_PORT}"),
            format!("--peer-listen=[::]:{PEER_PORT}"),
            format!("--peers={}:{PEER_PORT}", names::peers(server)),
            "--pod-ip=$(POD_IP)",
            format!("--mounted={SETTINGS_FOLDER}"),
            format!("{REVISION_FLAG}{revision}"),
            format!("--drain-delay={}", String::from(drain_delay)),
            format!("--grace={grace_seconds}s"),
        ],
        "env": env,
        "ports": ([(Scheme::of(&server.spec).port_name(), MCP_PORT), ("mcp-admin", ADMIN_PORT), ("mcp-peers", PEER_PORT)]
            .map(|(name, port)| json!({"name": name, "containerPort": port, "protocol": "TCP"}))),
        "readinessProbe": probe(READY_PATH, 1, 2),
        "livenessProbe": probe(LIVE_PATH, 10, 6),
        "volumeMounts": mounts,
    });
    if let Some(arguments) = container["args"].as_array_mut() {
        arguments.splice(1..1, upstream.map(|flag| literal(&flag).into()));
        arguments.extend(tls_volume.iter().map(|_| format!("--tls={TLS_FOLDER}").into()));
    }
    let sources =
        json!([{"configMap": {"name": names::policy(server)}}, {"secret": {"name": names::keys(server)}}]);
    Part {
        container: merged(base(server, installation), container),
        volumes: std::iter::once(json!({"name": SETTINGS_VOLUME, "projected": {"sources": sources}}))
            .chain(tls_volume)
            .collect(),
    }
}

pub(super) fn telemetry(server: &MCPServer, installation: &Installation) -> Vec<Value> {
    let namespace = server.namespace().unwrap_or("default".into());
    let traces = installation.otlp_endpoint.iter().flat_map(|endpoint| {
        [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", literal(&endpoint.to_string())),
            ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio".into()),
            ("OTEL_TRACES_SAMPLER_ARG", installation.trace_sample_ratio.to_string()),
        ]
    });
    let audit = installation.audit_endpoint.iter().map(|endpoint| {
        (AUDIT_ENDPOINT_VARIABLE, literal(&format!("{}/v1/logs", endpoint.to_string().trim_end_matches('/'))))
    });
    let mut exports = Vec::from_iter(traces.chain(audit).map(variable));
    if !exports.is_empty() {
        let resource =
            format!("service.namespace={namespace},k8s.namespace.name={namespace},k8s.pod.name=$(POD_NAME)");
        exports.push(own_field("POD_NAME", "metadata.name"));
        exports.extend(
            [("OTEL_SERVICE_NAME", server.name_any()), ("OTEL_RESOURCE_ATTRIBUTES", resource)].map(variable),
        );
    }
    let level = installation.adapter_log_level.clone().map(|level| (LOG_VARIABLE, level));
    let names = [(NAMESPACE_VARIABLE, namespace), (SERVER_VARIABLE, server.name_any())];
    level.into_iter().chain(names).map(variable).chain(exports).collect()
}

pub(super) fn memory_variables() -> [Value; 2] {
    [
        // In milliseconds. By default freed memory is kept for a second, and counts against the limit.
        json!({"name": "MIMALLOC_PURGE_DELAY", "value": "10"}),
        json!({"name": MEMORY_VARIABLE, "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}}),
    ]
}

fn own_field(variable: &str, path: &str) -> Value {
    json!({"name": variable, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": path}}})
}

/// Copies the adapter's program to where the containers of a stdio server or a package can run it.
pub(super) fn installer(server: &MCPServer, installation: &Installation) -> Option<Part> {
    let container = json!({
        "name": "install-launcher",
        "args": ["install", launcher::PROGRAM_FOLDER],
        "volumeMounts": [{"name": launcher::PROGRAM_VOLUME, "mountPath": launcher::PROGRAM_FOLDER}],
    });
    let is_stdio = server.spec.is_stdio();
    let volumes =
        std::iter::once(launcher::PROGRAM_VOLUME).chain(is_stdio.then_some(launcher::SOCKET_VOLUME));
    (is_stdio || server.spec.package.is_some()).then(|| Part {
        container: merged(base(server, installation), container),
        volumes: volumes.map(|name| json!({"name": name, "emptyDir": {}})).collect(),
    })
}

/// Stays unprivileged whatever the server's security context asks for.
pub(super) fn base(server: &MCPServer, installation: &Installation) -> Value {
    let resources = json!({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "512Mi"}});
    json!({
        "image": installation.adapter_image,
        "imagePullPolicy": installation.adapter_pull_policy,
        "command": [PROGRAM],
        "resources": merged(merged(resources, json!(installation.adapter_resources)), json!(server.spec.pod.adapter_resources)),
        "securityContext": merged(confined(), json!({"runAsNonRoot": true, "runAsUser": installation.user()})),
        "terminationMessagePolicy": "FallbackToLogsOnError",
    })
}

pub(super) fn probe(path: &str, period_seconds: u32, failures: u32) -> Value {
    json!({"httpGet": {"path": path, "port": ADMIN_PORT}, "periodSeconds": period_seconds, "timeoutSeconds": 5, "failureThreshold": failures})
}
