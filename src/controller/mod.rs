//! The controller. Imports go down this list only, which `tests/layers.rs` checks.
//!
//! | Layer | Job |
//! |---|---|
//! | [`cli`], [`render`], [`runtime`] | Flags, the election, the watches, and a reconcile for each server that they wake |
//! | [`reconcile`] | The order of one reconcile |
//! | [`observe`], [`execute`] | Its reads, and its writes |
//! | [`context`], [`registry`] | The handles and caches that they use |
//! | [`plan`] | Its decisions, which are pure functions |

#[cfg(unix)]
pub mod cli;
#[cfg(unix)]
mod context;
#[cfg(unix)]
mod execute;
#[cfg(unix)]
mod observe;
mod plan;
#[cfg(unix)]
mod reconcile;
#[cfg(unix)]
mod registry;
pub mod render;
#[cfg(unix)]
mod runtime;
