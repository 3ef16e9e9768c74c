//! Turning what a request produces into an HTTP response: one JSON object, or a stream of events.

use std::convert::Infallible;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::failure::Failure;
use super::limits;
use crate::protocol::headers::{EVENT_STREAM, JSON, accepts};
use crate::protocol::json::Object;
use crate::protocol::message::{Id, Invocation, encode_response};
use crate::protocol::sse;

pub type Response = http::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// How a request ends.
pub type Outcome = Result<Object, Failure>;

pub fn whole(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub fn failure(id: Option<&Id>, failure: Failure) -> Response {
    let (status, header) = (failure.status(), failure.header());
    let mut response = whole(status, JSON, encode_response(id, &Err(failure.into_error())));
    response.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

enum Part {
    Message(Vec<u8>),
    Last(Id, Outcome),
}

/// Where a request's messages go.
pub struct Outbox {
    parts: mpsc::Sender<Part>,
    streams: bool,
}

/// The other end of an [`Outbox`]. Dropping it, or its response, tells the outbox that the client left.
pub struct Pending {
    parts: mpsc::Receiver<Part>,
    takes_json: bool,
    streams: bool,
}

/// An outbox for a client that sent these headers.
pub fn open(headers: &HeaderMap) -> (Outbox, Pending) {
    let (sender, receiver) = mpsc::channel(1);
    let (takes_json, streams) = (accepts(headers, JSON), accepts(headers, EVENT_STREAM));
    (Outbox { parts: sender, streams }, Pending { parts: receiver, takes_json, streams })
}

impl Outbox {
    /// Whether the client takes anything before the response.
    pub fn streams(&self) -> bool {
        self.streams
    }

    pub async fn notify(&self, notification: &Invocation) {
        if self.streams {
            _ = self.parts.send(Part::Message(notification.encode(None))).await;
        }
    }

    pub async fn finish(self, id: Id, outcome: Outcome) {
        _ = self.parts.send(Part::Last(id, outcome)).await;
    }

    pub async fn client_left(&self) {
        self.parts.closed().await;
    }
}

impl Pending {
    /// Holds the status back until the first message, because some errors need one other than 200.
    /// A call that stays quiet becomes a stream, so that comments can keep its connection open.
    pub async fn response(mut self) -> Response {
        let first = if self.streams { self.next().await } else { Some(self.parts.recv().await) };
        match first {
            Some(Some(Part::Last(id, Err(error)))) if self.takes_json || error.status() != StatusCode::OK => {
                failure(Some(&id), error)
            }
            Some(Some(Part::Last(id, Ok(result)))) if self.takes_json => {
                whole(StatusCode::OK, JSON, encode_response(Some(&id), &Ok(result)))
            }
            first => self.events(first),
        }
    }

    /// The next part, the end (`Some(None)`), or `None` after a quiet spell.
    async fn next(&mut self) -> Option<Option<Part>> {
        timeout(limits::KEEP_ALIVE, self.parts.recv()).await.ok()
    }

    fn events(self, first: Option<Option<Part>>) -> Response {
        let rest =
            stream::unfold(self, |mut pending| async move { Some((event(pending.next().await)?, pending)) });
        let frames = stream::iter(event(first)).chain(rest).map(|event| Ok(Frame::data(event)));
        let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
        headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        response
    }
}

fn event(next: Option<Option<Part>>) -> Option<Bytes> {
    let Some(part) = next else { return Some(sse::KEEP_ALIVE) };
    Some(sse::event(&match part? {
        Part::Message(message) => message,
        Part::Last(id, outcome) => encode_response(Some(&id), &outcome.map_err(Failure::into_error)),
    }))
}
