//! The data plane: one Streamable HTTP endpoint in front of one MCP server.
//!
//! A request goes [`listen`] → [`endpoint`] → [`guard`] → [`bridge`] → [`upstream`], and its answer
//! comes back through [`reply`]. Nothing here knows about Kubernetes.

mod admin;
mod bridge;
pub mod cli;
mod drain;
mod endpoint;
mod failure;
mod guard;
mod limits;
mod listen;
mod metrics;
mod peer;
mod ports;
mod reply;
mod serve;
mod settings;
mod upstream;

use std::sync::Arc;

use tokio::sync::Semaphore;

/// What every request shares.
struct Adapter {
    settings: settings::Live,
    upstream: upstream::Upstream,
    drain: drain::Drain,
    calls: Arc<Semaphore>,
}
