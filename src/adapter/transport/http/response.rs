//! Reading the body of an HTTP server's response: one JSON text, or a stream of events.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::{Frame, Incoming};
use tokio::time::timeout;

use super::status::Status;
use crate::adapter::core::failure::{Failure, Throttled};
use crate::adapter::core::limits;
use crate::adapter::core::memory::Claim;
use crate::adapter::core::shares::Claimant;
use crate::adapter::telemetry::METRICS;
use crate::adapter::transport::calls::CallTable;
use crate::contract::Fault;
use crate::protocol::error::RpcError;
use crate::protocol::headers::{EVENT_STREAM, has_content_type};
use crate::protocol::lines::Line;
use crate::protocol::message::Message;
use crate::protocol::outline::Outline;
use crate::protocol::sse;

/// The messages of one response, in order.
pub struct Messages {
    pub status: Status,
    pub code: StatusCode,
    pub retry_after: Option<String>,
    body: Option<Incoming>,
    /// None for a body that is one text.
    pub events: Option<Box<sse::Reader>>,
    texts: VecDeque<Line>,
    /// Whose call it answers, and the memory of the message that is being read.
    pub claimant: Option<Claimant>,
    memory: Claim,
    lacked_memory: bool,
    salvaged: VecDeque<Message>,
    /// Whether a body that is no message speaks of a session.
    pub mentions_session: bool,
    pub patience: Patience,
}

/// How long a body may be silent before it counts as ended.
#[derive(Default)]
pub struct Patience {
    longest: Option<Duration>,
    ran_out: bool,
}

impl Patience {
    pub fn of(longest: Duration) -> Self {
        Self { longest: Some(longest), ran_out: false }
    }

    async fn frame(&mut self, body: &mut Incoming) -> Option<hyper::Result<Frame<Bytes>>> {
        let Some(longest) = self.longest else { return body.frame().await };
        timeout(longest, body.frame()).await.inspect_err(|_| self.ran_out = true).ok()?
    }
}

impl Messages {
    pub fn new((status, response): (Status, Response<Incoming>)) -> Self {
        let (head, body) = response.into_parts();
        let retry_after =
            (status == Status::Throttled).then(|| head.headers.get(header::RETRY_AFTER)?.to_str().ok());
        Self {
            status,
            code: head.status,
            retry_after: retry_after.flatten().map(String::from),
            body: Some(body),
            events: has_content_type(&head.headers, EVENT_STREAM).then(Box::default),
            texts: VecDeque::new(),
            claimant: None,
            memory: Claim::default(),
            lacked_memory: false,
            salvaged: VecDeque::new(),
            mentions_session: false,
            patience: Patience::default(),
        }
    }

    /// `number` is the call whose own response this is. What is no message is passed over, but fails the call
    /// that it was meant to answer.
    pub async fn next(&mut self, number: Option<u64>, calls: &CallTable) -> Result<Option<Message>, Failure> {
        self.read(number, calls.shared.policy.response_size(), |call, failure| {
            calls.finish(call, Err(failure))
        })
        .await
    }

    /// The same, where `fail` ends another call.
    pub async fn read(
        &mut self,
        number: Option<u64>,
        limit: usize,
        fail: impl Fn(u64, Failure),
    ) -> Result<Option<Message>, Failure> {
        loop {
            if let Some(message) = self.salvaged.pop_front() {
                return Ok(Some(message));
            }
            let text = match (self.texts.pop_front(), &self.events) {
                (Some(text), _) => text,
                (None, Some(events)) if number.is_some() && events.is_skipping() => {
                    return Err(self.too_long(limit));
                }
                (None, Some(_)) => match self.read_events(limit).await {
                    true => continue,
                    false => return Ok(None),
                },
                (None, None) => match self.body.take() {
                    Some(body) => Line::Whole(self.read_whole(body, limit).await?),
                    None => return Ok(None),
                },
            };
            let (outline, failure) = match text {
                Line::TooLong(outline) => (outline, self.too_long(limit)),
                Line::Whole(text) => match Message::parse(&text) {
                    Ok(message) => return Ok(Some(message)),
                    Err(_) if self.salvage(&text) => continue,
                    Err(_) => (Outline::of(&text), Failure::InvalidResponse),
                },
            };
            match (outline.answers().and_then(|id| id.number()), number) {
                (Some(answered), Some(own)) if answered == own => return Err(failure),
                (Some(answered), None) => fail(answered, failure),
                _ => METRICS.stray_events.inc(),
            }
        }
    }

    /// Says whether that is all that can be done with the text.
    fn salvage(&mut self, text: &[u8]) -> bool {
        self.salvaged = Message::salvage(text).into();
        if self.salvaged.is_empty() && self.events.is_none() {
            self.mentions_session = mentions_session(&String::from_utf8_lossy(text));
        }
        !self.salvaged.is_empty() || self.events.is_none()
    }

    fn too_long(&self, limit: usize) -> Failure {
        if self.lacked_memory { Failure::NoMemory } else { Failure::ResponseTooLarge(limit) }
    }

    /// Reads the stream's next piece. Says whether there was one.
    pub async fn read_events(&mut self, limit: usize) -> bool {
        let (Some(body), Some(events)) = (&mut self.body, &mut self.events) else { return false };
        let Some(Ok(frame)) = self.patience.frame(body).await else { return false };
        if !events.is_skipping() {
            self.lacked_memory = !self.memory.response(self.claimant.as_ref(), events.held());
        }
        let room = if self.lacked_memory { limit.min(limits::SMALL_MESSAGE) } else { limit };
        self.texts.extend(events.feed_skipping(&frame.into_data().unwrap_or_default(), room));
        true
    }

    async fn read_whole(&mut self, mut body: Incoming, limit: usize) -> Result<Bytes, Failure> {
        let mut text = Vec::new();
        while let Some(frame) = self.patience.frame(&mut body).await {
            let frame = frame.map_err(|_| Failure::Interrupted(Fault::Disconnected))?;
            text.extend_from_slice(&frame.into_data().unwrap_or_default());
            if text.len() > limit {
                return Err(Failure::ResponseTooLarge(limit));
            }
            if !self.memory.response(self.claimant.as_ref(), text.len()) {
                return Err(Failure::NoMemory);
            }
        }
        if self.patience.ran_out { Err(Failure::Interrupted(Fault::Hung)) } else { Ok(text.into()) }
    }

    pub fn is_stream(&self) -> bool {
        self.status.is_success() && self.events.is_some()
    }

    /// The failure that the status stands for. `error` is any that came with it.
    pub fn failure(&self, error: Option<RpcError>) -> Failure {
        match self.status {
            Status::Throttled => Failure::Throttled(Box::new(Throttled {
                status: self.code,
                retry_after: self.retry_after.clone(),
                error,
            })),
            _ if self.patience.ran_out => Failure::Interrupted(Fault::Hung),
            Status::Success if self.events.is_some() => Failure::Interrupted(Fault::Disconnected),
            Status::Success | Status::Accepted => Failure::InvalidResponse,
            Status::Redirect => Failure::NotSent(Fault::HttpStatus(self.code.as_u16())),
            _ => Failure::Interrupted(Fault::HttpStatus(self.code.as_u16())),
        }
    }
}

/// Servers word a lost session in many ways, but nearly all use one of these.
pub fn mentions_session(text: &str) -> bool {
    let text = format!("{text:.1024}").to_ascii_lowercase();
    ["session", "initiali"].iter().any(|word| text.contains(word))
}
