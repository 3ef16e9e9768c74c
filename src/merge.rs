//! Laying one JSON value over another.

use serde_json::Value;

/// Objects merge member by member, null changes nothing, and any other value replaces what was there.
pub fn merged(mut base: Value, overrides: Value) -> Value {
    match (&mut base, overrides) {
        (_, Value::Null) => {}
        (Value::Object(members), Value::Object(overrides)) => {
            for (name, value) in overrides {
                let member = members.entry(name).or_insert(Value::Null);
                *member = merged(member.take(), value);
            }
        }
        (_, value) => return value,
    }
    base
}

/// The JSON merge patch that turns `from` into `to`.
pub fn patch(from: &Value, to: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, to) else { return to.clone() };
    let removed = old.keys().map(|name| (name.clone(), Value::Null));
    removed.chain(new.iter().map(|(name, value)| (name.clone(), patch(&from[name], value)))).collect()
}

/// Leaves out the members that are null or an empty list, at any depth.
pub fn tidy(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| {
                !member.is_null() && member.as_array().is_none_or(|items| !items.is_empty())
            });
            members.values_mut().for_each(tidy);
        }
        Value::Array(items) => items.iter_mut().for_each(tidy),
        _ => {}
    }
}
