//! What must hold of each of the adapter's parsers, whatever its input.

use bytes::{Bytes, BytesMut};
use http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use super::backend::group::names::{self, Kind};
use super::backend::group::ranking::{Terms, rank};
use super::core::caller::Caller;
use super::core::tokens::Task;
use super::core::vouch;
use super::frontend::AllowedOrigins;
use super::telemetry::redact::redacted;
use crate::contract::Identity;
use crate::protocol::lines::{Line, Lines};
use crate::protocol::message::Message;
use crate::protocol::outline::Outline;
use crate::protocol::{headers, sse};
use crate::seal::Sealer;

pub fn fuzz(input: &[u8]) {
    envelope(input);
    header(input);
    framing(input);
    if let Ok(text) = str::from_utf8(input) {
        origin(text);
        token(text);
        members_name(text);
        vouched(text);
        redaction(text);
    }
}

/// What is passed on is one line, and a full parser reads in it what the adapter decided by.
fn envelope(input: &[u8]) {
    _ = Outline::of(input).answers();
    let Ok(message) = Message::parse(&Bytes::copy_from_slice(input)) else { return };
    let line = message.encode();
    assert!(!line.contains(&b'\n') && !line.contains(&b'\r'));
    assert_eq!(Message::parse(&line.clone().into()).ok().as_ref().map(Message::encode).as_ref(), Some(&line));
    if let (Message::Request(_, it) | Message::Notification(it), Ok(sent)) =
        (&message, serde_json::from_slice::<Value>(input))
    {
        let passed: Value = serde_json::from_slice(&line).expect("valid JSON stays valid");
        assert_eq!(sent["method"], it.method);
        assert_eq!(sent["params"]["name"].as_str(), it.params.read::<String>("name").as_deref());
        for place in ["/id", "/method", "/params/name", "/params/uri", "/params/arguments"] {
            assert_eq!(passed.pointer(place), sent.pointer(place));
        }
    }
}

fn header(input: &[u8]) {
    let Ok(value) = HeaderValue::from_bytes(input) else { return };
    let sent = HeaderMap::from_iter(
        [headers::NAME, http::header::ACCEPT, http::header::CONTENT_TYPE].map(|name| (name, value.clone())),
    );
    _ = (headers::accepts(&sent, headers::JSON), headers::has_content_type(&sent, headers::JSON));
    let decoded = headers::decoded(&sent, &headers::NAME).ok().flatten();
    for text in decoded.as_deref().into_iter().chain(str::from_utf8(input)) {
        let written = HeaderMap::from_iter([(headers::NAME, headers::encode(text))]);
        assert_eq!(headers::decoded(&written, &headers::NAME).ok().flatten().as_deref(), Some(text));
    }
}

/// Events and lines do not depend on how the bytes arrive.
fn framing(input: &[u8]) {
    let read = |step: usize| {
        let (mut reader, mut lines, mut buffer) = (sse::Reader::default(), Lines::default(), BytesMut::new());
        let (mut events, mut whole) = (Vec::new(), Vec::new());
        for chunk in input.chunks(step) {
            events.extend(reader.feed(chunk, usize::MAX).expect("there is no limit"));
            buffer.extend_from_slice(chunk);
            whole.extend(std::iter::from_fn(|| lines.next(&mut buffer, 24)).map(|line| match line {
                Line::Whole(text) => Ok(text),
                Line::TooLong(outline) => Err(outline.length()),
            }));
        }
        (events, reader.last_id, reader.retry, whole)
    };
    assert_eq!(read(1 + input.len() % 7), read(usize::MAX));
}

/// An origin is allowed only if a browser's URL parser would find an allowed host in it.
fn origin(text: &str) {
    let patterns = ["https://a.test", "https://*.b.test", "http://c:*"].map(String::from);
    _ = AllowedOrigins::new(&[text.into()]).allow("https://a.test");
    if let (true, Ok(url)) = (AllowedOrigins::new(&patterns).allow(text), reqwest::Url::parse(text)) {
        let host = url.host_str().unwrap_or_default();
        let is_listed = match url.scheme() {
            "https" => url.port().is_none() && (host == "a.test" || host.ends_with(".b.test")),
            scheme => scheme == "http" && host == "c",
        };
        assert!(is_listed, "{text}");
    }
}

/// Any text can be sealed, and nothing opens but what was sealed.
fn token(text: &str) {
    let (sealer, caller) = (Sealer::new(&[7; 32]).expect("the key has its size"), Caller(text.into()));
    let open = |token: &str| sealer.open::<Task>(token, &caller.0, text, 0).ok().map(|task| task.id);
    let sealed = sealer.seal(&Task { replica: None, id: text.into() }, &caller.0, text, 0);
    assert_eq!(open(&sealed).as_deref(), Some(text));
    assert!(open(text).is_none() && (text.is_empty() || open(&(sealed + text)).is_none()));
}

/// A name at a gateway has one spelling, and any text can be searched for.
fn members_name(text: &str) {
    for kind in [Kind::Name, Kind::Uri, Kind::Task] {
        assert!(
            names::split(kind, text).is_none_or(|(prefix, own)| names::prefixed(kind, prefix, &own) == text)
        );
        assert_eq!(names::split(kind, &names::prefixed(kind, "a", text)), Some(("a", text.into())));
    }
    assert!(rank(text, &[&Terms::of_tool(&json!({"name": text, "description": text}))]).len() <= 1);
}

/// A member hears of the very caller that its gateway admitted.
fn vouched(text: &str) {
    _ = vouch::read(text);
    let who = Identity { subject: text.into(), groups: [text.into()].into(), ..Identity::default() };
    let header = vouch::write(&who, Default::default(), None);
    assert!(header.to_str().ok().and_then(vouch::read).is_some_and(|(heard, _)| heard == who));
}

/// However a message spells a credential, a tap does not show it.
fn redaction(text: &str) {
    const SECRET: &str = "s3cr3t/1";
    if serde_json::from_str::<Value>(text).is_ok() {
        let shown =
            redacted(text.as_bytes(), &[SECRET]).and_then(|it| serde_json::from_str::<Value>(it.get()).ok());
        assert!(shown.is_some_and(|it| !it.to_string().contains(SECRET)));
    }
}
