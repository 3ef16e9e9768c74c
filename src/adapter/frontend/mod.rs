//! The client's side of the adapter.
//!
//! The [`listeners`] hand each request to the [`pipeline`], which takes it past the [`guard`], to another of
//! the [`replicas`] if it belongs there, and else down the lane of its era, [`modern`] or [`legacy`].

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

pub use endpoint::Endpoint;
#[cfg(any(test, feature = "fuzz"))]
pub use guard::AllowedOrigins;
pub use listeners::Adapter;
pub use peers::Peers;
pub use settings::{LiveSettings, Settings};
