//! GET: a session's own stream, and picking up one that broke off.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Method, StatusCode, header};
use tokio::time::{sleep, timeout};

use super::exchange::Refusal;
use super::{HttpSession, RECONNECT};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::transport::http::response::Messages;
use crate::adapter::transport::http::status::Status;
use crate::contract::Fault;
use crate::protocol::message::Message;
use crate::protocol::names::method;
use crate::protocol::{Era, headers};

impl HttpSession {
    /// Holds a legacy session's stream. Returns once the server has answered the GET,
    /// since it drops what it has to say before then.
    pub async fn open_stream(self: &Arc<Self>) {
        if self.server.is_sse {
            return;
        }
        let first = timeout(RECONNECT, self.get(None)).await.ok();
        let session = self.clone();
        tokio::spawn(async move { session.calls.while_open(session.hold_stream(first)).await });
    }

    /// With the HTTP+SSE transport, the stream comes first and is the session.
    pub(super) async fn connect_sse(self: &Arc<Self>) -> Result<(), Failure> {
        let mut stream = self.get(None).await.map_err(Failure::NotSent)?;
        if !stream.is_stream() {
            return Err(stream.failure(None));
        }
        let endpoint = loop {
            match stream.events.as_mut().and_then(|events| events.endpoint.take()) {
                Some(endpoint) => break self.server.endpoint(&endpoint),
                None if stream.read_events(self.response_size()).await => {}
                None => break None,
            }
        };
        _ = self.endpoint.set(endpoint.ok_or(Failure::NotSent(Fault::NotMcp))?);
        let session = self.clone();
        tokio::spawn(async move {
            session.calls.while_open(session.relay(&mut stream)).await;
            session.calls.close(Fault::SessionEnded);
        });
        Ok(())
    }

    async fn hold_stream(self: &Arc<Self>, mut first: Option<Result<Messages, Fault>>) {
        let (mut was_open, mut last_event, mut pause) = (false, None, RECONNECT);
        loop {
            let opened = match first.take() {
                Some(first) => first,
                None => self.get(last_event.take()).await,
            };
            // A server that keeps closing or refusing it is not hammered.
            pause = limits::LONGEST_BACKOFF.min(pause * 2);
            match opened {
                Ok(mut stream) if stream.is_stream() => {
                    self.relay(&mut stream).await;
                    let events = stream.events.unwrap_or_default();
                    (was_open, last_event, pause) = (true, events.last_id, pause_for(events.retry));
                }
                // It may still count the stream before as open.
                Ok(refused)
                    if refused.code == StatusCode::CONFLICT || refused.status == Status::Throttled => {}
                Ok(refused) if !was_open || refused.code == StatusCode::METHOD_NOT_ALLOWED => return,
                Ok(refused) if refused.status == Status::Refused && self.is_stateful() => {
                    if self.is_lost(method::LIST_TOOLS, Refusal { code: refused.code, error: None }).await {
                        return self.retire();
                    }
                }
                Ok(_) | Err(_) => {}
            }
            sleep(if self.server.is_rate_limited() { pause.max(limits::SPARING_INTERVAL) } else { pause })
                .await;
        }
    }

    async fn relay(&self, stream: &mut Messages) {
        while let Ok(Some(message)) = stream.next(None, &self.calls).await {
            self.deliver(message, None).await;
        }
    }

    pub(super) async fn deliver(&self, message: Message, via: Option<u64>) {
        if let Some(response) = self.calls.deliver(message, via) {
            self.respond(response).await;
        }
    }

    /// A legacy server may close a call's stream early, having said where to pick it up. Says whether it did.
    pub(super) async fn resume(&self, stream: &mut Messages) -> Result<bool, Failure> {
        let Some(events) = stream.events.as_mut().filter(|_| self.era == Era::Legacy) else {
            return Ok(false);
        };
        let Some(last) = events.last_id.take() else { return Ok(false) };
        sleep(pause_for(events.retry)).await;
        let resumed = Box::new(events.resumed(last.clone()));
        *stream = self.get(Some(last)).await.map_err(Failure::Interrupted)?;
        if !stream.is_stream() {
            return Err(Failure::Interrupted(Fault::HttpStatus(stream.code.as_u16())));
        }
        stream.events = Some(resumed);
        Ok(true)
    }

    async fn get(&self, last_event: Option<Vec<u8>>) -> Result<Messages, Fault> {
        let mut sent = self.headers(None);
        sent.remove(header::CONTENT_TYPE);
        sent.insert(header::ACCEPT, HeaderValue::from_static(headers::EVENT_STREAM));
        sent.extend(last_event.and_then(|id| Some((headers::LAST_EVENT, id.try_into().ok()?))));
        self.server.send(Method::GET, None, || (sent.clone(), Vec::new())).await.map(Messages::new)
    }
}

/// A server that asks for none would be called in a tight loop.
fn pause_for(retry: Option<Duration>) -> Duration {
    retry.unwrap_or(RECONNECT).max(limits::FIRST_BACKOFF)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_never_opened_again_at_once() {
        let pauses = [Some(0), Some(5), None].map(|it| pause_for(it.map(Duration::from_secs)));
        assert_eq!(pauses, [limits::FIRST_BACKOFF, Duration::from_secs(5), RECONNECT]);
    }
}
