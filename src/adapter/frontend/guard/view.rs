//! What one caller's lists show.

use std::collections::HashMap;
use std::sync::OnceLock;

use compact_str::CompactString;
use parking_lot::Mutex;

use super::access::is_restricted;
use crate::adapter::core::limits::{MATCHES_KEPT, MATCHES_KEPT_NAME};
use crate::contract::access::{Matches, Ruling, Thing, Wanted, own_rules, ruling};
use crate::contract::{Identity, Policy, Tool};
use crate::protocol::json::{Json, Object};
use crate::protocol::names::{List, Listing};

/// For each list, by name. A name is matched against one policy's patterns only once, for all callers.
#[derive(Default)]
pub struct KnownMatches(Mutex<[HashMap<CompactString, Matches>; 3]>);

pub struct View<'r> {
    pub policy: &'r Policy,
    pub known: &'r KnownMatches,
    pub who: &'r Identity,
    /// The caller's [`own_rules`], once they are needed.
    pub rules: &'r OnceLock<Vec<bool>>,
}

impl View<'_> {
    pub fn shows(&self, list: List, name: &str, item: &Json) -> bool {
        let Self { policy, who, .. } = *self;
        if !is_restricted(policy) {
            return true;
        }
        let (thing, known) = (
            [Thing::Tool, Thing::Prompt, Thing::Resource][list as usize],
            &mut self.known.0.lock()[list as usize],
        );
        let own = self.rules.get_or_init(|| own_rules(policy, who));
        let mut matches = known.get(name);
        if matches.is_none() && known.len() < MATCHES_KEPT && name.len() <= MATCHES_KEPT_NAME {
            matches = Some(known.entry(name.into()).or_insert(Matches::of(policy, thing, name)));
        }
        let is_granted = |is_read_only| {
            let wanted = Wanted { thing, name, is_read_only };
            let ruling =
                matches.map_or_else(|| ruling(policy, who, wanted), |it| it.ruling(policy, who, own, wanted));
            matches!(ruling, Ruling::Open | Ruling::Granted(_))
        };
        is_granted(true) && (is_granted(false) || Tool::is_read_only(item))
    }

    /// Takes out of a list what the caller may not use, and keeps caches from sharing what depends on the caller.
    pub fn filter(&self, method: &str, mut result: Object) -> Object {
        if let Some(Listing { member, key, list, .. }) =
            Listing::of(method).filter(|_| is_restricted(self.policy))
        {
            let is_shown = |item: &Json| {
                item.object().is_some_and(|it| it.text(key).is_some_and(|name| self.shows(list, &name, item)))
            };
            result.set(
                member,
                Vec::from_iter(
                    result.get(member).and_then(Json::items).into_iter().flatten().filter(is_shown),
                ),
            );
        }
        if self.policy.access.is_some() && result.has("cacheScope") {
            result.set("cacheScope", "private");
        }
        result
    }
}
