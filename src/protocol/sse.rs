//! Server-sent events.

use std::time::Duration;

use bytes::Bytes;

/// A comment, which keeps proxies from closing a quiet stream.
pub const KEEP_ALIVE: Bytes = Bytes::from_static(b": keep-alive\n\n");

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

/// An event's data was longer than the limit.
#[derive(Debug, PartialEq)]
pub struct TooLong;

/// Reads the messages in an event stream.
#[derive(Default)]
pub struct Reader {
    line: Vec<u8>,
    data: Vec<u8>,
    foreign_event: bool,
    after_return: bool,
    id: Option<Vec<u8>>,
    /// The id of the last complete event, from which a legacy server can resume.
    pub last_id: Option<Vec<u8>>,
    /// How long the server wants us to wait before resuming.
    pub retry: Option<Duration>,
}

impl Reader {
    /// The data of each `message` event that `chunk` completes.
    pub fn feed(&mut self, mut chunk: &[u8], limit: usize) -> Result<Vec<Bytes>, TooLong> {
        let mut messages = Vec::new();
        while !chunk.is_empty() {
            if std::mem::take(&mut self.after_return) && chunk[0] == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            let part = &chunk[..end.unwrap_or(chunk.len())];
            if self.held() + part.len() > limit.saturating_add(FIELD_NAME) {
                return Err(TooLong);
            }
            self.line.extend_from_slice(part);
            let Some(end) = end else { break };
            self.after_return = chunk[end] == b'\r';
            chunk = &chunk[end + 1..];
            messages.extend(self.end_line());
        }
        Ok(messages)
    }

    /// The bytes of the event that is not complete yet.
    pub fn held(&self) -> usize {
        self.data.len() + self.line.len()
    }

    /// A reader for the stream that continues this one after the event `last_id`.
    pub fn resumed(&self, last_id: Vec<u8>) -> Self {
        Self { last_id: Some(last_id), retry: self.retry, ..Self::default() }
    }

    fn end_line(&mut self) -> Option<Bytes> {
        let mut line = std::mem::take(&mut self.line);
        if line.is_empty() {
            self.last_id = self.id.take().or(self.last_id.take());
            let (data, foreign) = (std::mem::take(&mut self.data), std::mem::take(&mut self.foreign_event));
            return (!foreign && !data.trim_ascii().is_empty()).then(|| data.into());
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
            b"event" => self.foreign_event = !matches!(value, b"" | b"message"),
            b"id" => self.id = Some(value.to_vec()),
            b"retry" => {
                self.retry =
                    str::from_utf8(value).ok().and_then(|ms| ms.parse().ok()).map(Duration::from_millis)
            }
            _ => {}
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
    fn the_limit_covers_one_long_line_and_many_short_ones() {
        assert_eq!(Reader::default().feed(&[b'x'; 200], 100), Err(TooLong));
        assert_eq!(Reader::default().feed("data: x\n".repeat(100).as_bytes(), 100), Err(TooLong));
    }

    proptest! {
        #![proptest_config(seeded())]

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
