//! HTTP: a [`server`], its [`connections`], and each [`session`] with it. A gateway's [`member`] needs no session.
//!
//! The HTTP+SSE transport of 2024 is a session too, whose answers all come on its one stream.

mod connections;
mod dialer;
mod member;
mod response;
mod server;
mod session;
mod status;

pub use dialer::Dialer;
pub use member::{MemberEndpoint, Reply};
pub use server::{Forwarded, HttpServer};
pub use session::HttpSession;
