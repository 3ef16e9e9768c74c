//! `spec.sleep` and `status.sleep`: no pods while nobody calls.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Span, rule};

#[derive(Clone, Debug, PartialEq, KubeSchema, Deserialize, Serialize)]
#[x_kube(
    validation = rule("duration(self.after) >= duration('10s')", "write an after of 10s or more"),
    validation = rule("duration(self.wakeTimeout) <= duration('1h')", "write a wakeTimeout of 1h or less")
)]
#[serde(rename_all = "camelCase")]
pub struct Sleep {
    /// How long the server must have had no call. Handshakes, pings, lists and open streams are not calls.
    #[serde(default = "default_after")]
    pub after: Span,
    /// How long a call waits for the server to start.
    #[serde(default = "default_wake_timeout")]
    pub wake_timeout: Span,
    /// Stored: a sleeping server's lists are answered from a copy. Wake: they wake it, for lists that differ by caller.
    #[serde(default)]
    pub lists: SleepLists,
}

fn default_after() -> Span {
    Span::minutes(15)
}

fn default_wake_timeout() -> Span {
    Span::minutes(2)
}

impl Default for Sleep {
    fn default() -> Self {
        Self { after: default_after(), wake_timeout: default_wake_timeout(), lists: SleepLists::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
pub enum SleepLists {
    #[default]
    Stored,
    Wake,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct SleepStatus {
    /// Awake, Dozing, Asleep or Waking.
    #[schemars(with = "String")]
    pub state: SleepState,
    /// When that state began.
    pub since: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum SleepState {
    #[default]
    Awake,
    /// The Service leads to the stand-in, and the pods still run.
    Dozing,
    Asleep,
    /// It also stands for any that a later release has, so that the pods come back.
    #[serde(other)]
    Waking,
}
