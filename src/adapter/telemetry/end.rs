//! How a message ended, as audit lines, metrics and spans all tell it.

use std::time::Duration;

use crate::adapter::core::failure::Failure;

#[derive(Clone, Copy)]
pub(super) struct End {
    pub outcome: &'static str,
    pub is_refusal: bool,
    pub is_fault: bool,
    pub duration: Duration,
}

impl End {
    pub const CANCELLED: &str = "cancelled";

    pub fn plain(outcome: &'static str, duration: Duration) -> Self {
        Self { outcome, is_refusal: false, is_fault: false, duration }
    }

    pub fn failed(failure: &Failure, duration: Duration) -> Self {
        Self {
            outcome: failure.word(),
            is_refusal: failure.is_refusal(),
            is_fault: failure.is_fault(),
            duration,
        }
    }
}
