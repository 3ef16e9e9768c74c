//! The tokens that were just verified under one policy, so that a busy caller's signature is not checked for each call.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::adapter::core::caller::Authenticated;
use crate::adapter::core::limits::{VERIFIED_BYTES, VERIFIED_SECONDS};

/// It is emptied as a whole: when it is old or full, and when any issuer's keys were fetched.
#[derive(Default)]
pub struct Verified(Mutex<Recent>);

/// The Unix time, and how often keys had been fetched by then.
#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    pub now: u64,
    pub fetches: u64,
}

#[derive(Default)]
struct Recent {
    since: Moment,
    bytes: usize,
    callers: HashMap<Box<str>, Arc<Authenticated>>,
}

impl Recent {
    fn holds_at(&self, moment: Moment) -> bool {
        self.since.fetches == moment.fetches && self.since.now.abs_diff(moment.now) < VERIFIED_SECONDS
    }
}

impl Verified {
    pub(super) fn get(&self, token: &str, moment: Moment) -> Option<Arc<Authenticated>> {
        let recent = self.0.lock();
        let known = recent.callers.get(token).filter(|_| recent.holds_at(moment))?;
        known.identity.expires.is_none_or(|expiry| moment.now < expiry).then(|| known.clone())
    }

    /// `moment` is from before the token was verified.
    pub(super) fn insert(&self, token: &str, known: Arc<Authenticated>, moment: Moment) {
        let mut recent = self.0.lock();
        if !recent.holds_at(moment) || recent.bytes > VERIFIED_BYTES {
            *recent = Recent { since: moment, ..Recent::default() };
        }
        recent.bytes += token.len();
        recent.callers.insert(token.into(), known);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::Identity;

    #[test]
    fn a_token_is_forgotten_when_it_expires_when_keys_change_and_soon_in_any_case() {
        let verified = Verified::default();
        for (token, expires) in [("short", 102), ("long", 900)] {
            let known = Authenticated::new(Identity { expires: Some(expires), ..Identity::default() }, None);
            verified.insert(token, known, Moment { now: 100, fetches: 1 });
        }
        let knows = |(token, now, fetches)| verified.get(token, Moment { now, fetches }).is_some();
        assert!([("short", 101, 1), ("long", 102, 1)].into_iter().all(knows));
        let forgotten =
            [("short", 102, 1), ("long", 101, 2), ("long", 100 + VERIFIED_SECONDS, 1), ("other", 100, 1)];
        assert!(!forgotten.into_iter().any(knows));
    }
}
