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

pub fn nearest<'n>(name: &str, known: &[&'n str]) -> Option<&'n str> {
    let rated = known.iter().map(|it| shortened(it)).map(|it| (strsim::jaro(shortened(name), it), it));
    rated.filter(|(likeness, _)| *likeness > LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| it)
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

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_star_stands_for_any_text(pattern in "[ab*]{0,5}", text in "[ab]{0,6}") {
            prop_assert_eq!(matches_pattern(&pattern, &text), by_definition(pattern.as_bytes(), text.as_bytes()));
        }
    }
}
