//! Turning what a request produces into an HTTP response: one JSON object, or a stream of events.

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Body, Frame};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::failure::Failure;
use super::limits;
use super::memory::Claim;
use super::shares::{Claimant, Sending};
use crate::protocol::headers::{EVENT_STREAM, JSON, accepts};
use crate::protocol::json::Object;
use crate::protocol::message::{Id, Invocation, encode_response};
use crate::protocol::{Era, json, sse};

pub type Response = http::Response<UnsyncBoxBody<Bytes, hyper::Error>>;

/// How a request ends.
pub type Outcome = Result<Object, Failure>;

pub fn whole(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub fn events(frames: impl Stream<Item = Result<Frame<Bytes>, hyper::Error>> + Send + 'static) -> Response {
    let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

pub fn failure(id: Option<&Id>, failure: Failure) -> Response {
    FinalResponse::new(id, Err(failure), Era::Modern).into_response()
}

/// The same response, which drops `guard` when its body has been sent or given up.
pub fn holding(
    response: Response,
    guard: impl Send + 'static,
) -> http::Response<impl Body<Data = Bytes, Error = hyper::Error>> {
    let hold = move |error| {
        let _ = &guard;
        error
    };
    response.map(|body| body.map_err(hold))
}

/// The last thing that a client is sent, and the status that it calls for.
pub struct FinalResponse {
    status: StatusCode,
    header: Option<(HeaderName, String)>,
    pub text: Vec<u8>,
}

impl FinalResponse {
    pub fn new(id: Option<&Id>, outcome: Outcome, era: Era) -> Self {
        Self::with_status(
            id,
            outcome,
            if era == Era::Modern { Failure::status } else { Failure::legacy_status },
        )
    }

    /// For a call within a legacy session.
    pub fn in_session(id: &Id, outcome: Outcome) -> Self {
        Self::with_status(Some(id), outcome, Failure::session_status)
    }

    fn with_status(id: Option<&Id>, outcome: Outcome, status: fn(&Failure) -> StatusCode) -> Self {
        let failure = outcome.as_ref().err();
        let status = failure.map_or(StatusCode::OK, status);
        let header = failure.and_then(Failure::header);
        Self { status, header, text: encode_response(id, &outcome.map_err(Failure::into_error)) }
    }

    /// The responses to a batch.
    pub fn batch(responses: &[Vec<u8>]) -> Self {
        Self { status: StatusCode::OK, header: None, text: json::array(responses.iter().map(Vec::as_slice)) }
    }

    pub fn into_response(self) -> Response {
        self.holding(None)
    }

    fn holding(self, claim: Unsent) -> Response {
        let mut response = whole(self.status, JSON, claimed(self.text.into(), claim));
        response
            .headers_mut()
            .extend(self.header.and_then(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?))));
        response
    }
}

/// What a part of a response holds, unless it is petty.
type Unsent = Option<(Claim, Sending)>;

/// The same bytes, which hold their claim until the last of them is written.
fn claimed(bytes: Bytes, claim: Unsent) -> Bytes {
    struct Claimed {
        bytes: Bytes,
        _claim: Unsent,
    }
    impl AsRef<[u8]> for Claimed {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }
    if claim.is_none() { bytes } else { Bytes::from_owner(Claimed { bytes, _claim: claim }) }
}

enum Part {
    /// Nothing to say yet, but the response is a stream.
    Quiet,
    Event(Bytes),
    /// A whole event that has an id.
    WithId(Bytes),
    Last(Box<(FinalResponse, Unsent)>),
}

/// Where a request's messages go.
pub struct Outbox {
    parts: mpsc::Sender<Part>,
    streams: bool,
    claimant: Claimant,
}

/// The other end of an [`Outbox`]. Dropping it, or its response, tells the outbox that the client left.
pub struct Pending {
    parts: mpsc::Receiver<Part>,
    takes_json: bool,
    streams: bool,
}

/// An outbox for a client that sent these headers.
pub fn open(headers: &HeaderMap, claimant: &Claimant) -> (Outbox, Pending) {
    let (sender, receiver) = mpsc::channel(1);
    let (takes_json, streams) = (accepts(headers, JSON), accepts(headers, EVENT_STREAM));
    (
        Outbox { parts: sender, streams, claimant: claimant.clone() },
        Pending { parts: receiver, takes_json, streams },
    )
}

impl Outbox {
    /// Whether the client takes anything before the response.
    pub fn streams(&self) -> bool {
        self.streams
    }

    /// Sends the response's headers now.
    pub async fn begin(&self) {
        _ = self.parts.send(Part::Quiet).await;
    }

    /// Says whether the client can get the message.
    pub async fn send(&self, message: Vec<u8>) -> bool {
        let size = message.len();
        let event = |claim| Part::Event(claimed(sse::event(message), claim));
        self.streams && self.parts.send(event(self.claim(size))).await.is_ok()
    }

    fn claim(&self, size: usize) -> Unsent {
        let claim = Claim::of(&self.claimant, size);
        (!claim.is_petty()).then(|| (claim, self.claimant.sending()))
    }

    /// Gives the stream an id, which the client sends back when it opens the stream again.
    pub async fn mark(&self, id: &str, message: &[u8]) {
        _ = self.parts.send(Part::WithId(sse::event_with_id(id, message))).await;
    }

    pub async fn notify(&self, notification: &Invocation) {
        self.send(notification.encode(None)).await;
    }

    pub async fn finish(self, ending: FinalResponse) {
        let claim = self.claim(ending.text.len());
        _ = self.parts.send(Part::Last(Box::new((ending, claim)))).await;
    }

    pub async fn client_left(&self) {
        self.parts.closed().await;
    }
}

impl Pending {
    /// Holds the status back until the first message, because some errors need one other than 200.
    /// A call that stays quiet becomes a stream, so that comments can keep its connection open.
    pub async fn response(mut self) -> Response {
        match self.next().await {
            Some(Part::Last(last)) if self.takes_json || last.0.status != StatusCode::OK => {
                last.0.holding(last.1)
            }
            first => self.events(first),
        }
    }

    async fn next(&mut self) -> Option<Part> {
        if !self.streams {
            return self.parts.recv().await;
        }
        timeout(limits::KEEP_ALIVE, self.parts.recv()).await.unwrap_or(Some(Part::Quiet))
    }

    fn events(self, first: Option<Part>) -> Response {
        let rest = stream::unfold(self, |mut pending| async move { Some((pending.next().await?, pending)) });
        let mut keep_alive = sse::KEEP_ALIVE;
        let frames = stream::iter(first).chain(rest).map(move |part| match part {
            Part::Quiet => Ok(Frame::data(keep_alive.clone())),
            Part::WithId(event) => {
                keep_alive = sse::KEEP_ALIVE_AFTER_ID;
                Ok(Frame::data(event))
            }
            Part::Event(event) => Ok(Frame::data(event)),
            Part::Last(last) => Ok(Frame::data(claimed(sse::event(last.0.text), last.1))),
        });
        events(frames)
    }
}
