//! The definitions that a server lists, as its adapter last read them.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The entry of a ConfigMap that holds a [`Catalogue`].
pub const CATALOGUE_FILE: &str = "catalogue.json.gz";
/// The most text that the operator takes from an adapter, and that the plugin unpacks.
pub const MAX_CATALOGUE: usize = 16 << 20;
/// What fits a ConfigMap.
const MAX_PACKED: usize = 900 << 10;

#[derive(Default, Deserialize, Serialize)]
pub struct Catalogue {
    /// None if they are too many to be kept.
    pub tools: Option<Vec<Box<RawValue>>>,
}

impl Catalogue {
    /// Gzipped JSON, without a list that would not fit.
    pub fn packed(&self) -> Vec<u8> {
        Some(self.gzipped()).filter(|it| it.len() <= MAX_PACKED).unwrap_or_else(|| Self::default().gzipped())
    }

    fn gzipped(&self) -> Vec<u8> {
        let text = serde_json::to_vec(self).expect("it is JSON already");
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&text).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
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
    fn a_list_is_kept_to_the_byte_unless_it_does_not_fit() {
        let kept = |count: usize| {
            let mut random = fastrand::Rng::with_seed(1);
            let tool = |_| RawValue::from_string(format!(r#"{{"z": 1e400, "a": "{:x}"}}"#, random.u128(..)));
            let tools = Some((0..count).map(tool).collect::<Result<_, _>>().unwrap());
            Catalogue::unpack(&Catalogue { tools }.packed()).unwrap().tools
        };
        assert!(kept(2).unwrap()[1].get().starts_with(r#"{"z": 1e400, "a""#));
        assert!(kept(60_000).is_none());
    }
}
