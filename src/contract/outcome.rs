//! How a request ended, in the words of audit lines and metrics.

pub const UNAUDITED: &str = "unaudited";

/// It was served as it should be.
pub const WELL: [&str; 2] = ["ok", "input_required"];

/// It was let in, and then went wrong.
pub const FAILURES: [&str; 6] = ["tool_error", "error", "cancelled", "timeout", "unavailable", "interrupted"];

/// It was turned away.
pub const REFUSALS: [&str; 12] = [
    "origin",
    "authentication",
    "access",
    "disabled",
    "rate",
    "busy",
    "size",
    "header_mismatch",
    "version",
    "session",
    "malformed",
    UNAUDITED,
];
