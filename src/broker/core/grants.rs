//! A grant's life. A code or a refresh token names one generation of it, and is exchanged for the next.

use super::limits;
use super::settings::Lifetimes;
use crate::api::{Grant, Moment};

/// What grants are judged by just now.
#[derive(Clone, Copy)]
pub struct Terms {
    pub now: u64,
    pub lifetimes: Lifetimes,
    pub void_before: u64,
    /// Whether the provider can be asked again about this person.
    pub can_recheck: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Gone,
    /// Two parties have its tokens, and nobody can tell which is the thief.
    Reused,
}

impl Terms {
    pub fn is_live(&self, grant: &Grant) -> bool {
        let Lifetimes { idle, grant: longest, .. } = self.lifetimes;
        let longest = if self.can_recheck { longest.0 } else { longest.0.min(limits::UNCHECKED_GRANT) };
        let idle = if grant.generation == 0 { 2 * limits::CODE } else { idle.0 };
        let ends = (grant.created.0 + longest.as_secs()).min(grant.refreshed.0 + idle.as_secs());
        grant.created.0 >= self.void_before && self.now < ends
    }

    pub fn add(&self, grants: &mut Vec<Grant>, new: Grant) {
        grants.retain(|grant| self.is_live(grant));
        grants.sort_by_key(|grant| grant.refreshed.0);
        grants.drain(..(grants.len() + 1).saturating_sub(limits::GRANTS));
        grants.push(new);
    }

    /// Gives the generation for the new tokens. A client's parallel sessions share one refresh token, so the previous
    /// one is good for a little longer. A code is good once.
    pub fn redeem(&self, grants: &mut Vec<Grant>, id: &str, generation: i64) -> Result<i64, Ending> {
        let at = grants
            .iter()
            .position(|it| it.id == id && self.is_live(it) && generation <= it.generation)
            .ok_or(Ending::Gone)?;
        let grant = &mut grants[at];
        let is_in_grace =
            generation > 0 && self.now <= grant.refreshed.0 + self.lifetimes.refresh_grace.0.as_secs();
        match grant.generation - generation {
            0 => (grant.generation, grant.refreshed) = (generation + 1, Moment(self.now)),
            1 if is_in_grace => {}
            _ => {
                grants.remove(at);
                return Err(Ending::Reused);
            }
        }
        Ok(generation + 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::settings;
    use super::*;
    use crate::testing::seeded;

    const HOUR: u64 = 3600;

    fn terms() -> Terms {
        Terms {
            now: 0,
            lifetimes: settings::tests::with(json!({})).unwrap().lifetimes,
            void_before: 0,
            can_recheck: true,
        }
    }

    fn grant(id: &str, generation: i64, refreshed: u64) -> Grant {
        Grant {
            id: id.into(),
            client: String::new(),
            server: String::new(),
            generation,
            created: Moment(0),
            refreshed: Moment(refreshed),
        }
    }

    #[test]
    fn a_grant_ends_when_it_is_idle_old_unchecked_or_void() {
        let terms = terms();
        for (grant, terms, last) in [
            (grant("", 0, 0), terms, 120),
            (grant("", 1, HOUR), terms, 337 * HOUR),
            (grant("", 9, 2159 * HOUR), terms, 2160 * HOUR),
            (grant("", 9, 11 * HOUR), Terms { can_recheck: false, ..terms }, 12 * HOUR),
        ] {
            assert!(
                Terms { now: last - 1, ..terms }.is_live(&grant)
                    && !Terms { now: last, ..terms }.is_live(&grant)
            );
            assert!(!Terms { void_before: 1, ..terms }.is_live(&grant));
        }
    }

    #[test]
    fn the_longest_unused_makes_room() {
        let mut grants = Vec::from_iter((0..64).rev().map(|number| grant(&number.to_string(), 1, number)));
        terms().add(&mut grants, grant("new", 0, 0));
        assert!(grants.len() == 64 && grants.iter().all(|it| it.id != "0"));
    }

    proptest! {
        #![proptest_config(seeded())]

        /// Each step brings one of the tokens that were ever issued, counted back from the newest.
        #[test]
        fn only_the_newest_token_or_the_one_just_replaced_is_good_and_any_other_ends_its_grant_alone(steps in prop::collection::vec((prop_oneof![6 => Just(0), 3 => Just(1), 1 => 2..4_i64], 0..100_u64), 0..30)) {
            let (mut terms, mut grants) = (terms(), vec![grant("other", 1, 0), grant("own", 0, 0)]);
            let (mut newest, mut replaced_at, mut has_ended) = (0, 0, false);
            for (back, pause) in steps {
                terms.now += pause;
                let brought = (newest - back).max(0);
                let expected = match newest - brought {
                    _ if has_ended => Err(Ending::Gone),
                    0 => Ok(newest + 1),
                    1 if brought > 0 && terms.now - replaced_at <= 120 => Ok(newest),
                    _ => Err(Ending::Reused),
                };
                prop_assert_eq!(terms.redeem(&mut grants, "own", brought), expected);
                if expected == Ok(newest + 1) {
                    (newest, replaced_at) = (newest + 1, terms.now);
                }
                has_ended = expected.is_err();
                prop_assert_eq!(terms.redeem(&mut grants, "own", newest + 1), Err(Ending::Gone));
                prop_assert_eq!(&grants[0], &grant("other", 1, 0));
            }
        }
    }
}
