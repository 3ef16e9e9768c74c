//! The requests of one conversation with an HTTP server, and reading their responses.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::server::HttpServer;
use super::status::Status;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::response_limit::ResponseLimit;
use crate::adapter::core::{limits, memory};
use crate::adapter::telemetry::trace;
use crate::adapter::transport::calls::CallTable;
use crate::contract::Fault;
use crate::protocol::headers::{EVENT_STREAM, JSON, has_content_type};
use crate::protocol::message::{Id, Invocation, Message};
use crate::protocol::{Era, MODERN_VERSION, headers, sse};

/// The pause before a stream is opened again, unless the server names one.
const RECONNECT: Duration = Duration::from_millis(500);
/// Servers built on the TypeScript SDK's example say this, with 400, for a session that they lost.
const NO_SESSION: &str = "No valid session ID";

/// The answer to a GET. A refusal has its status, if it came to one.
type Stream = Result<Response<Incoming>, (Fault, Option<Status>)>;

/// A legacy session, or the stateless way to a modern server.
pub struct HttpSession {
    server: Arc<HttpServer>,
    calls: Arc<CallTable>,
    limit: ResponseLimit,
    era: Era,
    /// The forwarded headers of the caller whose session this is.
    owner: HeaderMap,
    id: OnceLock<HeaderValue>,
    version: OnceLock<HeaderValue>,
}

impl HttpSession {
    pub fn new(
        server: Arc<HttpServer>,
        era: Era,
        owner: &HeaderMap,
        calls: Arc<CallTable>,
        limit: ResponseLimit,
    ) -> Arc<Self> {
        let owner = server.forwarded(owner).into_iter().collect();
        let version = if era == Era::Modern {
            HeaderValue::from_static(MODERN_VERSION).into()
        } else {
            OnceLock::new()
        };
        Arc::new(Self { server, calls, limit, era, owner, id: OnceLock::new(), version })
    }

    pub fn cancels_by_closing(&self) -> bool {
        self.era == Era::Modern
    }

    /// Whether the server gave a session id, and so may remember something.
    pub fn is_stateful(&self) -> bool {
        self.id.get().is_some()
    }

    /// Takes the version that `initialize` agreed on.
    pub fn set_version(&self, version: &str) {
        _ = self.version.set(headers::encode(version));
    }

    /// Holds a legacy session's GET stream, and ends the session when its table closes. Returns once
    /// the server has answered the GET, since it drops what it has to say before then.
    pub async fn open_stream(self: &Arc<Self>) {
        let first = timeout(RECONNECT, self.get(None)).await.ok();
        let session = self.clone();
        tokio::spawn(async move {
            session.calls.while_open(session.hold_stream(first)).await;
            session.calls.closed().await;
            if session.is_stateful() {
                _ = timeout(
                    limits::ANSWER_TIMEOUT,
                    session.send(Method::DELETE, session.headers(None), Vec::new()),
                )
                .await;
            }
        });
    }

    /// Sends request `number`. Its outcome goes to the table.
    pub fn start(self: &Arc<Self>, number: u64, request: &Invocation, client: &HeaderMap) -> AbortHandle {
        let (headers, body) = (self.headers_about(request, client), request.encode(Some(&Id::from(number))));
        let session = self.clone();
        let exchange = async move {
            if let Some(Err(failure)) =
                session.calls.while_open(pin!(session.exchange(number, headers, body))).await
            {
                let ended = matches!(failure, Failure::NotSent(Fault::SessionEnded));
                session.calls.finish(number, Err(failure));
                if ended {
                    session.calls.close(Fault::SessionEnded);
                }
            }
        };
        tokio::spawn(exchange).abort_handle()
    }

    pub async fn notify(&self, notification: &Invocation) -> Result<(), Fault> {
        let headers = self.headers_about(notification, &self.owner);
        self.send(Method::POST, headers, notification.encode(None)).await.map(drop)
    }

    pub async fn respond(&self, response: Vec<u8>) -> Result<(), Fault> {
        self.send(Method::POST, self.headers(None), response).await.map(drop)
    }

    async fn exchange(&self, number: u64, headers: HeaderMap, body: Vec<u8>) -> Result<(), Failure> {
        let (status, response) =
            self.send(Method::POST, headers, body).await.map_err(|fault| match fault {
                Fault::Unreachable | Fault::SessionEnded => Failure::NotSent(fault),
                _ => Failure::Interrupted(fault),
            })?;
        if !has_content_type(response.headers(), EVENT_STREAM) {
            return self.read_json(number, status, response).await;
        }
        Box::pin(self.read_stream(number, response)).await
    }

    async fn read_stream(&self, number: u64, mut response: Response<Incoming>) -> Result<(), Failure> {
        let mut events = sse::Reader::default();
        while !self.read_events(response, &mut events, Some(number)).await? {
            // A legacy server may close a stream early, having said where to pick it up.
            let last = events.last_id.take().filter(|_| self.era == Era::Legacy);
            let last = last.ok_or(Failure::Interrupted(Fault::Disconnected))?;
            sleep(events.retry.unwrap_or(RECONNECT)).await;
            response = self.get(Some(&last)).await.map_err(|(fault, _)| Failure::Interrupted(fault))?;
            events = events.resumed(last);
        }
        Ok(())
    }

    async fn read_json(
        &self,
        number: u64,
        status: Status,
        response: Response<Incoming>,
    ) -> Result<(), Failure> {
        let (code, limit) = (response.status().as_u16(), self.limit.get());
        let (mut body, mut text) = (response.into_body(), Vec::new());
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Failure::Interrupted(Fault::Disconnected))?;
            text.extend_from_slice(&frame.into_data().unwrap_or_default());
            if text.len() > limit {
                return Err(Failure::ResponseTooLarge(limit));
            }
            if !memory::takes_response(text.len()) {
                return Err(Failure::NoMemory);
            }
        }
        match Message::parse(&text.into()) {
            Ok(Message::Response(_, Err(error)))
                if status == Status::BadRequest
                    && self.is_stateful()
                    && error.message.contains(NO_SESSION) =>
            {
                Err(Failure::NotSent(Fault::SessionEnded))
            }
            // A refusal of the adapter's credential is not the client's error, whatever its body.
            Ok(message @ Message::Response(..)) if status != Status::Unauthorized => {
                self.calls.deliver(message, Some(number));
                Ok(())
            }
            _ if status == Status::Success => Err(Failure::InvalidResponse),
            _ => Err(Failure::Interrupted(Fault::HttpStatus(code))),
        }
    }

    /// Delivers a stream's messages. Says whether it had the response to call `via`.
    async fn read_events(
        &self,
        response: Response<Incoming>,
        events: &mut sse::Reader,
        via: Option<u64>,
    ) -> Result<bool, Failure> {
        let mut body = response.into_body();
        while let Some(Ok(frame)) = body.frame().await {
            let limit = self.limit.get();
            let chunk = frame.into_data().unwrap_or_default();
            if !memory::takes_response(events.held()) {
                return Err(Failure::NoMemory);
            }
            for text in events.feed(&chunk, limit).map_err(|_| Failure::ResponseTooLarge(limit))? {
                let message = Message::parse(&text).map_err(|_| Failure::InvalidResponse)?;
                let last = via.is_some() && matches!(message, Message::Response(..));
                if let Some(response) = self.calls.deliver(message, via) {
                    _ = self.respond(response).await;
                }
                if last {
                    // Only a stream that is read to its end leaves a connection to use again.
                    _ = timeout(RECONNECT, body.frame()).await;
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    async fn hold_stream(&self, mut first: Option<Stream>) {
        let mut was_open = false;
        loop {
            let reopened = first.is_none();
            let opened = match first.take() {
                Some(first) => first,
                None => self.get(None).await,
            };
            match opened {
                Ok(response) => {
                    was_open = true;
                    _ = self.read_events(response, &mut sse::Reader::default(), None).await;
                }
                Err((Fault::SessionEnded, _) | (_, Some(Status::BadRequest))) if reopened => {
                    return self.calls.close(Fault::SessionEnded);
                }
                Err((Fault::Unreachable | Fault::Disconnected, _) | (_, Some(Status::Conflict))) => {}
                Err((_, Some(Status::ServerError))) if was_open => {}
                Err(_) => return,
            }
            sleep(RECONNECT).await;
        }
    }

    async fn get(&self, last_event: Option<&[u8]>) -> Stream {
        let mut headers = self.headers(None);
        headers
            .extend(last_event.and_then(|id| {
                Some((header::HeaderName::from_static("last-event-id"), id.try_into().ok()?))
            }));
        let (status, response) =
            self.send(Method::GET, headers, Vec::new()).await.map_err(|fault| (fault, None))?;
        let is_stream = status == Status::Success && has_content_type(response.headers(), EVENT_STREAM);
        if is_stream {
            Ok(response)
        } else {
            Err((Fault::HttpStatus(response.status().as_u16()), Some(status)))
        }
    }

    async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<(Status, Response<Incoming>), Fault> {
        let in_session = headers.contains_key(headers::SESSION);
        let mut request = Request::new(Full::new(Bytes::from(body)));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
            (method, self.server.path.clone(), headers);
        let response = self.server.connections.send(request).await?;
        let status = Status::of(response.status(), in_session);
        if status == Status::SessionEnded {
            return Err(Fault::SessionEnded);
        }
        if let (Era::Legacy, Some(id)) = (self.era, response.headers().get(headers::SESSION)) {
            self.id.get_or_init(|| id.clone());
        }
        Ok((status, response))
    }

    fn headers_about(&self, message: &Invocation, client: &HeaderMap) -> HeaderMap {
        let mut headers = self.headers(Some(client).filter(|client| !client.is_empty()));
        if self.era == Era::Modern {
            headers::mirror(message, &mut headers);
        }
        trace::mirror(message, &mut headers);
        headers
    }

    /// The headers for a message from `client`, or from the adapter on the owner's behalf.
    fn headers(&self, client: Option<&HeaderMap>) -> HeaderMap {
        let mut headers = self.server.headers_for(client.unwrap_or(&self.owner));
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.extend(self.version.get().map(|version| (headers::VERSION, version.clone())));
        headers.extend(self.id.get().map(|id| (headers::SESSION, id.clone())));
        headers
    }
}
