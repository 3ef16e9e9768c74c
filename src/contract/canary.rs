//! What a server's adapters are told of a canary, and what they count for it.

use std::iter::Sum;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::protocol::names::method;

/// A share of calls that the pods of other revisions send on to those of one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Split {
    pub revision: u32,
    /// In percent.
    pub weight: u32,
    /// The peer ports of the canary's pods.
    pub pods: Vec<SocketAddr>,
    /// The tools whose calls are neither sent on nor counted.
    pub spared: Vec<String>,
    /// Calls are counted anew when it changes.
    pub period: u64,
}

impl Split {
    /// Whether a request with this method and name may go to either side.
    pub fn covers(&self, method: &str, name: Option<&str>) -> bool {
        method::may_ask(method)
            && (method != method::CALL_TOOL || !self.spared.iter().any(|it| Some(&**it) == name))
    }
}

/// What one pod has served in one period of a [`Split`], of the calls that could have gone to either side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct SplitCounts {
    pub period: u64,
    pub calls: u64,
    pub faults: u64,
    /// The faults, the other errors and results with `isError` to calls that looked right, and the calls that their clients gave up waiting for.
    pub failures: u64,
}

impl Sum for SplitCounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, it| Self {
            period: it.period,
            calls: sum.calls + it.calls,
            faults: sum.faults + it.faults,
            failures: sum.failures + it.failures,
        })
    }
}
