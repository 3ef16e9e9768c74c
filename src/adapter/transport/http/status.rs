//! What an HTTP server means by the status of a response.

use http::StatusCode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Success,
    /// It no longer knows the session that the request named.
    SessionEnded,
    /// Servers built on the TypeScript SDK's example also say this for a session that they lost.
    BadRequest,
    /// It refuses the adapter's credential.
    Unauthorized,
    /// It still counts the session's earlier stream as open.
    Conflict,
    ServerError,
    Other,
}

impl Status {
    pub fn of(status: StatusCode, in_session: bool) -> Self {
        match status.as_u16() {
            200..300 => Self::Success,
            400 => Self::BadRequest,
            401 => Self::Unauthorized,
            404 if in_session => Self::SessionEnded,
            409 => Self::Conflict,
            500.. => Self::ServerError,
            _ => Self::Other,
        }
    }
}
