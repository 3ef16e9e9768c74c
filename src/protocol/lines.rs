//! The framing of stdio: one message on each line.

use bytes::{Bytes, BytesMut};

use super::outline::Outline;

/// One line, without its line feed.
#[derive(Debug)]
pub enum Line {
    Whole(Bytes),
    /// Longer than the limit. Only its outline was kept.
    TooLong(Outline),
}

/// Splits a byte stream into lines, holding no more than the limit of any one.
#[derive(Default)]
pub struct Lines {
    /// How much of the buffer is known to hold no line feed.
    searched: usize,
    skipping: Option<Outline>,
}

impl Lines {
    /// Takes the next complete line from `buffer`.
    pub fn next(&mut self, buffer: &mut BytesMut, limit: usize) -> Option<Line> {
        let end = memchr::memchr(b'\n', &buffer[self.searched..]).map(|at| self.searched + at);
        let length = end.unwrap_or(buffer.len());
        self.searched = 0;
        if length > limit || self.skipping.is_some() {
            let part = buffer.split_to(end.map_or(length, |end| end + 1));
            self.skipping.get_or_insert_default().feed(&part);
            return end.and_then(|_| self.skipping.take()).map(Line::TooLong);
        }
        if end.is_none() {
            self.searched = length;
        }
        end.map(|end| Line::Whole(buffer.split_to(end + 1).freeze().slice(..end)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn lines_do_not_depend_on_how_the_bytes_arrive(sent in prop::collection::vec("[^\n]{0,12}", 0..8), step in 1..9usize) {
            const LIMIT: usize = 20;
            let stream: String = sent.iter().map(|line| format!("{line}\n")).collect();
            let (mut lines, mut buffer, mut seen) = (Lines::default(), BytesMut::new(), Vec::new());
            for chunk in stream.as_bytes().chunks(step) {
                buffer.extend_from_slice(chunk);
                while let Some(line) = lines.next(&mut buffer, LIMIT) {
                    seen.push(match line {
                        Line::Whole(text) => Some(String::from_utf8(text.into()).unwrap()),
                        Line::TooLong(_) => None,
                    });
                }
                prop_assert!(buffer.len() <= LIMIT);
            }
            let expected: Vec<_> = sent.into_iter().map(|line| (line.len() <= LIMIT).then_some(line)).collect();
            prop_assert_eq!(seen, expected);
        }
    }
}
