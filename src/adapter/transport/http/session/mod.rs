//! One conversation with an HTTP server: a legacy session, or the stateless way to a modern server.

mod exchange;
mod stream;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method, Uri, header};
use tokio::time::timeout;

use super::response::Messages;
use super::server::{Forwarded, HttpServer};
use super::status::Status;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::people::LiveCredential;
use crate::adapter::telemetry::trace;
use crate::adapter::transport::calls::CallTable;
use crate::contract::Fault;
use crate::protocol::headers::{self, JSON};
use crate::protocol::message::Invocation;
use crate::protocol::{Era, MODERN_VERSION};

/// The pause before a stream is opened again, unless the server names one.
const RECONNECT: Duration = Duration::from_millis(500);

pub struct HttpSession {
    server: Arc<HttpServer>,
    calls: Arc<CallTable>,
    era: Era,
    /// The forwarded headers of the caller whose session this is.
    owner: Forwarded,
    credential: Option<LiveCredential>,
    id: OnceLock<HeaderValue>,
    version: OnceLock<HeaderValue>,
    /// Where messages go with the HTTP+SSE transport, for which it is the session's id too.
    endpoint: OnceLock<Uri>,
}

impl HttpSession {
    pub async fn open(
        server: Arc<HttpServer>,
        era: Era,
        owner: &HeaderMap,
        credential: Option<LiveCredential>,
        calls: Arc<CallTable>,
    ) -> Result<Arc<Self>, Failure> {
        let owner = server.forwarded(owner);
        let (id, version, endpoint) = (OnceLock::new(), OnceLock::new(), OnceLock::new());
        let session = Arc::new(Self { server, calls, era, owner, credential, id, version, endpoint });
        if era == Era::Modern {
            session.set_version(MODERN_VERSION);
        }
        if session.server.is_sse {
            session.connect_sse().await?;
        } else if era == Era::Legacy {
            tokio::spawn(session.clone().delete_when_closed());
        }
        Ok(session)
    }

    /// Also one whose handshake was never finished, which could be the only one that the server takes.
    async fn delete_when_closed(self: Arc<Self>) {
        self.calls.closed().await;
        if self.is_stateful() {
            let end = self.server.send(Method::DELETE, None, || (self.headers(None), Vec::new()));
            _ = timeout(limits::ANSWER_TIMEOUT, end).await;
        }
    }

    pub fn hides_caller(&self) -> bool {
        self.server.hides_caller
    }

    pub fn cancels_by_closing(&self) -> bool {
        self.era == Era::Modern
    }

    /// Whether the server gave a session id, and so may remember something.
    pub fn is_stateful(&self) -> bool {
        self.id.get().is_some() || self.server.is_sse
    }

    /// Takes the version that was agreed on.
    pub fn set_version(&self, version: &str) {
        _ = self.version.set(headers::encode(version));
    }

    /// A server that merely has no use for a notification has not failed.
    pub async fn notify(&self, notification: &Invocation) -> Result<(), Failure> {
        let content = || (self.headers_about(notification, None), notification.encode(None));
        let response = self.post(content).await.map_err(Failure::NotSent)?;
        match response.status {
            Status::Success | Status::Accepted | Status::Refused => Ok(()),
            Status::Throttled => Err(response.failure(None)),
            _ => Err(Failure::NotSent(Fault::HttpStatus(response.code.as_u16()))),
        }
    }

    pub async fn respond(&self, response: Vec<u8>) {
        _ = self.post(|| (self.headers(None), response.clone())).await;
    }

    async fn post(&self, content: impl Fn() -> (HeaderMap, Vec<u8>)) -> Result<Messages, Fault> {
        let (status, response) = self.server.send(Method::POST, self.endpoint.get(), content).await?;
        if self.era == Era::Legacy
            && status.is_success()
            && let Some(id) = response.headers().get(headers::SESSION).filter(|id| !id.is_empty())
        {
            self.id.get_or_init(|| id.clone());
        }
        Ok(Messages::new((status, response)))
    }

    fn response_size(&self) -> usize {
        self.calls.shared.policy.response_size()
    }

    fn headers_about(&self, message: &Invocation, client: Option<&Forwarded>) -> HeaderMap {
        let mut headers = self.headers(client);
        if self.era == Era::Modern {
            headers::mirror(message, &mut headers);
        }
        trace::mirror(message, &mut headers);
        headers
    }

    /// The headers for a message from `client`, or from the adapter on the owner's behalf.
    fn headers(&self, client: Option<&Forwarded>) -> HeaderMap {
        let mut headers = self.server.headers_with(client.unwrap_or(&self.owner));
        headers.extend(self.credential.as_ref().and_then(|it| it.now().header()));
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.extend(self.version.get().map(|version| (headers::VERSION, version.clone())));
        headers.extend(self.id.get().map(|id| (headers::SESSION, id.clone())));
        headers
    }
}
