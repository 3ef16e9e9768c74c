//! One list of one member, as clients know it.

use std::sync::OnceLock;

use super::ranking::Terms;
use crate::contract::digest;
use crate::protocol::json::Json;

/// About what an item takes beyond its text, with its terms.
const OVERHEAD: usize = 256;

pub struct Item {
    pub name: Box<str>,
    pub json: Json,
    /// Found for the first search that needs them.
    terms: OnceLock<Terms>,
}

impl Item {
    pub fn new((name, json): (String, Json)) -> Self {
        Self { name: name.into(), json: json.detached(), terms: OnceLock::new() }
    }

    pub fn size(&self) -> usize {
        self.name.len() + self.json.as_bytes().len() + OVERHEAD
    }

    pub fn terms(&self) -> &Terms {
        self.terms.get_or_init(|| Terms::of_tool(&self.json.read().unwrap_or_default()))
    }
}

/// In the order of their names, with each name once.
pub struct Items {
    all: Vec<Item>,
    pub digest: String,
    pub size: usize,
}

impl Items {
    pub fn new(mut all: Vec<Item>) -> Self {
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all.dedup_by(|a, b| a.name == b.name);
        all.shrink_to_fit();
        let text =
            Vec::from_iter(all.iter().flat_map(|item| [item.name.as_bytes(), item.json.as_bytes()])).join(&0);
        Self { digest: digest(&text), size: all.iter().map(Item::size).sum(), all }
    }

    /// With no name, all.
    pub fn after(&self, name: Option<&str>) -> &[Item] {
        &self.all[self.all.partition_point(|item| Some(&*item.name) <= name)..]
    }

    pub fn get(&self, name: &str) -> Option<&Item> {
        Some(&self.all[self.all.binary_search_by(|item| (*item.name).cmp(name)).ok()?])
    }
}
