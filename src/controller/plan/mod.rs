//! The decisions of a reconcile. Nothing here does I/O or reads a clock, so all of it is tested by tables.
//!
//! [`policy`] and [`workload`] turn what was [`observed`] into writes. Once those are done, [`next`] moves
//! the [`rollout`] and the [`sleep`] on by one step, and [`status`] says where that leaves the server.

mod approval;
pub mod children;
mod consent;
mod credentials;
mod diagnose;
mod events;
mod failures;
mod image;
pub mod image_name;
mod members;
mod next;
mod observed;
mod package_lock;
mod pods;
mod policy;
pub mod poll;
pub mod problem;
mod recovery;
mod references;
mod refusal;
mod revision_store;
mod rollout;
mod route;
pub mod scaling;
mod sign_in;
mod sleep;
mod stand_in;
pub mod status;
pub mod warnings;
mod workload;
mod write;

pub use consent::Sighting;
pub use credentials::{ClusterKeys, CredentialSources};
pub use events::{news, recovery_notice};
pub use failures::Failures;
pub use image::{Entrypoint, Image};
pub use members::Candidates;
pub use next::{Now, RolloutOutcome, next};
pub use observed::{Checked, ExistingChild, Observed};
pub use pods::{Pods, REFRESH_ANNOTATION, Replica, peer_address, refresh_mounts};
pub use policy::{PolicyObserved, PolicyPlan, policy};
pub use problem::{Problem, REQUEST_FAILED, StepError};
pub use recovery::{Remains, StoredRevision, recover};
pub use references::References;
pub use refusal::Results;
pub use revision_store::RevisionStore;
pub use rollout::{PhaseClock, TOOL_DRIFT, hiding};
pub use route::{IngressNeeds, RouteStatus};
pub use sign_in::BrokerSighting;
pub use sleep::wake_unplanned;
pub use stand_in::{STAND_IN_DOWN, SleepClock, StandIn, StandInPod};
pub use workload::{WorkloadPlan, before_any_revision, workload};
pub use write::Write;

#[cfg(test)]
mod tests;
