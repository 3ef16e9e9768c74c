//! The HTTP headers that mirror a modern request's body.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::error::{HEADER_MISMATCH, RpcError};
use super::message::Invocation;
use super::names::method;

pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");
pub const PARAM_PREFIX: &str = "mcp-param-";

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";

const SENTINEL_START: &str = "=?base64?";
const SENTINEL_END: &str = "?=";

/// Whether a client's header is about the request itself, and so goes wherever that does.
pub fn describes_request(name: &HeaderName) -> bool {
    name.as_str().starts_with(PARAM_PREFIX)
        || matches!(name.as_str(), "traceparent" | "tracestate" | "baggage")
}

/// The one value of a header, trimmed. Copies that agree have only one reading, so they count as one.
pub fn single<'h>(headers: &'h HeaderMap, name: &HeaderName) -> Result<Option<&'h str>, RpcError> {
    let repeated = || mismatch(format!("Send the {name} header once"));
    let Some(value) = agreed(headers, name).ok_or_else(repeated)? else { return Ok(None) };
    let text = value
        .to_str()
        .map_err(|_| mismatch(format!("The {name} header is not ASCII: send it as =?base64?...?=")))?;
    // A client that sets one of these twice sends both copies in one line. Any other may have a comma of its own.
    if text.contains(',') && [VERSION, SESSION, METHOD].contains(name) {
        let mut copies = text.split(',').map(str::trim_ascii);
        return copies
            .next()
            .filter(|first| copies.all(|copy| copy == *first))
            .map(Some)
            .ok_or_else(repeated);
    }
    Ok(Some(text.trim_ascii()))
}

/// A header's value if it has one, or nothing if its copies differ.
pub fn agreed<'h>(headers: &'h HeaderMap, name: &HeaderName) -> Option<Option<&'h HeaderValue>> {
    let mut values = headers.get_all(name).iter();
    let first = values.next();
    values.all(|copy| Some(copy) == first).then_some(first)
}

/// The one value of a header that may be in the Base64 sentinel form.
pub fn decoded(headers: &HeaderMap, name: &HeaderName) -> Result<Option<String>, RpcError> {
    let Some(text) = single(headers, name)? else { return Ok(None) };
    let Some(encoded) = inside_sentinel(text) else { return Ok(Some(text.to_owned())) };
    let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(Some).ok_or_else(|| mismatch(format!("The {name} header is not padded Base64 of UTF-8")))
}

/// Any text as a header's value.
pub fn encode(text: &str) -> HeaderValue {
    let plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim_ascii() == text
        && inside_sentinel(text).is_none();
    let value = if plain {
        HeaderValue::from_str(text)
    } else {
        format!("{SENTINEL_START}{}{SENTINEL_END}", BASE64_STANDARD.encode(text)).try_into()
    };
    value.expect("the text is printable ASCII")
}

fn inside_sentinel(text: &str) -> Option<&str> {
    text.strip_prefix(SENTINEL_START)?.strip_suffix(SENTINEL_END)
}

/// Checks that a header which is not encoded says `expected`.
pub fn require(headers: &HeaderMap, name: &HeaderName, expected: &str) -> Result<(), RpcError> {
    compare(name, single(headers, name)?, Some(expected))
}

/// Checks `Mcp-Method` and `Mcp-Name` against the body.
pub fn check_mirrors(headers: &HeaderMap, request: &Invocation) -> Result<(), RpcError> {
    require(headers, &METHOD, &request.method)?;
    check_name(headers, request)
}

/// Checks `Mcp-Method` where it need not be sent.
pub fn check_optional_method(headers: &HeaderMap, message: &Invocation) -> Result<(), RpcError> {
    if headers.contains_key(METHOD) { require(headers, &METHOD, &message.method) } else { Ok(()) }
}

pub fn check_name(headers: &HeaderMap, request: &Invocation) -> Result<(), RpcError> {
    match method::name_parameter(&request.method) {
        Some(_) => compare(&NAME, decoded(headers, &NAME)?.as_deref(), request.name().as_deref()),
        None => Ok(()),
    }
}

/// Writes `Mcp-Method` and `Mcp-Name` from the body.
pub fn mirror(request: &Invocation, headers: &mut HeaderMap) {
    headers.insert(METHOD, encode(&request.method));
    if let Some(name) = request.name() {
        headers.insert(NAME, encode(&name));
    }
}

/// The message quotes neither value: an argument may be a secret.
pub(super) fn compare(name: &HeaderName, header: Option<&str>, body: Option<&str>) -> Result<(), RpcError> {
    match (header, body) {
        _ if header == body => Ok(()),
        (None, _) => {
            Err(mismatch(format!("The {name} header is missing: send it with the value in the body")))
        }
        (_, None) => {
            Err(mismatch(format!("The {name} header has no value in the body to match: leave it out")))
        }
        _ => Err(mismatch(format!("The {name} header disagrees with the body: send the same value in both"))),
    }
}

pub(super) fn mismatch(message: String) -> RpcError {
    RpcError::new(HEADER_MISMATCH, message)
}

/// Whether `Content-Type` is `wanted`, whatever its parameters.
pub fn has_content_type(headers: &HeaderMap, wanted: &str) -> bool {
    let value = headers.get(http::header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    value.is_some_and(|value| essence(value).eq_ignore_ascii_case(wanted))
}

/// Whether `Accept` admits `wanted`. With no such header, anything is welcome.
pub fn accepts(headers: &HeaderMap, wanted: &str) -> bool {
    let values = headers.get_all(http::header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    let mut ranges = values.flat_map(|value| value.split(',')).map(essence).peekable();
    ranges.peek().is_none()
        || ranges.any(|range| {
            range == "*/*"
                || range.eq_ignore_ascii_case(wanted)
                || range.strip_suffix('*').is_some_and(|family| wanted.starts_with(family))
        })
}

fn essence(media_type: &str) -> &str {
    media_type[..media_type.bytes().position(|byte| byte == b';').unwrap_or(media_type.len())].trim_ascii()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{headers, object, seeded};

    #[test]
    fn the_name_header_follows_the_sentinel_rules() {
        for (name, header, accepted) in [
            ("café", "=?base64?Y2Fmw6k=?=", true),
            ("café", "=?base64?Y2Fmw6k?=", false),
            ("café", "café", false),
            ("a", "  a ", true),
            ("a", "A", false),
            ("=?base64?YQ==", "=?base64?YQ==", true),
            ("a", "=?BASE64?YQ==?=", false),
        ] {
            let request = Invocation::new("tools/call", object(&format!(r#"{{"name":"{name}"}}"#)));
            let sent = headers(&[("mcp-method", "tools/call"), ("mcp-name", header)]);
            assert_eq!(check_mirrors(&sent, &request).is_ok(), accepted, "{header}");
        }
    }

    #[test]
    fn a_repeated_header_counts_only_if_the_copies_agree() {
        for (copies, accepted) in [
            (&["a", "a"][..], true),
            (&["a, a"], true),
            (&["a", "b"], false),
            (&["a,b"], false),
            (&["a,"], false),
        ] {
            let sent = headers(&Vec::from_iter(copies.iter().map(|copy| ("mcp-method", *copy))));
            assert_eq!(require(&sent, &METHOD, "a").is_ok(), accepted, "{copies:?}");
        }
        assert_eq!(single(&headers(&[("mcp-name", "a, a")]), &NAME).unwrap(), Some("a, a"));
    }

    #[test]
    fn accept_understands_lists_wildcards_and_parameters() {
        for (accept, expected) in [
            ("application/json, text/event-stream;q=0.5", true),
            ("text/*", true),
            ("*/*", true),
            ("application/json", false),
        ] {
            assert_eq!(accepts(&headers(&[("accept", accept)]), EVENT_STREAM), expected, "{accept}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_survives_a_header(text in "(=\\?base64\\?)?(?s:.){0,12}(\\?=)?") {
            let sent = HeaderMap::from_iter([(NAME, encode(&text))]);
            prop_assert_eq!(decoded(&sent, &NAME).unwrap(), Some(text));
        }
    }
}
