//! The data plane: one Streamable HTTP endpoint in front of one MCP server. Nothing here knows about Kubernetes.
//!
//! Imports go down this list only, which `tests/layers.rs` checks.
//!
//! | Layer | Job |
//! |---|---|
//! | [`cli`], [`serve`], [`stand_in`] | Flags, start-up and shutdown |
//! | [`frontend`] | The client's side. `frontend/pipeline.rs` has a request's path |
//! | [`backend`] | Answers a request that was admitted |
//! | [`transport`] | Messages to one server. It decides nothing about a caller's access |
//! | [`telemetry`] | Audit lines, metrics and traces, from the values that it is handed |
//! | [`core`] | The types and limits that all of them share |

mod backend;
pub mod cli;
mod core;
mod frontend;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod serve;
mod stand_in;
mod telemetry;
mod transport;
