//! `spec.rollout`: what a new revision must pass.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Canary, Span, is_default, rule};

#[derive(Clone, Debug, PartialEq, KubeSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// Rolling: a trial pod comes first, and old pods go only as new ones answer. Recreate: the old
    /// pods stop before the new ones start, for one replica that owns a volume.
    #[serde(default)]
    pub strategy: Strategy,

    /// How long the trial, and then the replacement of the pods, may each take.
    #[serde(default = "default_deadline")]
    pub deadline: Span,

    /// How long a new revision is watched after the last old pod has gone.
    #[serde(default = "default_soak")]
    pub soak: Span,

    /// The share of calls that may fail by the server's fault, unless the old revision did no better.
    #[serde(default = "default_max_error_percent")]
    #[x_kube(validation = rule("self >= 0 && self <= 100", "write a percentage from 0 to 100"))]
    pub max_error_percent: u32,

    /// Tool calls that a new revision must answer. They may be repeated, so they should change nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 16))]
    pub checks: Vec<Check>,

    /// After its trial, a new revision takes a share of real calls, in steps, and is compared with the good one. {} turns it on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<Canary>,
    /// Report: any change to the tools passes. Compatible: a removed tool, a new required argument or
    /// a changed type fails. Frozen: any change fails, even to a description.
    #[serde(default)]
    pub tool_changes: ToolChanges,

    /// What becomes of a tool that changes or appears with no rollout. Report, the default, warns. Hide
    /// keeps it out of lists and refuses its calls, until approvedTools accepts it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_drift: ToolDrift,
    /// The digest of one set of tools that passes whatever toolChanges and toolDrift say. Status gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    #[x_kube(validation = rule("self.matches('^sha256:[0-9a-f]{64}$')", "copy the whole digest from the status, with its sha256: prefix"))]
    pub approved_tools: Option<String>,

    /// Runs this revision from status.history, whatever the workload fields say.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = rule("self >= 1", "write a revision's number from status.history, or remove pinRevision"))]
    pub pin_revision: Option<u32>,
}

fn default_deadline() -> Span {
    Span::minutes(5)
}

fn default_soak() -> Span {
    Span(std::time::Duration::from_secs(30))
}

fn default_max_error_percent() -> u32 {
    5
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            strategy: Strategy::default(),
            deadline: default_deadline(),
            soak: default_soak(),
            max_error_percent: default_max_error_percent(),
            checks: Vec::new(),
            canary: None,
            tool_changes: ToolChanges::default(),
            tool_drift: ToolDrift::default(),
            approved_tools: None,
            pin_revision: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
pub enum Strategy {
    #[default]
    Rolling,
    Recreate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
pub enum ToolChanges {
    #[default]
    Report,
    Compatible,
    Frozen,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
pub enum ToolDrift {
    #[default]
    Report,
    Hide,
}

/// One tool call that must succeed.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct Check {
    /// The tool's name.
    #[schemars(length(max = 128))]
    pub tool: String,

    /// The call's arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "any_object")]
    pub arguments: Map<String, Value>,

    /// Text that the result must have, in its content or its structured content.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub contains: Option<String>,
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
