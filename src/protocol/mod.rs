//! MCP on the wire, with no I/O.
//!
//! Only the envelope of a message is parsed. Arguments and results stay the bytes that arrived, so
//! large numbers, key order and fields that we do not know all pass through unchanged.

pub mod error;
pub mod headers;
pub mod json;
pub mod lines;
pub mod message;
pub mod names;
pub mod outline;
pub mod params;
pub mod profile;
pub mod sse;
pub mod subscription;
pub mod translate;

/// The revision that has no handshake and no sessions.
pub const MODERN_VERSION: &str = "2026-07-28";

/// The revisions of Streamable HTTP that begin with `initialize`, newest first.
pub const LEGACY_VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];

/// The two families of revisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// 2026-07-28: every request stands alone.
    Modern,
    /// Any revision with `initialize`.
    Legacy,
}
