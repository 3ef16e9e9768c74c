//! JSON that is opened one level at a time and otherwise kept as the bytes that arrived.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use serde::de::{self, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The most members in an object that the adapter opens: an envelope, `params`, `_meta` or a result.
pub const MAX_MEMBERS: usize = 4096;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The longest array or object that is parsed in full, which can take a hundred times its text.
const LARGEST_TREE: usize = 1 << 20;
const USUAL_MEMBERS: usize = 6;

/// The text of one valid JSON value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(Bytes);

impl Json {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Its type, as JSON Schema names it.
    pub fn kind(&self) -> &'static str {
        match self.0.first() {
            Some(b'{') => "object",
            Some(b'[') => "array",
            Some(b'"') => "string",
            Some(b't' | b'f') => "boolean",
            Some(b'n') => "null",
            _ => "number",
        }
    }

    pub fn is_null(&self) -> bool {
        self.as_bytes() == b"null"
    }

    /// The value as a `T`, if it is one and is not too large to build.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        (self.0.len() <= LARGEST_TREE || self.0.starts_with(b"\""))
            .then(|| serde_json::from_slice(&self.0).ok())?
    }

    /// The value, if it is a string. It is copied only if it has an escape.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let inside = self.0.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
        if inside.contains(&b'\\') { self.read() } else { str::from_utf8(inside).ok().map(Cow::Borrowed) }
    }

    /// The value's members, if it is an object.
    pub fn object(&self) -> Option<Object> {
        Object::parse(&self.0).ok()
    }

    /// The value's items, if it is an array.
    pub fn items(&self) -> Option<Vec<Self>> {
        items(&self.0, usize::MAX).map(|items| items.into_iter().map(Self).collect())
    }

    /// A copy that does not keep the whole message in memory.
    pub fn detached(&self) -> Self {
        Self(Bytes::copy_from_slice(&self.0))
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self(value.to_string().into())
    }
}

impl From<&RawValue> for Json {
    fn from(value: &RawValue) -> Self {
        Self(Bytes::copy_from_slice(value.get().as_bytes()))
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        let mut written = Vec::with_capacity(text.len() + 2);
        write_string(text, &mut written);
        Self(written.into())
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        Self(number.to_string().into())
    }
}

impl From<Vec<Json>> for Json {
    fn from(items: Vec<Json>) -> Self {
        Self(array(items.iter().map(Self::as_bytes)).into())
    }
}

/// The texts of the first `most` items of an array, if `text` is one.
pub fn items(text: &Bytes, most: usize) -> Option<Vec<Bytes>> {
    // Saves making the error, for the many texts that are objects.
    text.trim_ascii_start().first().filter(|first| **first == b'[')?;
    let mut reader = serde_json::Deserializer::from_slice(text);
    reader.deserialize_seq(Items { text, most }).ok().filter(|_| reader.end().is_ok())
}

/// The text of an array, from the texts of its items.
pub fn array<'t>(items: impl Iterator<Item = &'t [u8]>) -> Vec<u8> {
    let mut parts = Vec::from_iter(items.flat_map(|item| [&b","[..], item]).skip(1));
    parts.insert(0, b"[");
    parts.push(b"]");
    parts.concat()
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        let mut text = Vec::with_capacity(object.size());
        object.write(None, &mut text);
        Self(text.into())
    }
}

/// A JSON object whose values are unparsed. Members keep their order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object(Vec<(Key, Json)>);

/// A member's name. Most are short enough to need no allocation.
type Key = compact_str::CompactString;

impl Object {
    /// Checks all of `text` and splits its top level, without copying the values.
    pub fn parse(text: &Bytes) -> serde_json::Result<Self> {
        let mut reader = serde_json::Deserializer::from_slice(text);
        let object = reader.deserialize_map(Members(text))?;
        reader.end()?;
        Ok(object)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Of two equal keys the last counts, as in most parsers.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Whether the member is there and not null.
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !value.is_null())
    }

    pub fn read<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.get(key)?.read()
    }

    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.text()
    }

    pub fn object(&self, key: &str) -> Option<Self> {
        self.get(key)?.object()
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        self.0.extract_if(.., |(name, _)| name == key).last().map(|(_, value)| value)
    }

    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        self.remove(key);
        self.0.push((key.into(), value.into()));
    }

    pub fn set_default(&mut self, key: &str, value: impl Into<Json>) {
        if !self.has(key) {
            self.set(key, value);
        }
    }

    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.set(key, value);
        self
    }

    pub fn without(mut self, keys: &[&str]) -> Self {
        self.0.retain(|(name, _)| !keys.contains(&name.as_str()));
        self
    }

    pub fn with_all(self, other: &Self) -> Self {
        other.members().fold(self, |all, (name, value)| all.with(name, value.clone()))
    }

    pub fn with_some(self, key: &str, value: Option<impl Into<Json>>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// The first of `keys` that is repeated or written in another letter case. Servers disagree on
    /// which copy counts, so a decision made on such a key could be about another request.
    pub fn ambiguous<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        let is_ascii = self.0.iter().all(|(name, _)| name.is_ascii());
        let bit = |name: &str| 1_u64 << (name.len() % 64);
        let lengths = self.0.iter().fold(0, |all, (name, _)| all | bit(name));
        keys.iter().copied().find(|key| {
            let is_plain = is_ascii && key.is_ascii();
            if is_plain && lengths & bit(key) == 0 {
                return false;
            }
            let is_alike = |name: &str| {
                if is_plain { name.eq_ignore_ascii_case(key) } else { folded(name).eq(folded(key)) }
            };
            let mut lookalikes = self.0.iter().filter(|(name, _)| is_alike(name));
            lookalikes.next().is_some_and(|(name, _)| name != key) || lookalikes.next().is_some()
        })
    }

    /// About the length of the object's text.
    pub fn size(&self) -> usize {
        self.0.iter().map(|(name, value)| name.len() + value.0.len() + 4).sum::<usize>() + 2
    }

    /// Appends the object's text, with `meta` as its `_meta` member.
    pub fn write(&self, meta: Option<&Self>, out: &mut Vec<u8>) {
        out.push(b'{');
        for (name, value) in &self.0 {
            write_string(name, out);
            out.push(b':');
            out.extend_from_slice(&value.0);
            out.push(b',');
        }
        if let Some(meta) = meta {
            out.extend_from_slice(b"\"_meta\":");
            meta.write(None, out);
        }
        out.pop_if(|byte| *byte == b',');
        out.push(b'}');
    }
}

pub(super) fn write_string(text: &str, out: &mut Vec<u8>) {
    if text.bytes().fold(false, |any, it| any | (it < b' ') | (it == b'"') | (it == b'\\')) {
        return serde_json::to_writer(out, text).expect("writing to memory cannot fail");
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

/// Whether some parser would take one name of a member for the other.
pub fn is_alike(one: &str, other: &str) -> bool {
    folded(one).eq(folded(other))
}

/// Go's decoder also folds `ſ` to `s` and the Kelvin sign to `k`, hence the round trip.
fn folded(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

struct Members<'de>(&'de Bytes);

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Object;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object, A::Error> {
        let mut members = Vec::with_capacity(USUAL_MEMBERS);
        while let Some((name, value)) = map.next_entry::<Key, &RawValue>()? {
            if members.len() == MAX_MEMBERS {
                return Err(de::Error::custom(format_args!("more than {MAX_MEMBERS} members in one object")));
            }
            members.push((name, Json(self.0.slice_ref(value.get().as_bytes()))));
        }
        Ok(Object(members))
    }
}

struct Items<'de> {
    text: &'de Bytes,
    most: usize,
}

impl<'de> Visitor<'de> for Items<'de> {
    type Value = Vec<Bytes>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Vec<Bytes>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element::<&RawValue>()? {
            items.extend((items.len() < self.most).then(|| self.text.slice_ref(item.get().as_bytes())));
        }
        Ok(items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::object;

    #[test]
    fn values_keep_their_exact_text() {
        let text = r#"{"big":123456789012345678901234567890,"f":1.10,"s":"\u00e9","o":{"b":1, "a":2}}"#;
        assert_eq!(Json::from(object(text)).as_bytes(), text.as_bytes());
    }

    #[test]
    fn repeated_and_recased_keys_are_ambiguous() {
        for text in
            [r#"{"task":1,"task":2}"#, r#"{"Task":1}"#, r#"{"task":1,"t\u0061sk":2}"#, r#"{"taſK":1}"#]
        {
            assert_eq!(object(text).ambiguous(&["name", "task"]), Some("task"), "{text}");
        }
        assert_eq!(object(r#"{"task":1,"x":1,"X":2}"#).ambiguous(&["task"]), None);
    }

    #[test]
    fn an_object_with_too_many_members_is_refused() {
        let text = |count| Bytes::from(format!("{{{}}}", vec!["\"a\":1"; count].join(",")));
        assert!(Object::parse(&text(MAX_MEMBERS)).is_ok());
        assert!(Object::parse(&text(MAX_MEMBERS + 1)).is_err());
    }
}
