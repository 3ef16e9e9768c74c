//! What a server says of itself and lists, as its adapter last read that.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The entry of a ConfigMap that holds a [`Catalogue`].
pub const CATALOGUE_FILE: &str = "catalogue.json.gz";
/// The most text that the operator takes from an adapter, and that is unpacked.
pub const MAX_CATALOGUE: usize = 16 << 20;
/// What fits a ConfigMap.
const MAX_PACKED: usize = 900 << 10;

pub type Items = Vec<Box<RawValue>>;

/// Only a server that may sleep has more than `tools`.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Catalogue {
    /// None if they are too many to be kept.
    pub tools: Option<Items>,
    /// The other lists that are known, by their method. One that is none is one that the server does not have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lists: BTreeMap<String, Option<Items>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handshake: Option<Handshake>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Handshake {
    /// That of `server/discover`, or of a legacy server's `initialize`.
    pub result: Box<RawValue>,
    /// Whether each legacy session gets a process or an HTTP session of its own.
    pub pins_sessions: bool,
    /// Those by which a session's token knows the lists.
    pub digests: [u32; 3],
    pub revision: Option<u32>,
}

impl Catalogue {
    /// Gzipped JSON. The largest lists are left out until it fits.
    pub fn packed(&self) -> Vec<u8> {
        Some(self.gzipped()).filter(|it| it.len() <= MAX_PACKED).unwrap_or_else(|| self.smaller().packed())
    }

    /// JSON for the operator, made to fit in the same way.
    pub fn text(&self) -> Vec<u8> {
        let text = serde_json::to_vec(self).expect("it is JSON already");
        Some(text).filter(|it| it.len() <= MAX_CATALOGUE).unwrap_or_else(|| self.smaller().text())
    }

    fn smaller(&self) -> Self {
        let size = |items: &Option<Items>| items.iter().flatten().map(|it| it.get().len()).sum::<usize>();
        let mut less = self.clone();
        match self.lists.iter().max_by_key(|(_, items)| size(items)) {
            Some((method, items)) if size(items) > size(&self.tools) => _ = less.lists.remove(method),
            _ if self.tools.is_some() => less.tools = None,
            _ => less = Self::default(),
        }
        less
    }

    fn gzipped(&self) -> Vec<u8> {
        let text = serde_json::to_vec(self).expect("it is JSON already");
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&text).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
    }

    pub fn in_base64(&self) -> String {
        BASE64_STANDARD.encode(self.packed())
    }

    pub fn from_base64(text: &str) -> anyhow::Result<Self> {
        Self::unpack(&BASE64_STANDARD.decode(text)?)
    }

    pub fn unpack(packed: &[u8]) -> anyhow::Result<Self> {
        let text = std::io::read_to_string(GzDecoder::new(packed).take(MAX_CATALOGUE as u64))?;
        Ok(serde_json::from_str(&text)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_list_that_does_not_fit_is_left_out() {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut items = |bytes| {
            let text = String::from_iter(std::iter::repeat_with(|| dice.alphanumeric()).take(bytes));
            Some(vec![serde_json::value::to_raw_value(&text).unwrap()])
        };
        for (tools, prompts, kept) in
            [(9, 9, [true, true]), (2 << 20, 9, [false, true]), (9, 2 << 20, [true, false])]
        {
            let lists = [("prompts/list".into(), items(prompts))].into();
            let read = Catalogue::unpack(&Catalogue { tools: items(tools), lists, handshake: None }.packed())
                .unwrap();
            assert_eq!([read.tools.is_some(), !read.lists.is_empty()], kept);
        }
    }
}
