//! Every way in which a request fails, and what its client is told.

use std::time::Duration;

use http::{HeaderName, StatusCode, header};

use super::caller::Caller;
use crate::contract::Fault;
use crate::contract::outcome;
use crate::protocol::error::{
    HEADER_MISMATCH, INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, RpcError, UNSUPPORTED_VERSION,
};
use crate::protocol::json::Object;
use crate::protocol::message::Answer;

/// What SDKs answer when a handler throws, beside the internal error.
const UNHANDLED: [i64; 2] = [0, -32_000];
const OWN_CODES: i64 = -31_000;

/// A refusal that a better token would cure.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Challenge {
    pub message: String,
    /// The value of `WWW-Authenticate`.
    pub header: String,
    /// Whose token it is, if that is genuine and its holder is not admitted.
    pub caller: Option<Caller>,
}

/// An HTTP server's own request to be left alone for a while.
#[derive(Clone, Debug, thiserror::Error)]
#[error("The server answered HTTP {}: try again {}", .status.as_u16(), when(.retry_after.as_deref()))]
pub struct Throttled {
    pub status: StatusCode,
    pub retry_after: Option<String>,
    /// What it said, if that was JSON-RPC.
    pub error: Option<RpcError>,
}

/// What went wrong at a gateway's member, other than an error of its server's own.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{member}: {message}")]
pub struct MemberFailure {
    pub member: String,
    pub message: String,
    /// What a client of the member itself would get.
    pub status: StatusCode,
    pub retry_after: Option<String>,
    /// Those with which it would not have refused.
    pub scopes: Vec<String>,
}

impl MemberFailure {
    /// Whether the member is well, and turned this caller away.
    pub fn is_refusal(&self) -> bool {
        matches!(self.status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS)
    }

    fn word(&self) -> &'static str {
        match self.status {
            StatusCode::UNAUTHORIZED => "authentication",
            StatusCode::FORBIDDEN => "access",
            StatusCode::TOO_MANY_REQUESTS => "rate",
            StatusCode::PAYLOAD_TOO_LARGE => "size",
            StatusCode::GATEWAY_TIMEOUT => Failure::TIMEOUT,
            StatusCode::SERVICE_UNAVAILABLE => "unavailable",
            _ => "interrupted",
        }
    }
}

fn when(retry_after: Option<&str>) -> String {
    retry_after
        .and_then(|it| it.parse::<u32>().ok())
        .map_or("later".into(), |seconds| format!("in {seconds} s"))
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// The server's own error, or one that the protocol has the adapter give in its place.
    #[error(transparent)]
    Rpc(#[from] RpcError),
    /// The guard's refusal, where the protocol has an error for it.
    #[error(transparent)]
    Refused(RpcError),
    /// Not a well-formed request, whatever its code.
    #[error(transparent)]
    BadRequest(RpcError),

    #[error("Nothing is served at this path: the MCP endpoint is /mcp")]
    NoSuchPath,
    #[error(
        "This endpoint takes MCP requests by POST. GET and DELETE are for legacy sessions that have something to stream or to end"
    )]
    WrongMethod,
    #[error("This Origin is not allowed: add it to spec.allowedOrigins")]
    Origin,
    #[error(transparent)]
    Unauthenticated(Challenge),
    #[error(transparent)]
    InsufficientScope(Challenge),
    #[error("{0}")]
    Forbidden(&'static str),
    #[error(
        "The keys of the token's issuer cannot be fetched: try again shortly. The adapter's log has the cause"
    )]
    IssuerUnreachable,
    /// The broker's own words, or that it has none.
    #[error("{0}")]
    SignIn(String),
    #[error("This server is turned off by spec.disabled")]
    Disabled,
    #[error("Too many requests (spec.limits.perReplica): try again in {0} s")]
    TooFast(u64),
    #[error("The adapter cannot read its policy, so it refuses every request: see the MCPServer's status")]
    UnreadablePolicy,
    #[error(
        "The adapter cannot write its audit log, so it serves nothing until it can: see the MCPServer's status"
    )]
    Unaudited,
    #[error("Send the body with Content-Type: application/json")]
    ContentType,
    #[error("Send Accept: application/json, text/event-stream")]
    Accept,
    #[error("The request is larger than {0} bytes: send less, or raise spec.limits.requestSize")]
    RequestTooLarge(usize),
    #[error("The request's body did not arrive in full")]
    BodyIncomplete,

    #[error(transparent)]
    Throttled(Box<Throttled>),
    #[error(transparent)]
    Member(Box<MemberFailure>),
    #[error(
        "The server answered HTTP {0} to a request with your own account or headers (forwardHeaders): check them, and their rights"
    )]
    CredentialRefused(u16),
    #[error("The server takes no further session, and another caller has its last: try again later")]
    NoSession,

    #[error("This session {0}: send initialize to start a new one")]
    SessionGone(&'static str),

    #[error("This replica has too many {0}: try again shortly")]
    Busy(&'static str),
    #[error(
        "Another replica, which may have this caller's process or session, is not answering: try again shortly"
    )]
    PeerStalled,
    #[error("{0}")]
    Unavailable(&'static str),
    #[error("The server is still starting: try again shortly")]
    Starting,
    #[error("The request was not sent, because the server {0}: try again shortly")]
    NotSent(Fault),
    #[error("The server {0} during the request, so its outcome is unknown")]
    Interrupted(Fault),
    #[error("The request was cancelled by a change of policy, so its outcome is unknown. {0}")]
    Revoked(String),
    #[error(
        "This replica has too many {0}, and most are yours: this request made room for another caller, and its outcome is unknown"
    )]
    GaveWay(&'static str),
    #[error("This replica had to stop during the request, so its outcome is unknown")]
    ShutDown,
    #[error(
        "The server did not answer within {0:?} (spec.limits.timeout). The request was cancelled, and its outcome is unknown"
    )]
    Timeout(Duration),
    #[error("The server's answer is larger than {0} bytes: ask for less, or raise spec.limits.responseSize")]
    ResponseTooLarge(usize),
    #[error(
        "The server's answer was dropped, because this replica is short of memory: ask for less, or raise spec.pod.adapterResources"
    )]
    NoMemory,
    #[error("The server's answer is not a valid JSON-RPC response")]
    InvalidResponse,
    #[error(
        "The request was cancelled because its notifications were not read as fast as the server sent them"
    )]
    SlowReader,
}

impl Failure {
    pub const TIMEOUT: &str = "timeout";
    pub const MEMORY: &str = "bytes in memory (spec.pod.adapterResources)";

    pub const UNAPPROVED: Self = Self::Forbidden(
        "This tool is unknown, has changed and is not approved yet, or cannot be checked since the server gives no list (spec.rollout.toolDrift)",
    );

    /// 503 is kept for requests that never reached the server, since proxies may retry it.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Rpc(error) | Self::Refused(error) => error.modern_status(),
            Self::BadRequest(_) => StatusCode::BAD_REQUEST,
            Self::NoSuchPath | Self::SessionGone(_) => StatusCode::NOT_FOUND,
            Self::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Self::Throttled(it) => it.status,
            Self::Member(it) if it.is_refusal() => it.status,
            // The gateway is well, and must not look broken to a client or a load balancer.
            Self::Member(_) => StatusCode::OK,
            Self::TooFast(_) => StatusCode::TOO_MANY_REQUESTS,
            // A 401 would send the client to sign in again, which is not what is wrong.
            Self::Origin | Self::Forbidden(_) | Self::InsufficientScope(_) | Self::CredentialRefused(_) => {
                StatusCode::FORBIDDEN
            }
            Self::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Self::ContentType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::Accept => StatusCode::NOT_ACCEPTABLE,
            Self::RequestTooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BodyIncomplete | Self::SlowReader => StatusCode::REQUEST_TIMEOUT,
            Self::UnreadablePolicy
            | Self::Unaudited
            | Self::Disabled
            | Self::IssuerUnreachable
            | Self::SignIn(_)
            | Self::Busy(_)
            | Self::NoSession
            | Self::PeerStalled
            | Self::Starting
            | Self::Unavailable(_)
            | Self::NotSent(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Interrupted(_)
            | Self::Revoked(_)
            | Self::GaveWay(_)
            | Self::ShutDown
            | Self::ResponseTooLarge(_)
            | Self::NoMemory
            | Self::InvalidResponse => StatusCode::BAD_GATEWAY,
            Self::Timeout(_) => StatusCode::GATEWAY_TIMEOUT,
        }
    }

    /// Legacy clients take any error status for a broken transport, and 404 for the end of their session.
    pub fn legacy_status(&self) -> StatusCode {
        match self.status() {
            StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => StatusCode::OK,
            _ if matches!(self, Self::Rpc(_) | Self::Refused(_)) => StatusCode::OK,
            status => status,
        }
    }

    /// For a call within a legacy session. Python 1.x ends the whole session at any error status, so one is
    /// kept only where a client must act on it: to sign in, to start again, or to mend its request.
    pub fn session_status(&self) -> StatusCode {
        match self.legacy_status() {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => StatusCode::OK,
            _ if matches!(
                self,
                Self::Forbidden(_) | Self::CredentialRefused(_) | Self::Member(_) | Self::SlowReader
            ) =>
            {
                StatusCode::OK
            }
            status => status,
        }
    }

    /// The request does not have the form that its era asks for.
    pub fn malformed(message: impl Into<String>) -> Self {
        Self::BadRequest(RpcError::new(INVALID_REQUEST, message))
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::Rpc(RpcError::new(INVALID_PARAMS, message))
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::Refused(RpcError::new(INVALID_PARAMS, message))
    }

    /// For a later request of a call that has begun, which must not be taken for one that can be made again.
    pub fn once_begun(self) -> Self {
        match self {
            Self::NotSent(fault) => Self::Interrupted(fault),
            Self::CredentialRefused(status) => Self::Interrupted(Fault::HttpStatus(status)),
            Self::Throttled(it) => Self::Interrupted(Fault::HttpStatus(it.status.as_u16())),
            Self::Member(it) if matches!(it.status.as_u16(), 429 | 503) => {
                let message = format!("{}. The call had begun, so its outcome is unknown", it.message);
                Self::Member(Box::new(MemberFailure { status: StatusCode::BAD_GATEWAY, message, ..*it }))
            }
            other => other,
        }
    }

    /// The same failure, as one of this member's alone.
    pub fn at_member(self, member: &str) -> Self {
        if matches!(self, Self::Rpc(_) | Self::Member(_)) {
            return self;
        }
        let (member, message, status) = (member.into(), self.to_string(), self.status());
        Self::Member(Box::new(MemberFailure {
            member,
            message,
            status,
            retry_after: None,
            scopes: Vec::new(),
        }))
    }

    /// For a request that had its caller's own headers or credential, which is then what a server's refusal is about.
    pub fn with_forwarded_headers(self) -> Self {
        match self {
            Self::NotSent(Fault::HttpStatus(status @ (401 | 403)))
            | Self::Interrupted(Fault::HttpStatus(status @ (401 | 403))) => Self::CredentialRefused(status),
            other => other,
        }
    }

    /// Parts a server's own answer from the adapter's failures.
    pub fn split(outcome: Result<Object, Self>) -> Result<Answer, Self> {
        match outcome {
            Err(Self::Rpc(error)) => Ok(Err(error)),
            outcome => outcome.map(Ok),
        }
    }

    /// The header that HTTP expects beside the status.
    pub fn header(&self) -> Option<(HeaderName, String)> {
        match self {
            Self::WrongMethod => Some((header::ALLOW, "GET, POST, OPTIONS".into())),
            Self::Unauthenticated(it) | Self::InsufficientScope(it) => {
                Some((header::WWW_AUTHENTICATE, it.header.clone()))
            }
            Self::Throttled(it) => it.retry_after.clone().map(|when| (header::RETRY_AFTER, when)),
            Self::Member(it) => it.retry_after.clone().map(|when| (header::RETRY_AFTER, when)),
            Self::TooFast(seconds) => Some((header::RETRY_AFTER, seconds.to_string())),
            _ => {
                (self.status() == StatusCode::SERVICE_UNAVAILABLE).then(|| (header::RETRY_AFTER, "1".into()))
            }
        }
    }

    /// The outcome in an audit line, a metric and a span.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Origin => "origin",
            Self::Unauthenticated(_) | Self::IssuerUnreachable | Self::SignIn(_) => "authentication",
            Self::Forbidden(_) | Self::InsufficientScope(_) | Self::Refused(_) => "access",
            Self::Disabled | Self::UnreadablePolicy => "disabled",
            Self::Unaudited => outcome::UNAUDITED,
            Self::TooFast(_) => "rate",
            Self::Busy(_) | Self::NoSession => "busy",
            Self::RequestTooLarge(_) => "size",
            Self::BadRequest(error) if error.code == HEADER_MISMATCH => "header_mismatch",
            Self::BadRequest(error) if error.code == UNSUPPORTED_VERSION => "version",
            Self::SessionGone(_) => "session",
            Self::BadRequest(_)
            | Self::NoSuchPath
            | Self::WrongMethod
            | Self::ContentType
            | Self::Accept
            | Self::BodyIncomplete => "malformed",
            Self::Rpc(_) | Self::Throttled(_) | Self::CredentialRefused(_) => "error",
            Self::Member(it) => it.word(),
            Self::Timeout(_) => Self::TIMEOUT,
            Self::Starting | Self::Unavailable(_) | Self::NotSent(_) | Self::PeerStalled => "unavailable",
            Self::Interrupted(_)
            | Self::Revoked(_)
            | Self::GaveWay(_)
            | Self::ShutDown
            | Self::ResponseTooLarge(_)
            | Self::NoMemory
            | Self::InvalidResponse
            | Self::SlowReader => "interrupted",
        }
    }

    /// Whether the adapter turned the request away, as opposed to the request going wrong.
    pub fn is_refusal(&self) -> bool {
        outcome::REFUSALS.contains(&self.word())
    }

    /// Whether the service failed the caller. A caller's mistake and a refusal do not count.
    pub fn is_fault(&self) -> bool {
        match self {
            Self::Rpc(error) => error.code == INTERNAL_ERROR || UNHANDLED.contains(&error.code),
            Self::Interrupted(fault) | Self::NotSent(fault) => {
                let is_about_the_request = matches!(fault, Fault::HttpStatus(400 | 409..=431));
                !is_about_the_request && !matches!(fault, Fault::Stopped | Fault::SessionEnded)
            }
            Self::Throttled(it) => it.status.is_server_error(),
            Self::Member(it) => it.status.is_server_error(),
            Self::Timeout(_)
            | Self::InvalidResponse
            | Self::NoMemory
            | Self::Starting
            | Self::PeerStalled
            | Self::ShutDown => true,
            _ => false,
        }
    }

    pub fn into_error(self) -> RpcError {
        match self {
            Self::Rpc(error) | Self::Refused(error) | Self::BadRequest(error) => error,
            Self::Throttled(ref it) if let Some(error) = &it.error => error.clone(),
            own => RpcError::new(own.code(), own.to_string()),
        }
    }

    /// The adapter's own codes lie outside the reserved range: 503 becomes -31503.
    pub fn code(&self) -> i64 {
        match self {
            Self::Rpc(error) | Self::Refused(error) | Self::BadRequest(error) => error.code,
            Self::Throttled(it) if let Some(error) = &it.error => error.code,
            Self::Member(it) => OWN_CODES - i64::from(it.status.as_u16()),
            own => OWN_CODES - i64::from(own.status().as_u16()),
        }
    }

    /// The status that one of an adapter's own errors stands for.
    pub fn status_behind(error: &RpcError) -> Option<StatusCode> {
        let status = u16::try_from(OWN_CODES.checked_sub(error.code)?).ok()?;
        StatusCode::from_u16(status).ok().filter(|it| it.is_client_error() || it.is_server_error())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_failures_are_faults() {
        let rpc = |code| Failure::Rpc(RpcError::new(code, ""));
        for fault in
            [rpc(-32603), rpc(0), Failure::Interrupted(Fault::Exited(1)), Failure::Timeout(Duration::ZERO)]
        {
            assert!(fault.is_fault(), "{fault:?}");
        }
        for other in [
            rpc(-32602),
            rpc(-32601),
            rpc(-32002),
            Failure::Origin,
            Failure::SlowReader,
            Failure::Interrupted(Fault::Stopped),
        ] {
            assert!(!other.is_fault(), "{other:?}");
        }
    }
}
