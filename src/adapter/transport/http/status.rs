//! What an HTTP server means by the status of a response.

use http::{HeaderMap, Method, StatusCode, header};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Success,
    /// It has the message. Any answer comes on the session's stream.
    Accepted,
    /// One after which the same request can be sent again.
    Redirect,
    /// It asks to be left alone for a while.
    Throttled,
    /// It refuses the credential.
    Unauthorized,
    Forbidden,
    /// It would not take the request. That is also how servers say that they have lost a session.
    Refused,
    /// It may have begun on the request, and may do better with the next.
    ServerError,
}

impl Status {
    pub fn of(method: &Method, status: StatusCode, headers: &HeaderMap) -> Self {
        match status.as_u16() {
            202 | 204 => Self::Accepted,
            200..=299 => Self::Success,
            307 | 308 => Self::Redirect,
            301..=303 if method == Method::GET => Self::Redirect,
            401 => Self::Unauthorized,
            403 => Self::Forbidden,
            429 => Self::Throttled,
            503 if headers.contains_key(header::RETRY_AFTER) => Self::Throttled,
            408 | 500.. => Self::ServerError,
            _ => Self::Refused,
        }
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Success | Self::Accepted)
    }
}

/// Limiters announce themselves in `RateLimit`, `RateLimit-Policy` or `X-RateLimit-Limit`, long before they refuse.
pub fn shows_rate_limit(status: StatusCode, headers: &HeaderMap) -> bool {
    let announces = |name: &str| name.starts_with("ratelimit") || name.starts_with("x-ratelimit");
    status == StatusCode::TOO_MANY_REQUESTS || headers.keys().any(|name| announces(name.as_str()))
}
