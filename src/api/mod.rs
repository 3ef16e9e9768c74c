//! The `MCPServer`, `MCPGateway` and `MCPPerson` resources: their types, defaults and validation.
//!
//! Doc comments on fields become the text of `kubectl explain`. Validation is written once, as CEL
//! rules, which the API server runs on a cluster and [`manifest`] runs without one.

mod access;
mod auth;
mod autoscaling;
mod canary;
pub mod crd;
mod gateway;
mod http;
mod kind;
pub mod manifest;
mod members;
mod metadata;
pub mod names;
mod package;
mod person;
mod pod;
mod policy;
pub mod quantity;
mod reach;
mod reading;
mod remote;
mod rollout;
mod rollout_state;
mod scope;
mod secrets;
mod sign_in;
mod sleep;
mod spec;
mod status;
mod stdio;
mod units;

pub use access::AccessRule;
pub use auth::Provider;
pub use autoscaling::Autoscaling;
pub use canary::{Canary, CanaryState, WhenQuiet};
pub use kind::ResourceKind;
pub use members::{GatewayName, MemberEntry, MemberState, MemberStatus, Membership, ToolSearch};
pub use package::{Package, Requirement};
pub use person::{Grant, MCPPerson, MCPPersonSpec, Moment, PERSON_FORMAT, StoredCredential};
pub use policy::{LegacyClients, Limits, PerReplica};
pub use reach::{Expose, Ingress, ParentRef};
pub use reading::Reading;
pub use remote::Remote;
pub use rollout::{Check, Rollout, Strategy, ToolChanges, ToolDrift};
pub use rollout_state::{
    Candidate, Phase, Rejection, Release, Restart, Revision, RevisionOutcome, RolloutState, ToolBaseline,
};
pub use scope::Scope;
pub use sign_in::{PersonalCredential, SIGN_IN, SignIn};
pub use sleep::{Sleep, SleepLists, SleepState, SleepStatus};
pub use spec::{MCPServer, MCPServerSpec, PullPolicy, Transport};
pub use status::{MCPServerStatus, ServerSummary, ToolSummary, conditions};
pub use stdio::{Stdio, StdioMode};
pub use units::Span;

pub use self::http::{Header, Http};

/// A CEL rule, with the message that tells its reader what to write instead.
fn rule(cel: impl Into<String>, message: &str) -> kube::core::Rule {
    kube::core::Rule::new(cel).message(message)
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
