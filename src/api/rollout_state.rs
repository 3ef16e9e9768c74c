//! The part of `status` that is the rollout's own memory, and so survives the operator's restart.
//!
//! Format 1 of the operator drops a whole status that has a phase or an outcome which it does not know.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CanaryState, is_default};

#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct RolloutState {
    /// The release that last passed, to which a failed rollout returns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub good: Option<Release>,

    /// The release that is being rolled out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,

    /// Releases that are wanted but have failed, and are not tried again until something changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<Rejection>,

    /// The last ten revisions, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Revision>,

    /// How the good release did with each tool that was called, kept from a rollout's start until one passes.
    #[serde(default, rename = "baselineTools", skip_serializing_if = "Vec::is_empty")]
    pub baseline_tools: Vec<ToolBaseline>,
}

impl RolloutState {
    pub const FIELDS: [&str; 4] = ["good", "candidate", "rejected", "history"];

    pub fn revision(&self, number: u32) -> Option<&Revision> {
        self.history.iter().find(|revision| revision.number == number)
    }

    /// The spec's revision, if it was written under this pin and so has never been tried.
    pub fn held_back(&self, pin: Option<u32>) -> Option<u32> {
        let (pin, tried) = (pin?, self.candidate.as_ref().map(|it| it.release.revision));
        let pending = self.history.iter().filter(|it| it.outcome == RevisionOutcome::Pending);
        pending.map(|it| it.number).rfind(|number| *number != pin && Some(*number) != tried)
    }
}

/// A revision as pods run it: with one content of its Secrets and ConfigMaps, and one adapter.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct Release {
    /// The revision's number.
    pub revision: u32,
    /// The digest of the pod template.
    pub template: String,
    /// A keyed digest of what it reads from Secrets and ConfigMaps.
    pub content: String,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    /// What is being rolled out.
    pub release: Release,
    /// Trial, Roll or Soak. A canary is the second part of the trial.
    #[schemars(with = "String")]
    pub phase: Phase,
    /// When the phase began.
    pub since: Time,
    /// How far its canary has come. It stays until the roll has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<CanaryState>,
    /// The digest of its tools, once the trial has seen them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<String>,
    /// How they differ from the good release's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_changes: Option<String>,
    /// The share of calls that the pods before it failed, in percent.
    #[serde(default)]
    pub baseline_error_percent: u32,
}

impl Candidate {
    /// Its canary, while that is being judged.
    pub fn in_canary(&self) -> Option<&CanaryState> {
        self.canary.as_ref().filter(|_| self.phase == Phase::Trial)
    }
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolBaseline {
    /// The tool's name.
    pub name: String,
    /// How likely a call was to end in an error or to be given up, in percent.
    pub error_percent: u32,
    /// Keyed digests of some of the callers for whom it worked.
    #[serde(default)]
    pub callers: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Phase {
    Roll,
    Soak,
    /// The first phase. It also stands for any that a later release has, so that the good release serves.
    #[serde(other)]
    Trial,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct Rejection {
    /// What failed.
    pub release: Release,
    /// The digest of spec.rollout and the retry annotation at the time.
    pub gates: String,
    /// The phase in which it failed.
    #[schemars(with = "String")]
    pub phase: Phase,
    /// The cause, in one word.
    pub reason: String,
    /// The cause, and what to change.
    pub message: String,
    /// The digest of its tools, if its trial saw them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<String>,
}

/// One version of the workload fields.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// What spec.rollout.pinRevision takes.
    pub number: u32,
    /// The digest of the workload fields as the spec had them.
    pub written: String,
    /// The same with what the registry said filled in. It names the ControllerRevision that holds them.
    pub workload: String,
    /// The server's image, with its digest if the registry gave one.
    pub image: String,
    /// The server's package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// The URL of a remote server, without its query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
    /// The digest of its tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<String>,
    /// How its tools differ from those that served before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_changes: Option<String>,
    /// Why its canary showed less than it should: too few calls, or a promotion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<String>,
    /// Pending, Passed, Failed or Abandoned.
    #[schemars(with = "String")]
    pub outcome: RevisionOutcome,
    /// Whether it was ever the good revision.
    #[serde(default)]
    pub has_passed: bool,
    /// Whether someone went back from it to an earlier revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub taken_back: bool,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The last five times that it was rolled out again, after it had passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restarts: Vec<Restart>,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct Restart {
    /// When it passed or failed.
    pub time: Time,
    /// Rotation for a changed Secret or ConfigMap, Upgrade for a new adapter or pod template, or Return from another revision.
    pub cause: String,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Revision {
    /// Its package, its URL or its image.
    pub fn source(&self) -> &str {
        self.package.as_ref().or(self.remote.as_ref()).unwrap_or(&self.image)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum RevisionOutcome {
    #[default]
    Pending,
    Passed,
    Failed,
    Abandoned,
    /// One that a later release has.
    #[serde(other)]
    Unknown,
}
