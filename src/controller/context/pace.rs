//! Which passes go first.
//!
//! A new leader, or an upgrade, has a pass to make for every server. Those are routine, and only a few run at once. A pass
//! for something that has just happened never waits behind them.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use super::Owner;

const ROUTINE_AT_ONCE: usize = 8;
/// For so long after an edit they run singly, and leave the API server to it.
const HUSH: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    Pressing,
    Routine,
}

#[derive(Default)]
pub struct Pace {
    pressing: HashSet<Owner>,
    /// In the order in which they were turned away. Only those in `queued` still wait.
    queue: VecDeque<Owner>,
    queued: HashSet<Owner>,
    routine: usize,
    last_edit: Option<Instant>,
}

impl Pace {
    /// Its next pass is not to wait.
    pub fn press(&mut self, owner: Owner) {
        self.pressing.insert(owner);
    }

    pub fn forget(&mut self, owner: &Owner) {
        self.pressing.remove(owner);
        self.queued.remove(owner);
    }

    /// None if it must wait until [`Self::turns`] names it.
    pub fn begin(&mut self, owner: &Owner, is_edited: bool, now: Instant) -> Option<Lane> {
        self.last_edit = is_edited.then_some(now).or(self.last_edit);
        let is_pressing = self.pressing.contains(owner) || is_edited;
        if !is_pressing && self.room(now) == 0 {
            self.queue.extend(self.queued.insert(owner.clone()).then(|| owner.clone()));
            return None;
        }
        self.forget(owner);
        self.routine += usize::from(!is_pressing);
        Some(if is_pressing { Lane::Pressing } else { Lane::Routine })
    }

    pub fn end(&mut self, lane: Lane) {
        self.routine -= usize::from(lane == Lane::Routine);
    }

    /// Those who may begin now. It must be asked after each pass and each deletion, or a turn could be lost.
    pub fn turns(&mut self, now: Instant) -> Vec<Owner> {
        let room = self.room(now);
        std::iter::from_fn(|| self.queue.pop_front()).filter(|it| self.queued.remove(it)).take(room).collect()
    }

    fn room(&self, now: Instant) -> usize {
        let is_hushed = self.last_edit.is_some_and(|it| now - it < HUSH);
        (if is_hushed { 1 } else { ROUTINE_AT_ONCE }).saturating_sub(self.routine)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::api::ResourceKind;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_edit_never_waits_and_every_server_gets_its_pass(count in 1..60_usize, steps: Vec<(u8, u16)>) {
            let owner = |number: usize| Owner::new(ResourceKind::Server, "shop", &number.to_string());
            let (mut pace, mut now, mut steps) = (Pace::default(), Instant::now(), steps.into_iter());
            let (mut woken, mut running, mut done) = (VecDeque::from_iter((0..count).map(owner)), 0, 0);
            while running > 0 || !woken.is_empty() {
                let (choice, milliseconds) = steps.next().unwrap_or((u8::from(woken.is_empty()), 0));
                now += Duration::from_millis((milliseconds % 500).into());
                match choice % 8 {
                    1 | 2 if running > 0 => {
                        pace.end(Lane::Routine);
                        woken.extend(pace.turns(now));
                        (running, done) = (running - 1, done + 1);
                    }
                    3 | 4 if let Some(own) = woken.pop_front() => {
                        // It is edited, or deleted, just as its turn has come.
                        if choice % 8 == 3 {
                            prop_assert_eq!(pace.begin(&own, true, now), Some(Lane::Pressing));
                        }
                        pace.forget(&own);
                        woken.extend(pace.turns(now));
                        done += 1;
                    }
                    _ => running += woken.pop_front().and_then(|it| pace.begin(&it, false, now)).iter().count(),
                }
                prop_assert!(running <= ROUTINE_AT_ONCE);
            }
            prop_assert_eq!(done, count);
        }
    }
}
