//! Fair shares: what happens when something that callers share runs short.
//!
//! A lone caller may use all of it. Once it is short, the caller who holds most gives way, or is refused if it is
//! the one that asks. [`who_gives_way`] is that rule, and a [`Ledger`] applies it to what requests hold.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::caller::Caller;
use super::failure::Failure;

/// Something that its holder could be made to give up.
pub struct Holding<T> {
    /// All that its holder has of the resource.
    pub held: usize,
    pub is_askers: bool,
    /// Whether nothing would be cut short.
    pub is_idle: bool,
    /// Among equals, the greatest goes.
    pub thing: T,
}

/// What is taken back for a caller that would then hold so much. With none, that caller is refused.
/// Work is cut short only for someone who would still hold less, so two callers never take turns at that.
pub fn who_gives_way<T: Ord>(would_hold: usize, holdings: impl Iterator<Item = Holding<T>>) -> Option<T> {
    holdings
        .map(|it| Holding { held: if it.is_askers { would_hold } else { it.held }, ..it })
        .filter(|it| it.held > would_hold || (it.is_idle && it.held == would_hold))
        .map(|it| (it.held, it.is_askers, it.thing))
        .max()
        .map(|(.., thing)| thing)
}

/// A client's connection.
pub trait Connection: Send + Sync {
    fn hang_up(&self);
    /// While it is transferring, it does not count as idle.
    fn set_transferring(&self, is_transferring: bool);
}

/// One HTTP request, as a holder of shares.
#[derive(Clone)]
pub struct Claimant(Arc<Request>);

struct Request {
    number: u64,
    caller: Caller,
    /// What ran short.
    gave_way: SetOnce<&'static str>,
    connection: Option<Arc<dyn Connection>>,
    /// How many parts of its response wait for the client, and so cannot be followed by an error.
    unsent: AtomicUsize,
}

impl Claimant {
    pub fn new(caller: Caller, connection: Option<Arc<dyn Connection>>) -> Self {
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        let (number, unsent) = (NUMBERS.fetch_add(1, Ordering::Relaxed), AtomicUsize::new(0));
        Self(Arc::new(Request { number, caller, gave_way: SetOnce::new(), connection, unsent }))
    }

    pub fn caller(&self) -> &Caller {
        &self.0.caller
    }

    /// Waits until the request must end, to make room for another caller's.
    pub async fn gave_way(&self) -> Failure {
        Failure::GaveWay(self.0.gave_way.wait().await)
    }

    /// For a large part of the response, until the result is dropped.
    pub fn sending(&self) -> Sending {
        self.0.unsent.fetch_add(1, Ordering::Relaxed);
        self.set_transferring(true);
        Sending(self.clone())
    }

    pub fn set_transferring(&self, is_transferring: bool) {
        if let Some(connection) = &self.0.connection {
            connection.set_transferring(is_transferring);
        }
    }

    fn give_way(&self, resource: &'static str) {
        _ = self.0.gave_way.set(resource);
        if let Some(connection) =
            self.0.connection.as_ref().filter(|_| self.0.unsent.load(Ordering::Relaxed) > 0)
        {
            connection.hang_up();
        }
    }
}

pub struct Sending(Claimant);

impl Drop for Sending {
    fn drop(&mut self) {
        if self.0.0.unsent.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.0.set_transferring(false);
        }
    }
}

/// Who holds how much of one resource.
#[derive(Clone)]
pub struct Ledger(Arc<Mutex<Book>>);

#[derive(Default)]
struct Book {
    /// Completes "This replica has too many ...".
    resource: &'static str,
    held: usize,
    /// What requests that gave way have yet to let go of.
    leaving: usize,
    accounts: HashMap<Caller, Account>,
}

#[derive(Default)]
struct Account {
    held: usize,
    requests: BTreeMap<u64, (usize, Claimant)>,
}

/// An amount that is held until this is dropped.
pub struct Share {
    ledger: Ledger,
    claimant: Claimant,
    amount: usize,
}

impl Ledger {
    pub fn new(resource: &'static str) -> Self {
        Self(Arc::new(Mutex::new(Book { resource, ..Book::default() })))
    }

    pub fn held(&self) -> usize {
        self.0.lock().held
    }

    pub fn held_by(&self, caller: &Caller) -> usize {
        self.0.lock().held_by(caller)
    }

    /// One of `limit` places.
    pub fn take(&self, claimant: &Claimant, limit: usize) -> Result<Share, Failure> {
        let mut book = self.0.lock();
        if book.held >= limit {
            let would_hold = book.held_by(claimant.caller()) + 1;
            book.take_back(Some(claimant.caller()), would_hold)?;
        }
        book.add(claimant, 1);
        Ok(Share { ledger: self.clone(), claimant: claimant.clone(), amount: 1 })
    }

    /// Has those who hold more than the asker would give up what is lacking. It may not be known who asks.
    pub fn make_room(
        &self,
        asker: Option<&Caller>,
        would_hold: usize,
        lacking: usize,
    ) -> Result<(), Failure> {
        let mut book = self.0.lock();
        while book.leaving < lacking {
            book.take_back(asker, would_hold)?;
        }
        Ok(())
    }

    /// Notes an amount for which there is room.
    pub fn add(&self, claimant: &Claimant, amount: usize) -> Share {
        self.0.lock().add(claimant, amount);
        Share { ledger: self.clone(), claimant: claimant.clone(), amount }
    }
}

impl Book {
    fn held_by(&self, caller: &Caller) -> usize {
        self.accounts.get(caller).map_or(0, |account| account.held)
    }

    fn add(&mut self, claimant: &Claimant, amount: usize) {
        let account = self.accounts.entry(claimant.caller().clone()).or_default();
        account.requests.entry(claimant.0.number).or_insert_with(|| (0, claimant.clone())).0 += amount;
        account.held += amount;
        self.held += amount;
    }

    /// Takes up to `amount` off a request, and says how much that was.
    fn remove(&mut self, claimant: &Claimant, amount: usize) -> usize {
        let Some(account) = self.accounts.get_mut(claimant.caller()) else { return 0 };
        let Some((held, _)) = account.requests.get_mut(&claimant.0.number) else { return 0 };
        let removed = amount.min(*held);
        (*held, account.held, self.held) = (*held - removed, account.held - removed, self.held - removed);
        if account.held == 0 {
            self.accounts.remove(claimant.caller());
        } else if *held == 0 {
            account.requests.remove(&claimant.0.number);
        }
        removed
    }

    fn take_back(&mut self, asker: Option<&Caller>, would_hold: usize) -> Result<(), Failure> {
        let claimant = self.next_to_go(asker, would_hold).ok_or(Failure::Busy(self.resource))?;
        self.leaving += self.remove(&claimant, usize::MAX);
        claimant.give_way(self.resource);
        Ok(())
    }

    /// The largest request of the caller who gives way, and of those the newest, which has least to lose.
    fn next_to_go(&self, asker: Option<&Caller>, would_hold: usize) -> Option<Claimant> {
        let holdings = self.accounts.iter().map(|(caller, account)| Holding {
            held: account.held,
            is_askers: Some(caller) == asker,
            is_idle: false,
            thing: caller,
        });
        let requests = self.accounts[who_gives_way(would_hold, holdings)?].requests.values();
        requests.max_by_key(|(amount, _)| amount).map(|(_, claimant)| claimant.clone())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut book = self.ledger.0.lock();
        let had_given_way = self.amount - book.remove(&self.claimant, self.amount);
        book.leaving = book.leaving.saturating_sub(had_given_way);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn the_caller_who_holds_most_gives_way_and_work_is_cut_short_only_for_a_smaller_holder() {
        let (own, other, idle, busy) = (true, false, true, false);
        for (would_hold, holdings, goes) in [
            (1, &[(5, other, busy), (3, other, busy)][..], Some(0)),
            (1, &[(1, other, busy)], None),
            (1, &[(1, other, idle)], Some(0)),
            (2, &[(1, other, idle)], None),
            (6, &[(5, own, busy), (3, other, idle)], None),
            (3, &[(2, own, idle), (3, other, idle)], Some(0)),
            (2, &[(1, own, idle), (7, other, idle)], Some(1)),
        ] {
            let holding = |(thing, &(held, is_askers, is_idle))| Holding { held, is_askers, is_idle, thing };
            let found = who_gives_way(would_hold, holdings.iter().enumerate().map(holding));
            assert_eq!(found, goes, "{would_hold} {holdings:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        /// A step is a caller's request for a place, or else the end of some request.
        #[test]
        fn the_limit_holds_and_nobody_within_an_equal_share_is_refused_or_ended(
            limit in 4_usize..12,
            steps in prop::collection::vec((0_usize..6, any::<prop::sample::Index>()), 0..200),
        ) {
            let (ledger, mut open) = (Ledger::new("places"), Vec::<Share>::new());
            let has_gone = |share: &Share| share.claimant.0.gave_way.initialized();
            for (who, ending) in steps {
                let caller = Caller(who.to_string().into());
                let held = |open: &[Share], by: &Caller| open.iter().filter(|it| it.claimant.caller() == by).count();
                if who < 4 {
                    let (before, taken) = (held(&open, &caller), ledger.take(&Claimant::new(caller, None), limit));
                    prop_assert!(taken.is_ok() || (open.len() == limit && before >= limit / 4));
                    for gone in open.iter().filter(|it| has_gone(it)) {
                        prop_assert!(held(&open, gone.claimant.caller()) > limit / 4);
                    }
                    open.retain(|it| !has_gone(it));
                    open.extend(taken);
                } else if !open.is_empty() {
                    open.remove(ending.index(open.len()));
                }
                prop_assert!(open.len() <= limit);
                prop_assert_eq!((ledger.held(), ledger.0.lock().leaving), (open.len(), 0));
            }
            drop(open);
            prop_assert!(ledger.0.lock().accounts.is_empty());
        }
    }
}
