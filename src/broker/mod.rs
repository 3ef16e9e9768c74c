//! The sign-in service: an OAuth 2.1 authorization server in front of one OIDC provider, and the keeper of people's
//! own credentials. No tool call passes through it.
//!
//! Any replica can take any step. What lasts is in the [`store`], which is the Kubernetes API. What is under way
//! travels sealed, in a cookie, a code or a refresh token. The rules are in [`core`], which does no I/O.

mod core;
mod credentials;
mod endpoints;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod renewal;
mod revocation;
mod serve;
mod state;
mod store;
mod sweep;
mod telemetry;
mod upstream;

pub use serve::{Serve, serve};
