//! Rollouts: trying a release, and going back if it fails.
//!
//! The spec becomes a [`revision`], and that and the good one become the [`targets`]. The [`evidence`] about
//! the candidate goes to the [`judge`], whose verdict moves the [`machine`] on by one step. A [`canary`] has a judge of
//! its own.

pub mod canary;
mod comparison;
mod evidence;
mod good_tools;
pub mod hiding;
pub mod judge;
mod machine;
#[cfg(test)]
mod properties;
pub mod restarts;
mod revision;
mod targets;
pub mod tool_contract;
pub mod tool_health;

pub use evidence::{CandidatePods, PhaseClock, attempt, desired_replicas, gates_for, in_place};
pub use good_tools::{TOOL_DRIFT, drift_warning, good_tools, other_tools, reported_tools};
pub use machine::{Assessment, Target, Targets, ToolsSeen};
pub use revision::{completed, describe, lacks_digest, pin_to_pulled, register, stands_for, workload_digest};
pub use targets::{gates, release_for, targets};
