//! Names with wildcards, and names that were mistyped.

/// How alike a name must be to be suggested, from 0 to 1.
const LIKENESS: f64 = 0.8;

/// Whether `text` is `pattern` with any text in place of each `*`.
pub fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)))
        .is_some()
}

/// The one that has `name` after a prefix, or else the likest.
pub fn nearest<'n>(name: &str, known: &[&'n str]) -> Option<&'n str> {
    let prefixed = known.iter().find(|it| it.split_once('_').is_some_and(|(_, rest)| rest == name));
    let rated = known.iter().map(|it| shortened(it)).map(|it| (strsim::jaro(shortened(name), it), it));
    let likest = || rated.filter(|(likeness, _)| *likeness > LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0));
    prefixed.map(|it| shortened(it)).or_else(|| Some(likest()?.1))
}

pub fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(128)]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn by_definition(pattern: &[u8], text: &[u8]) -> bool {
        match pattern {
            [] => text.is_empty(),
            [b'*', rest @ ..] => (0..=text.len()).any(|skipped| by_definition(rest, &text[skipped..])),
            [first, rest @ ..] => text.first() == Some(first) && by_definition(rest, &text[1..]),
        }
    }

    #[test]
    fn a_forgotten_prefix_is_likelier_than_a_slip() {
        let known = ["time_convert_time", "time_get_current_time"];
        let guesses = ["get_current_time", "time_convert_tmie", "echo"].map(|it| nearest(it, &known));
        assert_eq!(guesses, [Some(known[1]), Some(known[0]), None]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_star_stands_for_any_text(pattern in "[ab*]{0,5}", text in "[ab]{0,6}") {
            prop_assert_eq!(matches_pattern(&pattern, &text), by_definition(pattern.as_bytes(), text.as_bytes()));
        }
    }
}
