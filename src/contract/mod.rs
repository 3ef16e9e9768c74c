//! Where the controller and the adapter meet: the configuration that one writes, the report that
//! the other serves, and the keys with which they know each other.

pub mod access;
mod canary;
mod catalogue;
mod group;
mod identity;
mod keys;
pub mod outcome;
mod pinned;
mod policy;
mod remotes;
mod report;
pub mod scopes;
mod sign_in;
mod sleep;
mod tap;
mod tools;
mod workload;

pub use canary::{Split, SplitCounts};
pub use catalogue::{CATALOGUE_FILE, Catalogue, Handshake, Items, MAX_CATALOGUE};
pub use group::{CALL_TOOL, Consent, FIND_TOOLS, Group, LONGEST_TOOL_NAME, Member, is_prefix};
pub use identity::{ANONYMOUS, AuthMethod, Identity};
pub use keys::{KeyPurpose, Keys, PEER_NAME, PeerTls, Signer, TooLarge};
pub use pinned::fingerprint;
pub use policy::{Accounts, ApiKey, Credentials, FEATURES, FIRST_FIELDS, GUARDED_FIELDS, Policy, REQUIRES};
pub use remotes::{NotAllowed, Place, Remotes};
pub use report::{Activity, CallCounts, CallStats, CheckResults, Fault, Listener, Report, Usage};
pub use sign_in::{
    ACCESS_TYPE, AT_ONCE, Admitted, Answer, BROKER, Broker, COMPONENT_LABEL, Claims, PERSON_PATH,
    PUBLISHED_FILE, Published, Question, ROTATE_ANNOTATION, STATEMENT_TYPE, Secret, SignInPolicy,
};
pub use sleep::{
    DOZE_PATH, MAX_POLL, POLL_PATH, POLL_WAIT, Poll, ROUSE_PATH, SEAT_TLS_FOLDER, SEATS_VARIABLE, Seat,
    SleeperReport, Sleepers, Whereabouts, seat_ports,
};
pub use tap::{Filter, LONGEST_TAP, TAP_PATH, TapEvent, TapOrder};
pub use tools::{Approved, Tool, ToolChange, Toolset};
pub use workload::Workload;

/// The adapter's port for MCP clients.
pub const MCP_PORT: u16 = 7780;
/// The adapter's port for probes and metrics.
pub const ADMIN_PORT: u16 = 7781;
/// The adapter's port for sibling pods, the operator and gateways, behind mutual TLS.
pub const PEER_PORT: u16 = 7782;

pub const MCP_PATH: &str = "/mcp";
/// OAuth metadata is at this path, followed by the endpoint's own.
pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
pub const LIVE_PATH: &str = "/livez";
/// Fails while the server hangs, so that the kubelet restarts one that the adapter cannot.
pub const SERVER_LIVE_PATH: &str = "/livez/server";
pub const READY_PATH: &str = "/readyz";
pub const METRICS_PATH: &str = "/metrics";
/// Answers once the adapter has finished its calls after SIGTERM.
pub const DRAINED_PATH: &str = "/drained";
/// Its query may list the addresses of siblings to try, with commas.
pub const REPORT_PATH: &str = "/report";
pub const SIBLINGS_TRIED: usize = 4;
/// Answers with the text of the package's lock, as a JSON string.
pub const LOCK_PATH: &str = "/lock";
/// Answers with the [`Catalogue`], for which the server has this long to give its lists.
pub const CATALOGUE_PATH: &str = "/catalogue";
pub const CATALOGUE_TIME: std::time::Duration = std::time::Duration::from_secs(5);
/// Answers with the [`Activity`], which a report has too.
pub const ACTIVITY_PATH: &str = "/activity";
/// Takes a rollout's checks, and answers with [`CheckResults`].
pub const EXAMINE_PATH: &str = "/examine";
/// How long all the checks of one examination may take.
pub const CHECKS_TIME: std::time::Duration = std::time::Duration::from_secs(35);

/// The text of a [`Toolset`] must fit a ControllerRevision.
pub const MAX_TOOLSET: usize = 1 << 20;

/// The adapter's variable that holds a [`Workload`].
pub const WORKLOAD_VARIABLE: &str = "MCP_WORKLOAD";
/// The adapter's variables that name its server in audit lines.
pub const NAMESPACE_VARIABLE: &str = "MCP_NAMESPACE";
pub const SERVER_VARIABLE: &str = "MCP_SERVER";
/// OpenTelemetry's own, which has an adapter export those lines.
pub const AUDIT_ENDPOINT_VARIABLE: &str = "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT";
/// The adapter's variable that holds its container's memory limit, in MiB.
pub const MEMORY_VARIABLE: &str = "MCP_ADAPTER_MEMORY";
/// The launcher's variable that holds [`Workload::private_folders`].
pub const PRIVATE_VARIABLE: &str = "MCP_LAUNCHER_PRIVATE";
/// The variable, of the operator, an adapter and an installer, with certificates to trust beside the public ones.
pub const CA_VARIABLE: &str = "MCP_OPERATOR_CA";
/// The variable that names the file in which an installer leaves the versions that it installed, for the adapter.
pub const LOCK_VARIABLE: &str = "MCP_PACKAGE_LOCK";
/// The installer's variable that names an earlier pod's lock, which it follows if that file exists.
pub const STORED_LOCK_VARIABLE: &str = "MCP_PACKAGE_STORED_LOCK";
pub const LOCK_FILE: &str = "lock";
/// A lock must fit a ConfigMap.
pub const MAX_LOCK: usize = 1_000_000;
/// The home that a server is given, unless its spec names one.
pub const HOME: &str = "/mcp-operator/home";
/// The file that holds a [`Policy`], in the folder that also has the [`Keys`].
pub const POLICY_FILE: &str = "policy.json";

/// A short fingerprint of some content.
pub fn digest(content: &[u8]) -> String {
    let mut digest = full_digest(content);
    digest.truncate(24);
    digest
}

/// SHA-256, in hexadecimal.
pub fn full_digest(content: &[u8]) -> String {
    data_encoding::HEXLOWER.encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, content).as_ref())
}
