//! Server-sent events.

use std::time::Duration;

use bytes::Bytes;

use super::json::BYTE_ORDER_MARK;
use super::lines::Line;
use super::outline::Outline;

/// A comment, which keeps proxies from closing a quiet stream.
pub const KEEP_ALIVE: Bytes = Bytes::from_static(b": keep-alive\n\n");

/// The same with no empty line, at which old Python clients would report an event once the stream has had an id.
pub const KEEP_ALIVE_AFTER_ID: Bytes = Bytes::from_static(b": keep-alive\n");

/// Room in a line for its field's name, beyond the limit on data.
const FIELD_NAME: usize = 16;

/// The event that carries one single-line message. It is made in place, since the message may be large.
pub fn event(mut message: Vec<u8>) -> Bytes {
    const HEAD: &[u8] = b"event: message\ndata: ";
    message.reserve_exact(HEAD.len() + 2);
    message.splice(..0, HEAD.iter().copied());
    message.extend_from_slice(b"\n\n");
    message.into()
}

/// An event with the id that a client sends back when it opens the stream again. The message may be empty.
pub fn event_with_id(id: &str, message: &[u8]) -> Bytes {
    [b"id: ", id.as_bytes(), b"\ndata: ", message, b"\n\n"].concat().into()
}

/// An event's data was longer than the limit.
#[derive(Debug, PartialEq)]
pub struct TooLong;

/// Reads the messages in an event stream.
#[derive(Default)]
pub struct Reader {
    line: Vec<u8>,
    data: Vec<u8>,
    /// What came before `data` in an event that is too long.
    skipped: Option<Outline>,
    kind: Kind,
    has_begun: bool,
    after_return: bool,
    id: Option<Vec<u8>>,
    /// The id of the last complete event, from which a legacy server can resume.
    pub last_id: Option<Vec<u8>>,
    /// How long the server wants us to wait before resuming.
    pub retry: Option<Duration>,
    /// Where a server with the HTTP+SSE transport of 2024 takes messages, once it has said so.
    pub endpoint: Option<Vec<u8>>,
}

#[derive(Default)]
enum Kind {
    #[default]
    Message,
    Endpoint,
    Other,
}

impl Reader {
    /// The data of each `message` event that `chunk` completes. It fails as soon as one is too long.
    pub fn feed(&mut self, chunk: &[u8], limit: usize) -> Result<Vec<Bytes>, TooLong> {
        let messages = self.feed_skipping(chunk, limit).into_iter().map(|data| match data {
            Line::Whole(text) => Ok(text),
            Line::TooLong(_) => Err(TooLong),
        });
        if self.is_skipping() { Err(TooLong) } else { messages.collect() }
    }

    /// The same for a stream that must go on. Of an event that is too long, only the outline is kept.
    pub fn feed_skipping(&mut self, mut chunk: &[u8], limit: usize) -> Vec<Line> {
        let mut messages = Vec::new();
        while !chunk.is_empty() {
            if std::mem::take(&mut self.after_return) && chunk[0] == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            self.line.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            if self.held() > limit.saturating_add(FIELD_NAME) {
                self.skip();
            }
            let Some(end) = end else { break };
            self.after_return = chunk[end] == b'\r';
            chunk = &chunk[end + 1..];
            messages.extend(self.end_line());
        }
        messages
    }

    pub fn is_skipping(&self) -> bool {
        self.skipped.is_some()
    }

    /// Keeps of the line only what tells its kind.
    fn skip(&mut self) {
        let outline = self.skipped.get_or_insert_default();
        outline.feed(&std::mem::take(&mut self.data));
        if let Some(data) = self.line.strip_prefix(b"data:") {
            outline.feed(data);
            self.line = b"data: ".into();
        } else if self.line.len() > FIELD_NAME {
            self.line = b":".into();
        }
    }

    /// The bytes of the event that is not complete yet.
    pub fn held(&self) -> usize {
        self.data.len() + self.line.len()
    }

    /// A reader for the stream that continues this one after the event `last_id`.
    pub fn resumed(&self, last_id: Vec<u8>) -> Self {
        Self { last_id: Some(last_id), retry: self.retry, ..Self::default() }
    }

    fn end_line(&mut self) -> Option<Line> {
        let mut line = std::mem::take(&mut self.line);
        if !std::mem::replace(&mut self.has_begun, true) && line.starts_with(BYTE_ORDER_MARK) {
            line.drain(..BYTE_ORDER_MARK.len());
        }
        if line.is_empty() {
            return self.end_event();
        }
        let colon = memchr::memchr(b':', &line).unwrap_or(line.len());
        let start = (colon + 1 + usize::from(line.get(colon + 1) == Some(&b' '))).min(line.len());
        let value = &line[start..];
        match &line[..colon] {
            b"data" if self.data.is_empty() => {
                line.drain(..start);
                self.data = line;
            }
            b"data" => {
                self.data.push(b'\n');
                self.data.extend_from_slice(value);
            }
            b"event" => {
                self.kind = match value {
                    b"" | b"message" => Kind::Message,
                    b"endpoint" => Kind::Endpoint,
                    _ => Kind::Other,
                }
            }
            b"id" if !value.contains(&0) => self.id = Some(value.to_vec()),
            b"retry" => {
                let given = str::from_utf8(value).ok().and_then(|ms| ms.parse().ok());
                self.retry = given.map(Duration::from_millis).or(self.retry);
            }
            _ => {}
        }
        None
    }

    fn end_event(&mut self) -> Option<Line> {
        self.last_id = self.id.take().or(self.last_id.take()).filter(|id| !id.is_empty());
        let data = std::mem::take(&mut self.data);
        match (std::mem::take(&mut self.kind), self.skipped.take()) {
            (_, Some(mut outline)) => {
                outline.feed(&data);
                return Some(Line::TooLong(outline));
            }
            (Kind::Message, None) => {
                return (!data.trim_ascii().is_empty()).then(|| Line::Whole(data.into()));
            }
            (Kind::Endpoint, None) => self.endpoint = Some(data),
            (Kind::Other, None) => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn comments_primers_and_other_events_carry_no_message() {
        let mut reader = Reader::default();
        let stream = b": hi\n\nid: 7\nretry: 50\ndata:\n\nevent: other\ndata: x\n\ndata: a\ndata:b\n\nid: 8\ndata: cut";
        assert_eq!(reader.feed(stream, 100).unwrap(), ["a\nb"]);
        assert_eq!(reader.last_id.unwrap(), b"7");
        assert_eq!(reader.retry, Some(Duration::from_millis(50)));
    }

    #[test]
    fn a_stream_is_read_as_the_html_standard_says() {
        let mut reader = Reader::default();
        let stream =
            "\u{feff}data: a\n\nretry: 5\nretry: soon\nid: 1\nid: \0\n\nevent: endpoint\ndata: /in\n\n";
        assert_eq!(reader.feed(stream.as_bytes(), 100).unwrap(), ["a"]);
        assert_eq!(
            (reader.retry, reader.last_id.as_deref()),
            (Some(Duration::from_millis(5)), Some(&b"1"[..]))
        );
        reader.feed(b"id\n\n", 100).unwrap();
        assert_eq!((reader.last_id, reader.endpoint.unwrap()), (None, b"/in".into()));
    }

    #[test]
    fn the_limit_covers_one_long_line_and_many_short_ones() {
        assert_eq!(Reader::default().feed(&[b'x'; 200], 100), Err(TooLong));
        assert_eq!(Reader::default().feed("data: x\n".repeat(100).as_bytes(), 100), Err(TooLong));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_event_that_is_too_long_is_known_by_its_id_and_spares_the_next(size in 200..900usize, step in 1..300usize) {
            let stream = format!("data: {{\"jsonrpc\":\"2.0\",\ndata: \"result\":{{\"a\":\"{}\"}},\"id\":7}}\n\ndata: next\n\n", "x".repeat(size));
            let mut reader = Reader::default();
            let seen = stream.as_bytes().chunks(step).flat_map(|chunk| reader.feed_skipping(chunk, 100)).map(|data| match data {
                Line::Whole(text) => format!("{text:?}"),
                Line::TooLong(outline) => format!("{:?}", outline.answers().and_then(|id| id.number())),
            });
            prop_assert_eq!(Vec::from_iter(seen), ["Some(7)", r#"b"next""#]);
        }

        #[test]
        fn messages_survive_any_line_ending_and_any_split(
            sent in prop::collection::vec("\\{[^\r\n]{0,12}", 0..5),
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            step in 1..9usize,
        ) {
            let stream: Vec<u8> = sent.iter().flat_map(|message| event(message.clone().into())).collect();
            let stream = String::from_utf8(stream).unwrap().replace('\n', ending);
            let mut reader = Reader::default();
            let seen: Vec<_> = stream.as_bytes().chunks(step).flat_map(|chunk| reader.feed(chunk, 100).unwrap()).collect();
            prop_assert_eq!(seen, sent);
        }
    }
}
