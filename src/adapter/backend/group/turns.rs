//! Whose turn it is to read a list from one member. No caller has more than a few of the turns.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::adapter::core::caller::Caller;
use crate::adapter::core::limits;

type ByCaller = Arc<Mutex<HashMap<Caller, (usize, Arc<Semaphore>)>>>;

pub struct Turns {
    pub all: Semaphore,
    /// Each with the number of its readings.
    by_caller: ByCaller,
}

/// One reading of a caller's, which runs or waits.
pub struct Ticket {
    /// To be had before a turn of [`Turns::all`].
    pub own: Arc<Semaphore>,
    caller: Caller,
    by_caller: ByCaller,
}

impl Default for Turns {
    fn default() -> Self {
        Self { all: Semaphore::new(limits::MEMBER_READS), by_caller: Arc::default() }
    }
}

impl Turns {
    /// None for a caller that has too many.
    pub fn ticket(&self, caller: &Caller) -> Option<Ticket> {
        let mut by_caller = self.by_caller.lock();
        let (readings, own) = by_caller
            .entry(caller.clone())
            .or_insert_with(|| (0, Arc::new(Semaphore::new(limits::CALLER_READS))));
        (*readings < limits::CALLER_READINGS).then(|| {
            *readings += 1;
            Ticket { own: own.clone(), caller: caller.clone(), by_caller: self.by_caller.clone() }
        })
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut by_caller = self.by_caller.lock();
        match by_caller.get_mut(&self.caller) {
            Some((readings @ 2.., _)) => *readings -= 1,
            _ => _ = by_caller.remove(&self.caller),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_has_a_few_turns_and_a_short_queue_and_leaves_nothing_behind() {
        let (turns, [ada, bob]) = (Turns::default(), ["ada", "bob"].map(|it| Caller(it.into())));
        let tickets = Vec::from_iter((0..100).filter_map(|_| turns.ticket(&ada)));
        let running = Vec::from_iter(tickets.iter().filter_map(|it| it.own.try_acquire().ok()));
        assert_eq!((tickets.len(), running.len()), (limits::CALLER_READINGS, limits::CALLER_READS));
        assert!(turns.ticket(&bob).unwrap().own.try_acquire().is_ok());
        drop(running);
        drop(tickets);
        assert!(turns.by_caller.lock().is_empty());
    }
}
