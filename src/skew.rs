//! Reading and rewriting JSON that a later release may have written.

use serde::de::DeserializeOwned;
use serde_ignored::Path;
use serde_json::{Map, Value, json};

/// The value, and the path of each field that `T` does not have, such as `access.0.when`.
pub fn read<T: DeserializeOwned>(value: &Value) -> serde_json::Result<(T, Vec<String>)> {
    let mut unknown = Vec::new();
    Ok((serde_ignored::deserialize(value, |path| unknown.push(dotted(&path)))?, unknown))
}

fn dotted(path: &Path) -> String {
    path.to_string().replace("?.", "")
}

/// Whether `path` lies inside this top-level member.
pub fn is_inside(path: &str, member: &str) -> bool {
    path.strip_prefix(member).is_some_and(|rest| rest.starts_with('.'))
}

/// Without the members that would make reading a `T` fail. Each field of `T` must have a default.
pub fn readable_members<T: DeserializeOwned>(members: &Map<String, Value>) -> Map<String, Value> {
    let mut members = members.clone();
    if T::deserialize(&members).is_err() {
        members.retain(|name, value| T::deserialize(json!({name: value})).is_ok());
    }
    members
}

/// `wanted`, with the members of `stored` that this release does not know. `known` is `stored` as this
/// release reads it and writes it back. In a list, they stay with an item only while it is unchanged.
pub fn keeping_unknown(stored: &Value, known: &Value, wanted: &Value) -> Value {
    match (stored, known, wanted) {
        (Value::Object(all), Value::Object(read), Value::Object(members)) => {
            let unknown = all.iter().filter(|(name, _)| !read.contains_key(*name));
            let rewritten = members
                .iter()
                .map(|(name, it)| (name.clone(), keeping_unknown(&stored[name], &known[name], it)));
            unknown.map(|(name, value)| (name.clone(), value.clone())).chain(rewritten).collect()
        }
        (Value::Array(all), Value::Array(read), Value::Array(items)) => {
            let mut unused = Vec::from_iter(read.iter().zip(all));
            let mut as_stored = |item| Some(unused.remove(unused.iter().position(|(it, _)| *it == item)?).1);
            items.iter().map(|item| as_stored(item).unwrap_or(item).clone()).collect()
        }
        _ => wanted.clone(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{any_json, seeded};

    #[test]
    fn what_is_unknown_stays_with_the_object_or_the_unchanged_item_that_has_it() {
        let stored = json!({"a": 1, "gone": 1, "x": 1, "o": {"b": 1, "y": 1}, "l": [{"c": 1, "z": 1}, {"c": 2, "z": 2}]});
        let known = json!({"a": 1, "gone": 1, "o": {"b": 1}, "l": [{"c": 1}, {"c": 2}]});
        let wanted = json!({"a": 2, "o": {"b": 2}, "l": [{"c": 2}, {"c": 3}]});
        assert_eq!(
            keeping_unknown(&stored, &known, &wanted),
            json!({"a": 2, "x": 1, "o": {"b": 2, "y": 1}, "l": [{"c": 2, "z": 2}, {"c": 3}]})
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn with_nothing_unknown_the_wanted_value_is_written_as_it_is(stored in any_json(), wanted in any_json()) {
            prop_assert_eq!(keeping_unknown(&stored, &stored, &wanted), wanted);
        }
    }
}
