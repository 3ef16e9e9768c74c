//! Streamable HTTP: a [`server`], its [`connections`], and each [`session`] with it.

mod connections;
mod server;
mod session;
mod status;

pub use server::{Forwarded, HttpServer};
pub use session::HttpSession;
