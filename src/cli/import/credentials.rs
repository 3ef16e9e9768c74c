//! Telling a setting from a credential. A value counts as a credential unless it plainly is none.

/// Any of these in the name of a variable or a flag.
const SECRET_WORDS: [&str; 14] = [
    "key", "token", "secret", "pass", "pwd", "auth", "cred", "bearer", "cookie", "session", "header", "dsn",
    "private", "pin",
];
const SECRET_FLAGS: [&str; 4] = ["-p", "-k", "-H", "--pat"];
/// The last word of a variable that is a setting.
const SETTINGS: [&str; 30] = [
    "URL",
    "URI",
    "HOST",
    "PORT",
    "ENDPOINT",
    "REGION",
    "ZONE",
    "TZ",
    "TIMEZONE",
    "LANG",
    "LOCALE",
    "LEVEL",
    "MODE",
    "ENV",
    "FORMAT",
    "TRANSPORT",
    "TYPE",
    "PATH",
    "DIR",
    "FILE",
    "ROOT",
    "TIMEOUT",
    "LIMIT",
    "SIZE",
    "VERSION",
    "TOOLS",
    "TOOLSETS",
    "DATABASE",
    "NAMESPACE",
    "MODEL",
];

/// Made of ordinary words and small numbers, as a path, a host or a URL with no login and no query is.
pub fn is_plain(text: &str) -> bool {
    let is_word = |word: &str| {
        let humps = word
            .as_bytes()
            .windows(2)
            .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        match word.bytes().filter(u8::is_ascii_digit).count() {
            0 => word.len() <= 20 && humps.count() <= 1,
            digits if digits == word.len() => digits <= 5,
            _ => word.len() <= 4,
        }
    };
    // Such as `k8s` or `readOnly`. A random key with many dashes has more of them than any name.
    let is_odd = |word: &&str| {
        word.chars().any(char::is_alphabetic) && word.chars().any(char::is_numeric)
            || word.chars().any(char::is_lowercase) && word.chars().skip(1).any(char::is_uppercase)
    };
    let words = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()));
    let has_scheme_word = text.contains([' ', ':']) && !text.contains("://") && names_a_secret(text);
    text.chars().all(|c| c.is_alphanumeric() || r"-_.,/:\ ~*".contains(c))
        && words.iter().copied().all(is_word)
        && words.into_iter().filter(is_odd).count() <= 2
        && !has_scheme_word
}

fn names_a_secret(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    SECRET_FLAGS.contains(&name) || SECRET_WORDS.iter().any(|word| lower.contains(word))
}

/// A model's tokens are counted, not kept secret.
fn announces_a_secret(flag: &str, value: &str) -> bool {
    let is_count =
        flag.to_ascii_lowercase().ends_with("tokens") && value.bytes().all(|byte| byte.is_ascii_digit());
    names_a_secret(flag) && !is_count
}

pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let last_word = name.rsplit('_').next().unwrap_or(name).to_ascii_uppercase();
    let is_switch =
        ["true", "false", "0", "1", "yes", "no", "on", "off"].contains(&value.to_ascii_lowercase().as_str());
    !is_switch && (names_a_secret(name) || !SETTINGS.contains(&last_word.as_str()) || !is_plain(value))
}

/// If the argument may hold a credential, the start of it that does not.
pub fn in_argument<'a>(previous: Option<&str>, argument: &'a str) -> Option<&'a str> {
    let follows_secret_flag = previous.is_some_and(|flag| {
        flag.starts_with('-') && !flag.contains('=') && announces_a_secret(flag, argument)
    });
    match argument.split_once('=') {
        _ if follows_secret_flag && !argument.starts_with("--") => Some(""),
        Some((name, value)) if is_plain(name) && !value.is_empty() && !value.starts_with('=') => {
            // A connection string, such as `Server=db;Password=x`, is one value.
            let kept =
                if name.starts_with('-') || !value.contains(';') { &argument[..=name.len()] } else { "" };
            (announces_a_secret(name, value) || !is_plain(value)).then_some(kept)
        }
        _ => (!is_plain(argument)).then_some(""),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn ordinary_arguments_stay() {
        let line = "stdio -t stdio --local-timezone=Europe/Paris --port 8080 --max-tokens 100 --no-auth --readOnly \
            /srv/data C:\\Users\\me https://api.example.com/v1 repos,issues k8s 1.2.3";
        let words = Vec::from_iter(line.split(' '));
        assert!(words.windows(2).all(|pair| in_argument(Some(pair[0]), pair[1]).is_none()));
    }

    #[test]
    fn a_credential_is_found_by_its_name_or_by_its_shape() {
        for (previous, argument, kept) in [
            ("--api-key", "plain", ""),
            ("-p", "plain", ""),
            ("--tokens", "plain", ""),
            ("", "--api-tokens=plain", "--api-tokens="),
            ("", "Server=db;Password=plain", ""),
            ("", "--password=plain", "--password="),
            ("", "--url=https://a.test/?k=v", "--url="),
            ("", "postgres://user:plain@db/x", ""),
            ("", "Authorization: Bearer plain", ""),
            ("", r#"{"a":"plain"}"#, ""),
            ("", "123e4567-e89b-12d3-a456-426614174000", ""),
            ("", "YWJj==", ""),
            ("", "${input:x}", ""),
        ] {
            assert_eq!(in_argument(Some(previous), argument), Some(kept), "{argument}");
        }
        let variables = [
            ("LOGIN", "plain"),
            ("AUTH_URL", "a"),
            ("DB_URL", "a://b:c@d"),
            ("LOG_LEVEL", "debug"),
            ("X", "1"),
        ];
        assert_eq!(
            variables.map(|(name, value)| is_secret_variable(name, value)),
            [true, true, true, false, false]
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_generated_key_is_never_kept(start in "(|--x=|/|sk-|https://a.test/)", key in "[A-Za-z0-9]{21,40}|[0-9a-f]{32}|([A-Za-z0-9]{8}[_-]){5}") {
            let text = format!("{start}{key}");
            prop_assert!(in_argument(None, &text).is_some_and(|kept| kept.len() <= start.len()));
            prop_assert!(is_secret_variable("URL", &text));
        }
    }
}
