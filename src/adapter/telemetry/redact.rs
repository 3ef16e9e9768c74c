//! Taking credentials out of a message.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

const MARK: &str = "[credential]";

/// The same JSON, with a mark wherever a string, a key or a number has a secret. That may be escaped once more, as in
/// JSON within a tool's text. None if it cannot be parsed.
pub fn redacted(text: &[u8], secrets: &[&str]) -> Option<Box<RawValue>> {
    let escaped =
        Vec::from_iter(secrets.iter().filter(|it| it.contains(['"', '\\'])).map(|it| json!(it).to_string()));
    let mut forms =
        Vec::from_iter(secrets.iter().copied().chain(escaped.iter().map(|it| &it[1..it.len() - 1])));
    // The longest first, or one that is a part of another would leave the rest of that.
    forms.sort_unstable_by_key(|it| (std::cmp::Reverse(it.len()), *it));
    forms.dedup();
    // Written again, so that no copy of a repeated key escapes the search.
    to_raw_value(&redact(serde_json::from_slice(text).ok()?, &forms)).ok()
}

fn redact(value: Value, secrets: &[&str]) -> Value {
    let blot = |text: String| {
        secrets.iter().fold(text, |text, it| if text.contains(it) { text.replace(it, MARK) } else { text })
    };
    match value {
        Value::String(text) => blot(text).into(),
        Value::Number(number) if secrets.contains(&&*number.to_string()) => MARK.into(),
        Value::Array(items) => items.into_iter().map(|it| redact(it, secrets)).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, it)| (blot(key), redact(it, secrets))).collect()
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn an_escape_or_a_repeated_key_hides_nothing() {
        let text = br#"{"a":"s3cret","a":"x \u00733cret y","s3cret":[12345]}"#;
        let shown = redacted(text, &["s3cret", "12345"]).unwrap();
        assert_eq!(shown.get(), r#"{"[credential]":["[credential]"],"a":"x [credential] y"}"#);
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
