//! Getting one list from every member at once, as the caller, without waiting long for any.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use http::{HeaderValue, StatusCode};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::announce::Announcer;
use super::cache::{Cache, Reader, Reading};
use super::items::{Item, Items};
use super::member::Member;
use super::rewrite::Outward;
use super::roster::Roster;
use crate::adapter::core::caller::{Authenticated, Via};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::memory::{self, Claim};
use crate::adapter::core::{limits, vouch};
use crate::contract::digest;
use crate::protocol::error::METHOD_NOT_FOUND;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;
use crate::protocol::names::{Listing, meta};
use crate::protocol::paging::{MOST_PAGES, next_cursor};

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

/// One list, for one reader.
struct Order {
    listing: Listing,
    reader: Reader,
    caller: HeaderValue,
    meta: Object,
}

impl Order {
    /// It is shared between requests, so it has nothing of a session or of one request.
    fn new(roster: &Roster, who: &Authenticated, listing: Listing, sent: &Object) -> Self {
        let mut meta = Object::default();
        for key in [meta::VERSION, meta::CAPABILITIES, meta::CLIENT_INFO] {
            meta = meta.with_some(key, sent.get(key).map(Json::detached));
        }
        let identity = &who.identity;
        let capabilities = meta.get(meta::CAPABILITIES).map(|it| digest(it.as_bytes()));
        let traits = json!([identity.groups, identity.token_scopes, capabilities]).to_string();
        let reader = Reader { caller: who.caller.clone(), digest: digest(traits.as_bytes()) };
        Self {
            listing,
            reader,
            caller: vouch::write(identity, Via { gateway: roster.name().into(), ..Via::default() }),
            meta,
        }
    }
}

fn budget() -> usize {
    limits::KEPT_LISTS.min(memory::limit() / 8)
}

impl Gatherer {
    pub fn new(announcer: Arc<Announcer>) -> Arc<Self> {
        Arc::new(Self { cache: Mutex::default(), reads: Semaphore::new(limits::ALL_READS), announcer })
    }

    pub fn expire(&self) {
        self.cache.lock().expire(Instant::now());
    }

    /// `meta` is that of the client's request, in its modern form.
    pub async fn gather(
        self: &Arc<Self>,
        roster: &Roster,
        who: &Authenticated,
        listing: Listing,
        meta: &Object,
    ) -> Gathered {
        let order = Arc::new(Order::new(roster, who, listing, meta));
        let mut all = Gathered { lists: Vec::new(), missing: Vec::new(), fresh_for: limits::LIST_FRESH };
        let mut readings = Vec::new();
        for member in roster.in_use() {
            match self.fresh(member, &order) {
                Ok((items, left)) => {
                    all.lists.push((member.clone(), items));
                    all.fresh_for = all.fresh_for.min(left);
                }
                Err(reading) => readings.push(in_time(member, reading).map(move |items| (member, items))),
            }
        }
        for (member, items) in join_all(readings).await {
            let items = items.or_else(|| {
                all.fresh_for = Duration::ZERO;
                self.stand_in(member, &order)
            });
            match items {
                Some(items) => all.lists.push((member.clone(), items)),
                None => all.missing.push(member.spec.prefix.clone()),
            }
        }
        self.cache.lock().fit(budget());
        all
    }

    /// The list and how long it stays fresh, or else the reading that will bring it.
    fn fresh(
        self: &Arc<Self>,
        member: &Arc<Member>,
        order: &Arc<Order>,
    ) -> Result<(Arc<Items>, Duration), Reading> {
        let (mut cache, now, epoch) = (self.cache.lock(), Instant::now(), member.epoch(order.listing.list));
        let entry = cache.entry(&order.reader, (member.id, order.listing), now);
        if let Some(kept) = entry.kept.as_ref().filter(|kept| kept.epoch == epoch)
            && let Some(left) = limits::LIST_FRESH.checked_sub(now - kept.read)
        {
            return Ok((kept.items.clone(), left));
        }
        entry.reading.take_if(|reading| reading.epoch != epoch);
        let begin = || {
            // A task of its own, so that it outlasts the clients that give up on it.
            let task = tokio::spawn(self.clone().read(member.clone(), order.clone(), epoch));
            Reading { epoch, result: task.map(|ended| ended.ok().flatten()).boxed().shared() }
        };
        Err(entry.reading.get_or_insert_with(begin).clone())
    }

    /// The last list that the reader got, unless it is too old.
    fn stand_in(&self, member: &Member, order: &Order) -> Option<Arc<Items>> {
        let (mut cache, now) = (self.cache.lock(), Instant::now());
        let entry = cache.entry(&order.reader, (member.id, order.listing), now);
        entry.is_owed = entry.reading.is_some();
        entry
            .kept
            .as_ref()
            .filter(|kept| now - kept.read < limits::LIST_STANDS)
            .map(|kept| kept.items.clone())
    }

    async fn read(self: Arc<Self>, member: Arc<Member>, order: Arc<Order>, epoch: u64) -> Option<Arc<Items>> {
        let reading = async {
            let _turns = (member.reads.acquire().await, self.reads.acquire().await);
            let began = Instant::now();
            let items = all_pages(&member, &order).await;
            member.set_slow(began.elapsed() >= limits::MEMBER_PATIENCE);
            items
        };
        let items = timeout(limits::PAGE_TIMEOUT, reading).await.ok().flatten();

        let (mut cache, now, place) = (self.cache.lock(), Instant::now(), (member.id, order.listing));
        let entry = cache.entry(&order.reader, place, now);
        entry.reading.take_if(|reading| reading.epoch == epoch);
        let items = items?;
        let stood = entry.kept.as_ref().filter(|kept| now - kept.read < limits::LIST_STANDS);
        let is_news = stood.map_or(items.size > 0, |kept| kept.items.digest != items.digest);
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

async fn in_time(member: &Member, reading: Reading) -> Option<Arc<Items>> {
    if member.is_slow() {
        return None;
    }
    let waited = timeout(limits::MEMBER_PATIENCE, reading.result).await;
    waited.inspect_err(|_| member.set_slow(true)).ok()?
}

/// A member that has no such list, or refuses it to this caller, has an empty one.
async fn all_pages(member: &Member, Order { listing, caller, meta, .. }: &Order) -> Option<Items> {
    let (mut items, mut size, mut cursor) = (Vec::new(), 0, None);
    for _ in 0..MOST_PAGES {
        let params = Object::default().with_some("cursor", cursor.clone());
        let page = match member
            .ask(&Invocation { meta: meta.clone(), ..Invocation::new(listing.method, params) }, caller)
            .await
        {
            Ok(page) => page,
            Err(Failure::Rpc(error)) if error.code == METHOD_NOT_FOUND => break,
            Err(Failure::Member(it)) if it.status == StatusCode::FORBIDDEN => {
                return Some(Items::new(Vec::new()));
            }
            Err(_) => return None,
        };
        let listed = page.get(listing.member).and_then(Json::items)?;
        let renamed = listed.iter().filter_map(|item| Outward(&member.spec.prefix).item(*listing, item));
        items.extend(
            renamed.take(limits::MEMBER_ITEMS - items.len()).map(Item::new).inspect(|it| size += it.size()),
        );
        Claim::default().response(None, size).then_some(())?;
        cursor = next_cursor(&page, cursor.as_ref());
        if cursor.is_none() {
            break;
        }
        if items.len() == limits::MEMBER_ITEMS || size > budget() {
            tracing::warn!(
                member = member.spec.name,
                items = items.len(),
                "{} is cut short, since it is too long",
                listing.method
            );
            break;
        }
    }
    Some(Items::new(items))
}
