//! MCP on the wire, with no I/O.
//!
//! Only the envelope of a message is parsed. Arguments and results stay the bytes that arrived, so
//! large numbers, key order and fields that we do not know all pass through unchanged.

pub mod error;
pub mod headers;
pub mod input;
pub mod json;
pub mod lines;
pub mod message;
pub mod names;
pub mod outline;
pub mod paging;
pub mod params;
pub mod profile;
pub mod shape;
pub mod sse;
pub mod subscription;
pub mod tasks;
pub mod translate;

/// The revision that has no handshake and no sessions.
pub const MODERN_VERSION: &str = "2026-07-28";

/// The revisions that begin with `initialize`, newest first. The oldest had another HTTP transport,
/// but early Streamable HTTP clients still name it.
pub const LEGACY_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", LAST_VERSION_WITH_BATCHES, "2024-11-05"];

/// From this revision on, a stream may have an event with an id and no message.
pub const FIRST_VERSION_WITH_PRIMING: &str = "2025-11-25";
pub const LAST_VERSION_WITH_BATCHES: &str = "2025-03-26";

/// The two families of revisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// 2026-07-28: every request stands alone.
    Modern,
    /// Any revision with `initialize`.
    Legacy,
}
