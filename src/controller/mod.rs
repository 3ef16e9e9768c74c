//! The controller. Imports go down this list only, which `tests/layers.rs` checks.
//!
//! | Layer | Job |
//! |---|---|
//! | [`cli`], [`runtime`] | Flags, the election, the watches, and a reconcile for each server that they wake |
//! | [`reconcile`] | The order of one reconcile |
//! | [`observe`], [`execute`] | Its reads, and its writes |
//! | [`context`], [`registry`] | The handles and caches that they use |
//! | [`plan`] | Its decisions, which are pure functions |

pub mod cli;
mod context;
mod execute;
mod observe;
mod plan;
mod reconcile;
mod registry;
mod runtime;
