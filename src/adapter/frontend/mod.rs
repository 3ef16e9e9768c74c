//! The client's side of the adapter.
//!
//! The [`listeners`] hand each request to the [`pipeline`], which takes it past the [`guard`], to another of
//! the [`replicas`] if it belongs there, and else down the lane of its era, [`modern`] or [`legacy`]. The
//! [`stand_in`] has the same path, with a sleeping server's pods in the place of the replicas.

mod connection;
mod endpoint;
mod guard;
mod legacy;
mod listeners;
mod modern;
mod opened;
mod peers;
mod personal;
mod pipeline;
mod replicas;
mod request;
mod sessions;
mod settings;
mod sleeper;
mod stand_in;
mod wakefulness;

pub use endpoint::{Endpoint, new_streams};
#[cfg(any(test, feature = "fuzz"))]
pub use guard::AllowedOrigins;
pub use listeners::Listeners;
pub use peers::Peers;
pub use settings::{LiveSettings, Mount, Settings};
pub use sleeper::{OperatorLink, Sleeper};
pub use stand_in::StandIn;
