//! The names and labels by which a server's children are found. The suffixes keep clear of the names
//! that people give to a server's own Secrets and accounts.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;

use super::spec::MCPServer;
pub use super::spec::RETRY_ANNOTATION;
use super::{Release, ResourceKind, RolloutState};

/// Names the server that an object belongs to.
pub const SERVER_LABEL: &str = "mcp-operator.dev/server";
/// Only what belongs to a gateway has it.
pub const KIND_LABEL: &str = "mcp-operator.dev/kind";
pub const GATEWAY: &str = "gateway";
pub const ROLE_LABEL: &str = "mcp-operator.dev/role";
pub const SERVING: &str = "serving";
pub const TRIAL: &str = "trial";
/// The role of the pods that answer for a namespace's sleeping servers, and the name of their objects.
pub const STAND_IN: &str = "stand-in";
pub const STAND_IN_NAME: &str = "mcp-stand-in";
/// Marks a trial pod that takes real calls.
pub const CANARY_ANNOTATION: &str = "mcp-operator.dev/canary";
/// With a revision's number, these end its canary as passed, and its rollout as failed.
pub const PROMOTE_ANNOTATION: &str = "mcp-operator.dev/promote";
pub const ABORT_ANNOTATION: &str = "mcp-operator.dev/abort";
/// The name of the adapter's container.
pub const ADAPTER: &str = "adapter";
/// The name of a pod's MCP port, and its name under TLS.
pub const PLAIN_PORT: &str = "mcp";
pub const TLS_PORT: &str = "mcp-tls";

/// What a ControllerRevision holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StoredKind {
    Workload,
    Template,
    Tools,
}

/// The kind of what an object with our labels belongs to.
pub fn owner_kind(object: &ObjectMeta) -> ResourceKind {
    let label = object.labels.as_ref().and_then(|labels| labels.get(KIND_LABEL));
    if label.is_some_and(|kind| kind == GATEWAY) { ResourceKind::Gateway } else { ResourceKind::Server }
}

pub fn policy(server: &MCPServer) -> String {
    format!("{}-mcp-policy", server.name_any())
}

/// The ConfigMap with a copy of the rollout's state.
pub fn rollout(server: &MCPServer) -> String {
    format!("{}-mcp-rollout", server.name_any())
}

/// The ConfigMap with the definitions that the server lists.
pub fn catalogue(server: &MCPServer) -> String {
    format!("{}-mcp-catalogue", server.name_any())
}

pub fn keys(server: &MCPServer) -> String {
    format!("{}-mcp-keys", server.name_any())
}

pub fn peers(server: &MCPServer) -> String {
    format!("{}-mcp-peers", server.name_any())
}

pub fn trial(server: &MCPServer) -> String {
    format!("{}-mcp-trial", server.name_any())
}

pub fn stored(server: &MCPServer, kind: StoredKind, digest: &str) -> String {
    let kind = match kind {
        StoredKind::Workload => "workload",
        StoredKind::Template => "template",
        StoredKind::Tools => "tools",
    };
    format!("{}-mcp-{kind}-{:.24}", server.name_any(), digest.trim_start_matches("sha256:"))
}

/// What the ControllerRevision of this name holds, unless a later release made it.
pub fn stored_kind(server: &MCPServer, name: &str) -> Option<StoredKind> {
    let all = [StoredKind::Workload, StoredKind::Template, StoredKind::Tools];
    all.into_iter().find(|kind| name.starts_with(&stored(server, *kind, "")))
}

/// The ConfigMap with the versions that a revision's package installs.
pub fn lock(server: &MCPServer, revision: u32, requirement: &str) -> String {
    // The requirement keeps a lock that an earlier server of this name left from being taken for this one's.
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, requirement.as_bytes());
    format!(
        "{}-mcp-lock-{revision}-{:.8}",
        server.name_any(),
        data_encoding::HEXLOWER.encode(digest.as_ref())
    )
}

/// That of a release, if it has a package.
pub fn lock_of(server: &MCPServer, state: &RolloutState, release: &Release) -> Option<String> {
    Some(lock(server, release.revision, state.revision(release.revision)?.package.as_ref()?))
}

pub fn is_lock(server: &MCPServer, name: &str) -> bool {
    name.starts_with(&format!("{}-mcp-lock-", server.name_any()))
}

pub fn account(server: &MCPServer) -> String {
    format!("{}-mcp", server.name_any())
}

/// A name becomes part of a URL, and no object can have one with other characters.
pub fn is_possible(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}
