//! The messages of a response, whether it is JSON or a stream.

use std::collections::VecDeque;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;

use crate::protocol::headers::{EVENT_STREAM, has_content_type};
use crate::protocol::sse;

/// The most that `limits.responseSize` can be.
const LARGEST_MESSAGE: usize = 1 << 30;

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Incoming,
    events: sse::Reader,
    unread: VecDeque<Bytes>,
}

impl Reply {
    pub fn last_event(&self) -> Option<HeaderValue> {
        HeaderValue::from_bytes(self.events.last_id.as_ref()?).ok()
    }

    pub fn new(response: http::Response<Incoming>) -> Self {
        let (head, body) = response.into_parts();
        Self {
            status: head.status,
            headers: head.headers,
            body,
            events: Default::default(),
            unread: VecDeque::new(),
        }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        const BROKEN: &str = "the connection broke, so the request's outcome is unknown";
        if !has_content_type(&self.headers, EVENT_STREAM) {
            let whole = Limited::new(&mut self.body, LARGEST_MESSAGE).collect().await;
            return Ok(Some(whole.map_err(|_| anyhow!(BROKEN))?.to_bytes()).filter(|text| !text.is_empty()));
        }
        while self.unread.is_empty()
            && let Some(frame) = self.body.frame().await
        {
            let chunk = frame.context(BROKEN)?.into_data().unwrap_or_default();
            self.unread.extend(
                self.events.feed(&chunk, LARGEST_MESSAGE).ok().context("a message is larger than 1 GiB")?,
            );
        }
        Ok(self.unread.pop_front())
    }
}
