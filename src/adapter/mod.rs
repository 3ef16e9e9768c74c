//! The data plane: one Streamable HTTP endpoint in front of one MCP server.
//!
//! A request goes [`ports`] → [`endpoint`] → [`guard`] → the lane of its era, [`modern`] or [`legacy`].
//! If it belongs to another replica, [`route`] takes it there. Otherwise it goes over the [`bridge`] to
//! the [`upstream`], and its answer comes back through [`reply`]. What became of it is told by
//! [`telemetry`]. Nothing here knows about Kubernetes.

mod arrival;
mod bridge;
pub mod cli;
mod drain;
mod endpoint;
mod failure;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod guard;
mod legacy;
mod limits;
mod memory;
mod modern;
mod ports;
mod reply;
mod route;
mod serve;
mod settings;
mod system;
mod telemetry;
mod upstream;

/// What every request shares.
struct Adapter {
    settings: settings::Live,
    upstream: upstream::Upstream,
    drain: drain::Drain,
    revision: Option<u32>,
    issuers: guard::auth::Issuers,
    streams: guard::load::Streams,
    calls: guard::load::InFlight,
    peers: route::Peers,
    parked: bridge::ParkedCalls,
    questions: bridge::Questions,
    sessions: legacy::Sessions,
}
