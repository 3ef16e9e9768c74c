//! The objects that a server becomes.

mod child;
mod expose;
mod installation;
mod network;
mod pod;
mod scheme;
pub mod stand_in;
mod workload;

pub use child::{Child, Kind, MANAGED_BY_LABEL, MANAGER, check_ours, is_ours, selector_text};
pub use installation::Installation;
use k8s_openapi::ByteString;
use kube::ResourceExt;
pub use pod::{
    ADAPTER, INSTALL_PACKAGE, SERVER, TEMPLATE_ANNOTATION, literal, release_of, server_image, template,
};
pub use scheme::{Scheme, Schemes};
use serde_json::{Value, json};
pub use workload::{ATTEMPT_ANNOTATION, marked, refusal_of_pods, template_digest, trial};

use crate::api::{MCPServer, RolloutState, names};
use crate::contract::{CATALOGUE_FILE, Credentials, Keys, LOCK_FILE, POLICY_FILE, Policy, digest};

/// The digest of a key Secret's content, which tells an edited Secret from the one that we made.
pub const KEYS_ANNOTATION: &str = "mcp-operator.dev/keys";
/// The digest of the package's lock in a ConfigMap.
pub const LOCK_ANNOTATION: &str = "mcp-operator.dev/lock";
/// The digest of the tools that a catalogue was fetched for.
pub const TOOLS_ANNOTATION: &str = "mcp-operator.dev/tools";
/// The entry of a ConfigMap that holds a [`RolloutState`].
pub const ROLLOUT_FILE: &str = "rollout.json";

pub fn policy(server: &MCPServer, text: &str) -> Child {
    Child::new(server, Kind::ConfigMap, names::policy(server), json!({"data": {POLICY_FILE: text}}))
}

/// A copy of the rollout's state, for when status is lost.
pub fn rollout(server: &MCPServer, state: &RolloutState) -> Child {
    let data = json!({"data": {ROLLOUT_FILE: json!(state).to_string()}});
    Child::new(server, Kind::ConfigMap, names::rollout(server), data)
}

pub fn lock(server: &MCPServer, name: &str, text: &str) -> Child {
    let content = json!({"metadata": {"annotations": {LOCK_ANNOTATION: digest(text.as_bytes())}}, "data": {LOCK_FILE: text}});
    Child::new(server, Kind::ConfigMap, name.into(), content)
}

pub fn catalogue(server: &MCPServer, tools: &str, packed: &[u8]) -> Child {
    let content = json!({"metadata": {"annotations": {TOOLS_ANNOTATION: tools}}, "binaryData": {CATALOGUE_FILE: ByteString(packed.into())}});
    Child::new(server, Kind::ConfigMap, names::catalogue(server), content)
}

pub fn keys(server: &MCPServer, keys: &Keys) -> Child {
    Child::new(server, Kind::Secret, names::keys(server), key_secret(keys))
}

fn key_secret(keys: &Keys) -> Value {
    let data: Value =
        keys.0.iter().map(|(name, content)| (name, json!(ByteString(content.clone())))).collect();
    json!({"metadata": {"annotations": {KEYS_ANNOTATION: keys.digest()}}, "data": data})
}

/// The content is kept as text, so that it reads back to the byte. Only people read the `definitions` of tools.
pub fn stored(
    server: &MCPServer,
    name: String,
    revision: u32,
    json: &str,
    definitions: Option<&str>,
) -> Child {
    let data = json!({"json": json, "definitions": definitions});
    Child::new(server, Kind::ControllerRevision, name, json!({"revision": revision, "data": data}))
}

/// The ServiceAccount of pods that name none.
pub fn account(server: &MCPServer) -> Child {
    Child::new(
        server,
        Kind::ServiceAccount,
        names::account(server),
        json!({"automountServiceAccountToken": false}),
    )
}

/// Everything but the policy, the keys and what is stored, with what pods need ahead of the pods.
pub fn all(
    server: &MCPServer,
    installation: &Installation,
    template: &Value,
    schemes: Schemes,
    replicas: Option<i32>,
    trial: Option<Child>,
) -> Vec<Child> {
    let mut templates =
        std::iter::once(template).chain(trial.iter().map(|trial| &trial.object["spec"]["template"]));
    let is_needed = server.spec.pod.service_account_name.is_none()
        || templates.any(|it| it["spec"]["serviceAccountName"] == names::account(server));
    let account = is_needed.then(|| account(server));
    let fence = network::is_fenced(server, &installation.network)
        .then(|| network::policy(server, &installation.network));
    let always = [
        network::service(server, schemes),
        network::peers(server),
        workload::deployment(server, template, replicas),
    ];
    account
        .into_iter()
        .chain(fence)
        .chain(always)
        .chain(workload::budget(server))
        .chain(workload::autoscaler(server))
        .chain(expose::route(server, schemes.current))
        .chain(trial)
        .collect()
}

/// Whether this release makes such an object at some times and not at others. It deletes no other.
pub fn is_optional(server: &MCPServer, kind: Kind, name: &str) -> bool {
    match kind {
        Kind::ControllerRevision => names::stored_kind(server, name).is_some(),
        Kind::Deployment => name == names::trial(server),
        Kind::ServiceAccount => name == names::account(server),
        Kind::ConfigMap => names::is_lock(server, name) || name == names::catalogue(server),
        Kind::NetworkPolicy => name == server.name_any(),
        _ => kind.is_beside_the_pods() && name == server.name_any(),
    }
}

/// What a first revision becomes, as far as that can be known with no cluster.
pub fn preview(server: &MCPServer, installation: &Installation) -> Vec<Child> {
    let server = &mut MCPServer { spec: installation.with_runtime(&server.spec), ..server.clone() };
    if server.spec.needs_entrypoint() {
        server.spec.command = vec!["ENTRYPOINT-FROM-THE-REGISTRY".into()];
    }
    let least = server.spec.active_autoscaling().map_or(server.spec.replicas, |it| it.min_replicas);
    let replicas = server.spec.hpa().is_none().then_some(least);
    let template = template(server, installation, 1, "");
    let schemes = Schemes::of(&template, std::iter::empty());
    let remotes = server.spec.remote.as_ref().map(|_| installation.remotes());
    std::iter::once(policy(server, &Policy { remotes, ..Policy::of(server, Credentials::default()) }.text()))
        .chain(all(
            server,
            installation,
            &marked(&template, &template_digest(&template)),
            schemes,
            replicas,
            None,
        ))
        .collect()
}

#[cfg(test)]
mod tests;
