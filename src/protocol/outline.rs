//! The top level of a JSON text, found in one pass and in constant memory.

use super::message::{Id, Message};

/// Room for an envelope's own members. Anything longer is not worth reading.
const MAX_OUTLINE: usize = 1024;

/// Follows the nesting of a text that is too large, or too broken, to parse.
#[derive(Debug, Default)]
pub struct Outline {
    top_level: Vec<u8>,
    length: usize,
    depth: usize,
    deepest: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    pub fn of(text: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.feed(text);
        outline
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn feed(&mut self, text: &[u8]) {
        self.length += text.len();
        for &byte in text {
            let before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            self.deepest = self.deepest.max(self.depth);
            if before.min(self.depth) <= 1 && self.top_level.len() < MAX_OUTLINE {
                self.top_level.push(byte);
            }
        }
    }

    /// The request that the text answers, so that its caller need not wait for a timeout.
    pub fn answers(self) -> Option<Id> {
        Message::id_of_response(&self.top_level.into())
    }
}

/// Whether arrays and objects nest more than `limit` deep.
pub fn deeper_than(limit: usize, text: &[u8]) -> bool {
    memchr::memchr2_iter(b'{', b'[', text).nth(limit).is_some() && Outline::of(text).deepest > limit
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::testing::{any_json, seeded};

    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn depth_agrees_with_a_full_parse(value in any_json(), limit in 0..5usize) {
            prop_assert_eq!(deeper_than(limit, value.to_string().as_bytes()), depth(&value) > limit);
        }

        #[test]
        fn the_id_is_found_after_any_result(value in any_json(), id: u32) {
            let text = format!(r#"{{"result":{{"id":0,"v":{value}}},"jsonrpc":"2.0","id":{id}}}"#);
            prop_assert_eq!(Outline::of(text.as_bytes()).answers(), Some(Id::from(u64::from(id))));
        }
    }

    #[test]
    fn a_request_answers_nothing() {
        assert_eq!(Outline::of(br#"{"jsonrpc":"2.0","id":1,"method":"ping","params":{}}"#).answers(), None);
    }
}
