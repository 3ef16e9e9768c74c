//! A server's pod: the server, and the adapter in front of it.

mod adapter;
mod annotations;
mod package;
mod server;
mod stand_in;

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::ResourceRequirements;
use kube::ResourceExt;
use serde_json::{Value, json};

pub(super) use self::stand_in::template as stand_in_template;
use super::child::{labels, selector};
use super::installation::Installation;
use crate::api::{MCPServer, MCPServerSpec, Release, Span, names};
use crate::merge::merged;

pub use crate::api::names::ADAPTER;
pub const SERVER: &str = "server";
pub const INSTALL_PACKAGE: &str = "install-package";
/// The digest of the template that a pod was made from.
pub const TEMPLATE_ANNOTATION: &str = "mcp-operator.dev/template";
const CONTENT_ANNOTATION: &str = "mcp-operator.dev/content";
const REVISION_FLAG: &str = "--revision=";

/// How long it may take every node and gateway to stop sending new connections to a deleted pod.
const DRAIN_DELAY: Span = Span(Duration::from_secs(5));
/// The adapter gives the delay at most half of the grace period. The default has this much beside twice the delay.
const SPARE_GRACE_SECONDS: u64 = 20;

/// A container, with the volumes that it brings to the pod.
struct Part {
    container: Value,
    volumes: Vec<Value>,
}

/// The pod template. `content` stands for what it reads from Secrets and ConfigMaps, so that a change there replaces the pods.
pub fn template(server: &MCPServer, installation: &Installation, revision: u32, content: &str) -> Value {
    let options = &server.spec.pod;
    let delay = options.drain_delay.unwrap_or(DRAIN_DELAY);
    let grace = options
        .termination_grace_period_seconds
        .map_or(2 * delay.0.as_secs() + SPARE_GRACE_SECONDS, u64::from);
    let main = server.spec.has_container().then(|| server::part(server, installation));
    let adapter = adapter::part(server, installation, revision, delay, grace);
    let installers =
        [adapter::installer(server, installation), package::installer(server, installation, revision)];
    let confine = |container| merged(json!({"securityContext": confined()}), json!(container));

    let volumes = server.spec.volumes.iter().map(|volume| json!(volume));
    let volumes = volumes
        .chain(main.iter().flat_map(|part| part.volumes.clone()))
        .chain(adapter.volumes)
        .chain(installers.iter().flatten().flat_map(|part| part.volumes.clone()));
    let volumes: Vec<_> = volumes.collect();
    let init: Vec<_> = installers
        .into_iter()
        .flatten()
        .map(|part| part.container)
        .chain(options.init_containers.iter().map(confine))
        .collect();
    let containers: Vec<_> = main
        .map(|part| part.container)
        .into_iter()
        .chain([adapter.container])
        .chain(options.extra_containers.iter().map(confine))
        .collect();
    let security =
        security(installation, options.security_context.as_ref().is_some_and(|it| it.run_as_user == Some(0)));
    let mut annotations = annotations::for_platforms(&server.spec, &volumes[server.spec.volumes.len()..]);
    annotations.extend((!content.is_empty()).then(|| (CONTENT_ANNOTATION.into(), content.into())));
    let own_labels = merged(json!({"app.kubernetes.io/name": server.name_any()}), json!(options.labels));

    let pull_secrets: BTreeSet<_> = options
        .image_pull_secrets
        .iter()
        .map(|it| &it.name)
        .chain(&installation.adapter_pull_secret)
        .collect();
    // Any rule turns the scheduler's own off, which has both of these.
    let spread = ["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map(|key| {
        json!({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": selector(server)}, "matchLabelKeys": ["pod-template-hash"]})
    });
    let own_spread = Some(&options.topology_spread_constraints).filter(|own| !own.is_empty());

    json!({
        "metadata": {
            "labels": merged(own_labels, merged(labels(server), selector(server))),
            "annotations": annotations,
        },
        "spec": {
            "serviceAccountName": options.service_account_name.clone().unwrap_or_else(|| names::account(server)),
            "automountServiceAccountToken": false,
            // A Service named `mcp` would otherwise set MCP_PORT=tcp://... for every server.
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": grace,
            "securityContext": merged(security, json!(options.security_context)),
            "imagePullSecrets": Vec::from_iter(pull_secrets.into_iter().map(|name| json!({"name": name}))),
            "nodeSelector": merged(json!({"kubernetes.io/os": "linux"}), json!(options.node_selector)),
            "tolerations": options.tolerations,
            "affinity": options.affinity,
            "topologySpreadConstraints": merged(json!(spread), json!(own_spread)),
            "runtimeClassName": options.runtime_class_name,
            "priorityClassName": options.priority_class_name,
            "initContainers": init,
            "containers": containers,
            "volumes": volumes,
        },
    })
}

fn security(installation: &Installation, asks_for_root: bool) -> Value {
    json!({
        "runAsNonRoot": !asks_for_root,
        "runAsUser": installation.user(),
        "runAsGroup": installation.user(),
        "fsGroup": installation.user(),
        "fsGroupChangePolicy": "OnRootMismatch",
        "seccompProfile": {"type": "RuntimeDefault"},
    })
}

/// The release that a marked template stands for.
pub fn release_of(template: &Value) -> Option<Release> {
    let annotation = |name| template["metadata"]["annotations"][name].as_str().map(String::from);
    let mut arguments = container(template, ADAPTER)?["args"].as_array()?.iter();
    Some(Release {
        revision: arguments.find_map(|it| it.as_str()?.strip_prefix(REVISION_FLAG)?.parse().ok())?,
        template: annotation(TEMPLATE_ANNOTATION)?,
        content: annotation(CONTENT_ANNOTATION).unwrap_or_default(),
    })
}

pub fn server_image(template: &Value) -> Option<&str> {
    container(template, SERVER)?["image"].as_str()
}

/// The container that does the work.
pub(super) fn main_container(spec: &MCPServerSpec) -> &'static str {
    if spec.has_container() { SERVER } else { ADAPTER }
}

fn container<'t>(template: &'t Value, name: &str) -> Option<&'t Value> {
    template["spec"]["containers"].as_array()?.iter().find(|container| container["name"] == name)
}

/// A pod that introduced itself to the serving ones could be handed their callers.
pub(super) fn without_peers(mut template: Value) -> Value {
    let containers = template["spec"]["containers"].as_array_mut().into_iter().flatten();
    for arguments in containers
        .filter(|container| container["name"] == ADAPTER)
        .filter_map(|adapter| adapter["args"].as_array_mut())
    {
        arguments.retain(|argument| !argument.as_str().is_some_and(|it| it.starts_with("--peers=")));
    }
    template
}

/// What the `restricted` Pod Security Standard asks of a container, and a read-only root.
fn confined() -> Value {
    json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true})
}

/// That of the server's container, which the installer of its package has too.
fn server_security(spec: &MCPServerSpec) -> Value {
    let overrides = &spec.pod.container_security_context;
    let asks_for_root = overrides.as_ref().is_some_and(|context| context.run_as_user == Some(0));
    merged(merged(confined(), json!({"runAsNonRoot": asks_for_root.then_some(false)})), json!(overrides))
}

/// The kubelet would replace `$(NAME)` with a variable, which may be a credential.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

fn variable((name, value): (&str, String)) -> Value {
    json!({"name": name, "value": value})
}

fn outbound_variables(installation: &Installation) -> impl Iterator<Item = Value> {
    installation.outbound_variables().into_iter().map(|(name, value)| variable((name, literal(&value))))
}

fn server_resources<'r>(
    spec: &'r MCPServerSpec,
    installation: &'r Installation,
) -> Option<&'r ResourceRequirements> {
    spec.resources.as_ref().or(installation.server_resources.as_ref())
}

fn secret_variable(name: &str, secret: &str, key: &str) -> Value {
    json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
}

/// Where the two containers of a stdio server meet.
mod launcher {
    pub const PROGRAM_VOLUME: &str = "mcp-operator-program";
    pub const PROGRAM_FOLDER: &str = "/mcp-operator/bin";
    pub const PROGRAM: &str = "/mcp-operator/bin/mcp-adapter";
    pub const SOCKET_VOLUME: &str = "mcp-operator-socket";
    pub const SOCKET_FOLDER: &str = "/mcp-operator/run";
    pub const SOCKET: &str = "/mcp-operator/run/launcher.sock";

    pub fn program_mount() -> serde_json::Value {
        serde_json::json!({"name": PROGRAM_VOLUME, "mountPath": PROGRAM_FOLDER, "readOnly": true})
    }
}
