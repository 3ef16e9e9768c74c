//! `spec.rollout.canary`: a new revision meets real calls a share at a time.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Span, rule};

#[derive(Clone, Debug, PartialEq, KubeSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Canary {
    /// The shares of calls that the new revision takes, in turn.
    #[serde(default = "default_steps")]
    #[schemars(length(max = 8))]
    #[x_kube(validation = rule(
        "size(self) > 0 && self.map(a, a.weight).isSorted() && self.all(a, self.exists_one(b, a.weight == b.weight))",
        "write one step or more, each with a higher weight than the one before"
    ))]
    pub steps: Vec<Step>,
    /// How many calls the new revision must have had in a step.
    #[serde(default = "default_min_calls")]
    #[x_kube(validation = rule("self >= 0 && self <= 1000000", "write a number of calls from 0 to 1000000"))]
    pub min_calls: u32,
    /// What follows a step that still lacks minCalls one deadline after its duration. Proceed: the next step. Wait:
    /// nothing, until the calls come or someone promotes the revision.
    #[serde(default)]
    pub when_quiet: WhenQuiet,
}

#[derive(Clone, Copy, Debug, PartialEq, KubeSchema, Deserialize, Serialize)]
pub struct Step {
    /// The share of calls, in percent.
    #[x_kube(validation = rule("self >= 1 && self <= 100", "write a percentage from 1 to 100"))]
    pub weight: u32,
    /// How long the step lasts at least.
    #[serde(default = "default_duration")]
    pub duration: Span,
}

fn default_steps() -> Vec<Step> {
    [10, 50].map(|weight| Step { weight, duration: default_duration() }).into()
}

fn default_duration() -> Span {
    Span::minutes(2)
}

fn default_min_calls() -> u32 {
    20
}

#[derive(Clone, Copy, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
pub enum WhenQuiet {
    #[default]
    Proceed,
    Wait,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct CanaryState {
    /// The step, counted from 1.
    pub step: u32,
    /// The share of calls that it gets, in percent. It is the step's once there are enough pods for that.
    pub weight: u32,
    /// When the step or the weight last changed.
    pub since: Time,
    /// The tools that it removes or breaks, whose calls stay with the good release.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spared: Vec<String>,
}
