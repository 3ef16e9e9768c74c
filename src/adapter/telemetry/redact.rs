//! Taking credentials out of a message.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::json;
use serde_json::value::RawValue;

const MARK: &str = "[credential]";

/// A string or a number, in valid JSON. A tree of values could take a hundred times the text.
static SCALAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|-?[0-9][-+.0-9eE]*"#).expect("it is a valid pattern")
});

/// The same JSON, with a mark wherever a string, a key or a number has a secret. That may be escaped once more, as in
/// JSON within a tool's text. None if a string cannot be read.
pub fn redacted(text: &[u8], secrets: &[&str]) -> Option<Box<RawValue>> {
    let escaped =
        Vec::from_iter(secrets.iter().filter(|it| it.contains(['"', '\\'])).map(|it| json!(it).to_string()));
    let mut forms =
        Vec::from_iter(secrets.iter().copied().chain(escaped.iter().map(|it| &it[1..it.len() - 1])));
    // The longest first, or one that is a part of another would leave the rest of that.
    forms.sort_unstable_by_key(|it| (std::cmp::Reverse(it.len()), *it));
    forms.dedup();

    let (mut shown, mut copied) = (Vec::with_capacity(text.len()), 0);
    for found in SCALAR.find_iter(text) {
        let value: String = match found.as_bytes() {
            quoted @ [b'"', ..] => serde_json::from_slice(quoted).ok()?,
            number => str::from_utf8(number).ok()?.into(),
        };
        if forms.iter().any(|it| value.contains(it)) {
            shown.extend(&text[copied..found.start()]);
            serde_json::to_writer(&mut shown, &forms.iter().fold(value, |value, it| value.replace(it, MARK)))
                .ok()?;
            copied = found.end();
        }
    }
    shown.extend(&text[copied..]);
    RawValue::from_string(String::from_utf8(shown).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn an_escape_or_a_repeated_key_hides_nothing_and_the_rest_keeps_its_text() {
        let text = br#"{"z":1.10,"a":"s3cret","a":"x \u00733cret \"y","s3cret":[12345]}"#;
        let shown = redacted(text, &["s3cret", "12345"]).unwrap();
        assert_eq!(
            shown.get(),
            r#"{"z":1.10,"a":"[credential]","a":"x [credential] \"y","[credential]":["[credential]"]}"#
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_secret_is_gone_from_text_and_from_json_within_text(secret in r#"X[A-Z"\\é]{2,9}"#, around in "[a-z ]{0,5}") {
            let text = format!("{around}{secret}{around}");
            let message = json!({"text": text, "nested": json!({"key": text}).to_string()}).to_string();
            let shown = redacted(message.as_bytes(), &[&secret[..1], &secret]).unwrap();
            prop_assert!(!shown.get().contains(|c: char| c.is_ascii_uppercase() || c == 'é'), "{}", shown);
        }
    }
}
