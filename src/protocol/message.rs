//! JSON-RPC messages: reading an envelope, and writing one on a single line.

use std::borrow::Cow;

use bytes::Bytes;

use super::error::{INVALID_REQUEST, PARSE_ERROR, RpcError};
use super::json::{BYTE_ORDER_MARK, Json, MAX_MEMBERS, Object, items, write_string};
use super::names::{List, meta, method};

/// The longest id, as JSON text.
const MAX_ID: usize = 1024;

const ENVELOPE_KEYS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
const PARAMS_KEYS: [&str; 9] =
    ["_meta", "name", "uri", "ref", "taskId", "arguments", "requestState", "requestId", "notifications"];
const META_KEYS: [&str; 4] = [meta::VERSION, meta::CAPABILITIES, meta::PROGRESS_TOKEN, meta::CALLER];

/// A request's id: a string or an integer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(Json);

impl Id {
    pub fn parse(id: &Json) -> Option<Self> {
        let text = id.as_bytes();
        if text.len() > MAX_ID {
            None
        } else if text
            .strip_suffix(b".0")
            .unwrap_or(text)
            .iter()
            .all(|byte| byte.is_ascii_digit() || *byte == b'-')
        {
            Some(Self(id.detached()))
        } else {
            id.text().map(|text| Self::from(&*text))
        }
    }

    pub fn text(&self) -> Option<String> {
        self.0.read()
    }

    /// Some servers give a number back as `"7"` or `7.0`, and the official clients take it.
    pub fn number(&self) -> Option<u64> {
        str::from_utf8(self.0.as_bytes()).ok()?.trim_matches('"').trim_end_matches(".0").parse().ok()
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Self {
        Self(number.into())
    }
}

impl From<&str> for Id {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<Id> for Json {
    fn from(id: Id) -> Self {
        id.0
    }
}

/// A method with its parameters: a notification, or a request without its id.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub method: String,
    /// Every member of `params` but `_meta`.
    pub params: Object,
    pub meta: Object,
}

impl Invocation {
    pub fn new(method: &str, params: Object) -> Self {
        Self { method: method.to_owned(), params, meta: Object::default() }
    }

    pub fn list_changed(list: List) -> Self {
        Self::new(list.changed(), Object::default())
    }

    /// The tool, prompt, resource or task that a request is about.
    pub fn name(&self) -> Option<Cow<'_, str>> {
        self.params.text(method::name_parameter(&self.method)?)
    }

    /// Those that a modern client declares with it.
    pub fn capabilities(&self) -> Object {
        self.meta.object(meta::CAPABILITIES).unwrap_or_default()
    }

    /// About the length of the message's text.
    pub fn size(&self) -> usize {
        self.method.len() + self.params.size() + self.meta.size() + 96
    }

    /// The text of a request with this id, or of a notification.
    pub fn encode(&self, id: Option<&Id>) -> Vec<u8> {
        let mut out = envelope(id, self.size());
        out.extend_from_slice(b"\"method\":");
        write_string(&self.method, &mut out);
        let meta = Some(&self.meta).filter(|meta| !meta.is_empty());
        if meta.is_some() || !self.params.is_empty() {
            out.extend_from_slice(b",\"params\":");
            self.params.write(meta, &mut out);
        }
        one_line(out)
    }

    /// The `method` and `params` members alone, as in `inputRequests`.
    pub fn to_object(&self) -> Object {
        let params =
            self.params.clone().with_some("_meta", Some(self.meta.clone()).filter(|meta| !meta.is_empty()));
        Object::default().with("method", self.method.as_str()).with("params", params)
    }

    /// Reads the `method` and `params` members of `envelope`.
    pub fn parse(envelope: &Object) -> Result<Self, String> {
        let method = envelope.text("method").ok_or("`method` must be a string")?.into_owned();
        let mut params = open(envelope.get("params"), "params", &PARAMS_KEYS)?;
        let meta = open(params.remove("_meta").as_ref(), "_meta", &META_KEYS)?;
        Ok(Self { method, params, meta })
    }
}

/// What a response says.
pub type Answer = Result<Object, RpcError>;

/// The text of a response.
pub fn encode_response(id: Option<&Id>, answer: &Answer) -> Vec<u8> {
    let (member, object) = match answer {
        Ok(result) => ("\"result\":", result),
        Err(error) => ("\"error\":", &error.to_object()),
    };
    let mut out = envelope(id, object.size() + 96);
    out.extend_from_slice(member.as_bytes());
    object.write(None, &mut out);
    one_line(out)
}

/// One JSON-RPC message.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Request(Id, Invocation),
    Notification(Invocation),
    /// Has no id when the request's was unreadable.
    Response(Option<Id>, Answer),
}

/// Why a text is not a message, with its id if that much could be read.
#[derive(Debug)]
pub struct Malformed {
    pub id: Option<Id>,
    pub error: RpcError,
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Request(id, request) => request.encode(Some(id)),
            Self::Notification(notification) => notification.encode(None),
            Self::Response(id, answer) => encode_response(id.as_ref(), answer),
        }
    }

    pub fn parse(text: &Bytes) -> Result<Self, Malformed> {
        let envelope =
            Object::parse(text).map_err(|cause| Malformed { id: None, error: unreadable(text, &cause) })?;
        let id = envelope.get("id").and_then(Id::parse);
        Self::from_envelope(&envelope, id.clone()).map_err(|cause| Malformed {
            id,
            error: RpcError::new(INVALID_REQUEST, format!("Invalid message: {cause}")),
        })
    }

    /// What the official clients read in a server's text that [`Self::parse`] refuses: one with a byte order
    /// mark or with bytes that are not UTF-8, or a batch.
    pub fn salvage(text: &[u8]) -> Vec<Self> {
        let text = String::from_utf8_lossy(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text));
        let text = Bytes::from(text.into_owned());
        let all = items(&text, MAX_MEMBERS).unwrap_or_else(|| vec![text]);
        all.iter().filter_map(|item| Self::parse(item).ok()).collect()
    }

    /// The id under which the message is to be answered.
    pub fn request_id(&self) -> Option<&Id> {
        match self {
            Self::Request(id, _) => Some(id),
            _ => None,
        }
    }

    /// The id of a response, however broken its result or error.
    pub(super) fn id_of_response(text: &Bytes) -> Option<Id> {
        let envelope = Object::parse(text).ok()?;
        (envelope.has("jsonrpc") && !envelope.has("method")).then(|| Id::parse(envelope.get("id")?))?
    }

    fn from_envelope(envelope: &Object, id: Option<Id>) -> Result<Self, String> {
        unambiguous(envelope, &ENVELOPE_KEYS)?;
        if envelope.text("jsonrpc").as_deref() != Some("2.0") {
            return Err("`jsonrpc` must be \"2.0\"".into());
        }
        if envelope.has("method") {
            let invocation = Invocation::parse(envelope)?;
            return match (id, envelope.get("id")) {
                (Some(id), _) => Ok(Self::Request(id, invocation)),
                (None, None) => Ok(Self::Notification(invocation)),
                (None, Some(_)) => {
                    Err(format!("`id` must be an integer or a string of at most {MAX_ID} bytes"))
                }
            };
        }
        match (envelope.get("error").filter(|error| !error.is_null()), envelope.get("result")) {
            (Some(error), _) => {
                let error =
                    RpcError::parse(error).ok_or("`error` must be an object with an integer `code`")?;
                Ok(Self::Response(id, Err(error)))
            }
            (None, Some(result)) => Ok(Self::Response(id, Ok(open(Some(result), "result", &[])?))),
            (None, None) => Err("it needs a `method`, a `result` or an `error`".into()),
        }
    }
}

fn unreadable(text: &[u8], cause: &serde_json::Error) -> RpcError {
    match serde_json::from_slice::<&serde_json::value::RawValue>(text) {
        Err(cause) => RpcError::new(PARSE_ERROR, format!("The body is not one JSON value: {cause}")),
        Ok(value) if value.get().starts_with('{') => {
            RpcError::new(INVALID_REQUEST, format!("Invalid message: {cause}"))
        }
        Ok(_) => RpcError::new(INVALID_REQUEST, "Invalid message: send one JSON-RPC object in each request"),
    }
}

fn open(member: Option<&Json>, name: &str, decisive: &[&str]) -> Result<Object, String> {
    let Some(member) = member.filter(|member| !member.is_null()) else { return Ok(Object::default()) };
    let object = member
        .object()
        .ok_or_else(|| format!("`{name}` must be an object of at most {MAX_MEMBERS} members"))?;
    unambiguous(&object, decisive).map(|()| object)
}

fn unambiguous(object: &Object, keys: &[&str]) -> Result<(), String> {
    object
        .ambiguous(keys)
        .map_or(Ok(()), |key| Err(format!("write `{key}` once, in exactly that letter case")))
}

fn envelope(id: Option<&Id>, capacity: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(capacity);
    out.extend_from_slice(b"{\"jsonrpc\":\"2.0\",");
    if let Some(id) = id {
        out.extend_from_slice(b"\"id\":");
        out.extend_from_slice(id.0.as_bytes());
        out.push(b',');
    }
    out
}

/// Closes the envelope. In valid JSON a raw line break can only be white space, and on stdio or in
/// an event it would end the message.
fn one_line(mut out: Vec<u8>) -> Vec<u8> {
    let mut rest = &mut out[..];
    while let Some(at) = memchr::memchr2(b'\n', b'\r', rest) {
        rest[at] = b' ';
        rest = &mut rest[at..];
    }
    out.push(b'}');
    out
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{any_json, seeded};

    fn parse(text: &str) -> Result<Message, Malformed> {
        Message::parse(&Bytes::from(text.to_owned()))
    }

    #[test]
    fn malformed_messages_get_the_code_for_their_fault() {
        for (text, code) in [
            ("", PARSE_ERROR),
            ("[1,", PARSE_ERROR),
            ("{\"jsonrpc\":\"2.0\",\"method\":\"a\"}\n{\"jsonrpc\":\"2.0\",\"method\":\"b\"}", PARSE_ERROR),
            ("[]", INVALID_REQUEST),
            ("7", INVALID_REQUEST),
            (r#"{"id":1,"method":"a"}"#, INVALID_REQUEST),
            (r#"{"jsonrpc":"2.0","id":null,"method":"a"}"#, INVALID_REQUEST),
            (r#"{"jsonrpc":"2.0","id":1.5,"method":"a"}"#, INVALID_REQUEST),
            (r#"{"jsonrpc":"2.0","id":1,"method":"a","params":[]}"#, INVALID_REQUEST),
            (r#"{"jsonrpc":"2.0","id":1,"method":"a","Method":"b"}"#, INVALID_REQUEST),
            (r#"{"jsonrpc":"2.0","id":1,"method":"a","params":{"name":"x","name":"y"}}"#, INVALID_REQUEST),
        ] {
            assert_eq!(parse(text).unwrap_err().error.code, code, "{text}");
        }
    }

    #[test]
    fn an_id_beyond_64_bits_is_echoed_exactly() {
        let Ok(Message::Request(id, _)) =
            parse(r#"{"jsonrpc":"2.0","id":99999999999999999999999,"method":"a"}"#)
        else {
            panic!("not a request")
        };
        let response = encode_response(Some(&id), &Ok(Object::default()));
        assert_eq!(response, br#"{"jsonrpc":"2.0","id":99999999999999999999999,"result":{}}"#);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_pretty_printed_request_becomes_the_same_request_on_one_line(value in any_json(), id: String, method: String) {
            let sent = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": {"x": value, "_meta": {"y": value}}});
            let pretty = serde_json::to_string_pretty(&sent).unwrap().replace('\n', "\r\n");
            let Ok(Message::Request(id, invocation)) = parse(&pretty) else { panic!("not a request") };
            let line = invocation.encode(Some(&id));
            prop_assert!(!line.contains(&b'\n') && !line.contains(&b'\r'));
            prop_assert_eq!(serde_json::from_slice::<Value>(&line).unwrap(), sent);
        }

        #[test]
        fn only_valid_json_is_ever_accepted(at in 0..60usize, byte: u8) {
            let mut text = br#"{"jsonrpc":"2.0","id":1,"method":"a","params":{"x":["y",{}]}}"#.to_vec();
            text[at] = byte;
            let valid = serde_json::from_slice::<Value>(&text).is_ok();
            prop_assert!(valid || Message::parse(&text.into()).is_err());
        }
    }
}
