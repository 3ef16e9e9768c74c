//! How a message ended, as audit lines, metrics and spans all tell it.

use std::time::Duration;

use crate::adapter::core::failure::Failure;

#[derive(Clone, Copy)]
pub(super) struct End {
    pub outcome: &'static str,
    pub is_refusal: bool,
    pub is_fault: bool,
    /// That of the JSON-RPC error.
    pub code: Option<i64>,
    pub duration: Duration,
}

impl End {
    pub const CANCELLED: &str = "cancelled";

    pub fn plain(outcome: &'static str, duration: Duration) -> Self {
        Self { outcome, is_refusal: false, is_fault: false, code: None, duration }
    }

    pub fn failed(failure: &Failure, duration: Duration) -> Self {
        Self {
            outcome: failure.word(),
            is_refusal: failure.is_refusal(),
            is_fault: failure.is_fault(),
            code: Some(failure.code()),
            duration,
        }
    }
}

/// Such as `error -32603`.
impl std::fmt::Display for End {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.outcome)?;
        self.code.map_or(Ok(()), |code| write!(f, " {code}"))
    }
}
