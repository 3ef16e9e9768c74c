//! Carrying a client's request to the server, translated if their eras differ.

mod call;
mod listen;

pub use call::{call, notify};
use http::HeaderMap;
pub use listen::listen;

use super::guard::Caller;
use super::reply::Outbox;

/// The client behind one request.
#[derive(Clone, Copy)]
pub struct Client<'r> {
    pub caller: &'r Caller,
    pub headers: &'r HeaderMap,
    pub outbox: &'r Outbox,
}
