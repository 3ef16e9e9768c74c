//! The lists that members gave, kept for whoever asked. Equal ones are kept once.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use futures::future::Shared;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::items::Items;
use crate::adapter::core::caller::Caller;
use crate::adapter::core::{limits, memory};
use crate::protocol::names::Listing;

/// About what an entry takes, without its items.
const ENTRY: usize = 192;

pub fn budget() -> usize {
    limits::KEPT_LISTS.min(memory::limit() / 8)
}

/// All that a member's list may depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Reader {
    pub caller: Caller,
    /// Of its groups, its scopes, its client's capabilities and its connected accounts.
    pub digest: String,
}

/// A member's id, and one of its lists.
pub type Place = (u64, Listing);

#[derive(Default)]
pub struct Entry {
    pub kept: Option<Kept>,
    pub reading: Option<Reading>,
    /// Whether a list was sent that may lack what the reading brings.
    pub is_owed: bool,
}

impl Entry {
    /// The last list, unless it is too old to stand in for the member.
    pub fn standing(&self, now: Instant) -> Option<&Arc<Items>> {
        self.kept.as_ref().filter(|kept| now - kept.read < limits::LIST_STANDS).map(|kept| &kept.items)
    }
}

#[derive(Clone)]
pub struct Kept {
    pub items: Arc<Items>,
    /// The member's, when the reading began.
    pub epoch: u64,
    pub read: Instant,
}

#[derive(Clone)]
pub struct Reading {
    pub epoch: u64,
    /// No list waits for it any longer.
    pub due: Instant,
    pub result: Shared<oneshot::Receiver<Arc<Items>>>,
}

struct Shelf {
    used: Instant,
    entries: HashMap<Place, Entry>,
}

#[derive(Default)]
pub struct Cache {
    shelves: HashMap<Reader, Shelf>,
    /// By digest, with the number of entries that have each.
    lists: HashMap<String, (Arc<Items>, usize)>,
    size: usize,
}

impl Cache {
    pub fn entry(&mut self, reader: &Reader, place: Place, now: Instant) -> &mut Entry {
        let shelf = self
            .shelves
            .entry(reader.clone())
            .or_insert_with(|| Shelf { used: now, entries: HashMap::new() });
        shelf.used = now;
        shelf.entries.entry(place).or_insert_with(|| {
            self.size += ENTRY;
            Entry::default()
        })
    }

    /// Gives the copy that is kept. A reading that a later one has overtaken changes nothing.
    pub fn keep(
        &mut self,
        reader: &Reader,
        place: Place,
        items: Items,
        epoch: u64,
        now: Instant,
    ) -> Arc<Items> {
        if self.entry(reader, place, now).kept.as_ref().is_some_and(|kept| kept.epoch > epoch) {
            return Arc::new(items);
        }
        let (items, users) = self.lists.entry(items.digest.clone()).or_insert_with(|| {
            self.size += items.size;
            (Arc::new(items), 0)
        });
        *users += 1;
        let items = items.clone();
        let replaced =
            self.entry(reader, place, now).kept.replace(Kept { items: items.clone(), epoch, read: now });
        self.release(replaced);
        items
    }

    /// Drops the shelves that are too old to stand in for a member.
    pub fn expire(&mut self, now: Instant) {
        let old = Vec::from_iter(self.shelves.extract_if(|_, shelf| now - shelf.used > limits::LIST_STANDS));
        for (_, shelf) in old {
            self.clear(shelf);
        }
    }

    /// Past `budget` it frees a quarter: first of callers that have several shelves, then of the longest unused.
    pub fn fit(&mut self, budget: usize) {
        if self.size <= budget {
            return;
        }
        let mut newest_first =
            Vec::from_iter(self.shelves.iter().map(|(reader, shelf)| (shelf.used, reader.clone())));
        newest_first.sort_by_key(|(used, _)| Reverse(*used));
        let mut held = HashMap::<Caller, usize>::new();
        let rank = |(_, reader): (Instant, Reader)| {
            (*held.entry(reader.caller.clone()).and_modify(|it| *it += 1).or_default(), reader)
        };
        let mut last_to_go_first = Vec::from_iter(newest_first.into_iter().map(rank));
        last_to_go_first.sort_by_key(|(rank, _)| *rank);
        while self.size > budget / 4 * 3
            && let Some(shelf) = last_to_go_first.pop().and_then(|(_, reader)| self.shelves.remove(&reader))
        {
            self.clear(shelf);
        }
    }

    fn clear(&mut self, shelf: Shelf) {
        for entry in shelf.entries.into_values() {
            self.size -= ENTRY;
            self.release(entry.kept);
        }
    }

    fn release(&mut self, kept: Option<Kept>) {
        let Some(Kept { items, .. }) = kept else { return };
        let Some((_, users)) = self.lists.get_mut(&items.digest) else { return };
        *users -= 1;
        if *users == 0 {
            self.lists.remove(&items.digest);
            self.size -= items.size;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::adapter::backend::group::items::Item;
    use crate::testing::seeded;

    const PLACE: Place = (0, Listing::TOOLS);

    fn reader(caller: u8, client: u8) -> Reader {
        Reader { caller: Caller(caller.to_string().into()), digest: client.to_string() }
    }

    fn list(length: usize) -> Items {
        Items::new((0..length).map(|it| Item::new((it.to_string(), "tool".into()))).collect())
    }

    #[test]
    fn a_caller_who_keeps_changing_clients_pushes_out_nobody_else() {
        let (mut cache, start) = (Cache::default(), Instant::now());
        cache.keep(&reader(0, 0), PLACE, list(1), 0, start);
        for client in 1..=200 {
            cache.keep(&reader(1, client), PLACE, list(1), 0, start + Duration::from_secs(client.into()));
            cache.fit(20 * ENTRY);
        }
        assert!(cache.shelves.contains_key(&reader(0, 0)) && cache.shelves.contains_key(&reader(1, 200)));
        assert_eq!(cache.lists.len(), 1);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_size_is_that_of_what_is_kept(steps in prop::collection::vec((0..4u8, 0..3u64, 0..5usize, 0..3u64), 0..40), budget in 0..8000usize) {
            let (mut cache, now) = (Cache::default(), Instant::now());
            for (caller, member, length, epoch) in steps {
                cache.keep(&reader(caller, 0), (member, Listing::TOOLS), list(length), epoch, now);
                cache.fit(budget);
                let entries = Vec::from_iter(cache.shelves.values().flat_map(|shelf| shelf.entries.values()));
                let lists = entries.iter().filter_map(|it| it.kept.as_ref()).map(|it| (&it.items.digest, it.items.size));
                let size = HashMap::<_, _>::from_iter(lists).values().sum::<usize>() + entries.len() * ENTRY;
                prop_assert!(cache.size == size && size <= budget);
            }
            cache.expire(now + 2 * limits::LIST_STANDS);
            prop_assert!(cache.size == 0 && cache.lists.is_empty());
        }
    }
}
