//! HTTP: a [`server`], its [`connections`], and each [`session`] with it.
//!
//! The HTTP+SSE transport of 2024 is a session too, whose answers all come on its one stream.

mod connections;
mod dialer;
mod response;
mod server;
mod session;
mod status;

pub use dialer::Dialer;
pub use server::{Forwarded, HttpServer};
pub use session::HttpSession;
