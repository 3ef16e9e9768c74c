//! Why a request is not served, in words for whoever made it.

use http::StatusCode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    InvalidRequest,
    InvalidClient,
    InvalidRedirect,
    InvalidTarget,
    InvalidGrant,
    UnsupportedGrant,
    Denied,
    NotFound,
    /// One person has asked for too much.
    Busy,
    Unavailable,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub cause: Cause,
    pub message: String,
}

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

impl Cause {
    pub fn saying(self, message: impl Into<String>) -> Refusal {
        Refusal { cause: self, message: message.into() }
    }

    /// OAuth's name for it.
    pub fn code(self) -> &'static str {
        match self {
            Self::InvalidRequest | Self::NotFound => "invalid_request",
            Self::InvalidClient => "invalid_client",
            Self::InvalidRedirect => "invalid_redirect_uri",
            Self::InvalidTarget => "invalid_target",
            Self::InvalidGrant => "invalid_grant",
            Self::UnsupportedGrant => "unsupported_grant_type",
            Self::Denied => "access_denied",
            Self::Busy | Self::Unavailable => "temporarily_unavailable",
        }
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::Denied => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        }
    }
}

/// Logs the cause, which is for the administrator, and tells the person only `what` failed.
pub fn outage<E: Into<anyhow::Error>>(what: &str) -> impl Fn(E) -> Refusal {
    move |error| {
        tracing::warn!("{what} failed: {:#}", error.into());
        Cause::Unavailable.saying(format!(
            "{what} failed. Try again shortly. If this lasts, the sign-in service's log has the cause"
        ))
    }
}
