//! Getting one list from every member at once, without waiting long for any.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::announce::Announcer;
use super::cache::{Cache, Reading, budget};
use super::items::Items;
use super::member::{Lag, Member};
use super::read::{Order, Pages};
use super::roster::Roster;
use super::turns::Ticket;
use crate::adapter::core::limits;
use crate::protocol::names::Listing;

pub struct Gathered {
    pub lists: Vec<(Arc<Member>, Arc<Items>)>,
    /// The prefixes of the members that have given none.
    pub missing: Vec<String>,
    /// Until the first of them would be asked again.
    pub fresh_for: Duration,
}

pub struct Gatherer {
    cache: Mutex<Cache>,
    reads: Semaphore,
    announcer: Arc<Announcer>,
}

impl Gatherer {
    pub fn new(announcer: Arc<Announcer>) -> Arc<Self> {
        Arc::new(Self { cache: Mutex::default(), reads: Semaphore::new(limits::ALL_READS), announcer })
    }

    pub fn expire(&self) {
        self.cache.lock().expire(Instant::now());
    }

    pub async fn gather(self: &Arc<Self>, roster: &Roster, order: Order) -> Gathered {
        let (order, mut readings) = (Arc::new(order), Vec::new());
        let mut all = Gathered { lists: Vec::new(), missing: Vec::new(), fresh_for: limits::LIST_FRESH };
        for member in roster.in_use() {
            match self.fresh(member, &order) {
                Ok((items, left)) => {
                    all.lists.push((member.clone(), items));
                    all.fresh_for = all.fresh_for.min(left);
                }
                Err(reading) => {
                    let awaited = reading.filter(|_| member.lag(order.listing) != Some(Lag::Slow));
                    readings.push(in_time(awaited).map(move |items| (member, items)));
                }
            }
        }
        for (member, items) in join_all(readings).await {
            let items = items.or_else(|| {
                all.fresh_for = Duration::ZERO;
                self.last_known(member, &order)
            });
            match items {
                Some(items) => all.lists.push((member.clone(), items)),
                None => all.missing.push(member.spec.prefix.clone()),
            }
        }
        self.cache.lock().fit(budget());
        all
    }

    /// One member's list, for which no older one will do.
    pub async fn current(self: &Arc<Self>, member: &Arc<Member>, order: Order) -> Option<Arc<Items>> {
        match self.fresh(member, &Arc::new(order)) {
            Ok((items, _)) => Some(items),
            Err(reading) => reading?.result.await.ok(),
        }
    }

    /// The list and how long it stays fresh, or else any reading that will bring it.
    fn fresh(
        self: &Arc<Self>,
        member: &Arc<Member>,
        order: &Arc<Order>,
    ) -> Result<(Arc<Items>, Duration), Option<Reading>> {
        let (mut cache, now, epoch) = (self.cache.lock(), Instant::now(), member.epoch(order.listing.list));
        let entry = cache.entry(&order.reader, (member.id, order.listing), now);
        if let Some(kept) = entry.kept.as_ref().filter(|kept| kept.epoch == epoch)
            && let Some(left) = limits::LIST_FRESH.checked_sub(now - kept.read)
        {
            return Ok((kept.items.clone(), left));
        }
        entry.reading.take_if(|reading| reading.epoch != epoch);
        if entry.reading.is_none()
            && let Some(ticket) = member.reads.ticket(&order.reader.caller)
        {
            let (first, result) = oneshot::channel();
            // A task of its own, so that it outlasts the clients that give up on it.
            tokio::spawn(self.clone().read(member.clone(), order.clone(), epoch, ticket, first));
            entry.reading =
                Some(Reading { epoch, due: now + limits::MEMBER_PATIENCE, result: result.shared() });
        }
        Err(entry.reading.clone())
    }

    /// The last list that the reader got, unless it is too old.
    fn last_known(&self, member: &Member, order: &Order) -> Option<Arc<Items>> {
        let (mut cache, now) = (self.cache.lock(), Instant::now());
        let entry = cache.entry(&order.reader, (member.id, order.listing), now);
        entry.is_owed = true;
        entry.standing(now).cloned()
    }

    /// `first` gets the result of the first attempt. Most clients list only once, so one that fails is repeated for them.
    async fn read(
        self: Arc<Self>,
        member: Arc<Member>,
        order: Arc<Order>,
        epoch: u64,
        ticket: Ticket,
        first: oneshot::Sender<Arc<Items>>,
    ) {
        let (began, mut pause, mut first) = (Instant::now(), limits::FIRST_BACKOFF, Some(first));
        // In these cases every client is told to list again, or will be when the member is back.
        let is_moot =
            || member.is_down() || member.retired.is_cancelled() || member.epoch(order.listing.list) != epoch;
        let mut items = self.attempt(&member, &order, &ticket, false).await;
        while items.is_none() && !is_moot() && began.elapsed() < limits::LIST_RETRIES {
            first = None;
            sleep(pause).await;
            (items, pause) =
                (self.attempt(&member, &order, &ticket, true).await, limits::LONGEST_BACKOFF.min(pause * 2));
        }
        if let (Some(items), Some(first)) = (self.finish(&member, &order, epoch, items), first) {
            _ = first.send(items);
        }
    }

    async fn attempt(
        &self,
        member: &Member,
        order: &Order,
        ticket: &Ticket,
        is_retry: bool,
    ) -> Option<Items> {
        let reading = async {
            let _turn = ticket.own.acquire().await;
            Pages::of(member, order).read(&self.reads).await
        };
        let items = timeout(limits::PAGE_TIMEOUT, reading).await.ok()?;
        // An error that one caller brought about says nothing of the member.
        if is_retry && items.as_ref().is_err_and(|failure| failure.is_fault()) {
            member.set_lag(order.listing, Some(Lag::Failing));
        }
        items.ok()
    }

    /// Gives the copy that is kept.
    fn finish(&self, member: &Member, order: &Order, epoch: u64, items: Option<Items>) -> Option<Arc<Items>> {
        let (mut cache, now, place) = (self.cache.lock(), Instant::now(), (member.id, order.listing));
        let entry = cache.entry(&order.reader, place, now);
        entry.reading.take_if(|reading| reading.epoch == epoch);
        let items = items?;
        let is_news = entry.standing(now).map_or(items.size > 0, |stood| stood.digest != items.digest);
        if std::mem::take(&mut entry.is_owed) && is_news {
            self.announcer.tell(&order.reader.caller, order.listing.list);
        }
        let items = cache.keep(&order.reader, place, items, epoch, now);
        if order.listing == Listing::TOOLS && items.size > 0 {
            *member.tools.lock() = Arc::downgrade(&items);
        }
        cache.fit(budget());
        Some(items)
    }
}

async fn in_time(reading: Option<Reading>) -> Option<Arc<Items>> {
    let Reading { due, result, .. } = reading?;
    timeout_at(due, result).await.ok()?.ok()
}
