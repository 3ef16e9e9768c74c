//! Reading one list from one member, through all its pages, as the caller.

use std::pin::pin;
use std::time::Duration;

use http::StatusCode;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::cache::{Reader, budget};
use super::items::{Item, Items};
use super::member::{Lag, Member};
use super::rewrite::Outward;
use super::roster::Roster;
use super::voucher::Voucher;
use crate::adapter::core::caller::Via;
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::memory::Claim;
use crate::adapter::core::reply::Outcome;
use crate::contract::digest;
use crate::protocol::Era;
use crate::protocol::error::METHOD_NOT_FOUND;
use crate::protocol::json::{Json, Object};
use crate::protocol::names::{Listing, meta};
use crate::protocol::paging::{MOST_PAGES, next_cursor};
use crate::protocol::profile::own_request;

/// One list, for one reader.
pub struct Order {
    pub listing: Listing,
    pub reader: Reader,
    caller: Voucher,
    capabilities: Option<Json>,
}

impl Order {
    /// It is shared between requests, so of the `_meta` that was `sent` it has only what a list may depend on.
    pub fn new(
        roster: &Roster,
        context: &CallContext,
        listing: Listing,
        sent: &Object,
    ) -> Result<Self, Failure> {
        let (identity, capabilities) = (&context.who.identity, sent.get(meta::CAPABILITIES));
        if capabilities.is_some_and(|it| it.as_bytes().len() > limits::LISTED_CAPABILITIES) {
            let most = limits::LISTED_CAPABILITIES >> 10;
            return Err(Failure::invalid_params(format!("Declare at most {most} KiB of capabilities")));
        }
        let traits = json!([
            identity.groups,
            identity.token_scopes,
            capabilities.map(|it| digest(it.as_bytes())),
            context.person.map(|it| it.connections())
        ]);
        Ok(Self {
            listing,
            reader: Reader {
                caller: context.caller().clone(),
                digest: digest(traits.to_string().as_bytes()),
            },
            caller: Voucher::of(context, Via { gateway: roster.name().into(), ..Via::default() }),
            capabilities: capabilities.map(Json::detached),
        })
    }
}

pub struct Pages<'r> {
    member: &'r Member,
    order: &'r Order,
    /// What is left of the time in which the member should answer. A wait for a turn takes none of it.
    patience: Duration,
}

impl<'r> Pages<'r> {
    pub fn of(member: &'r Member, order: &'r Order) -> Self {
        Self { member, order, patience: limits::MEMBER_PATIENCE }
    }

    /// A member that has no such list, or refuses it to this caller, has an empty one.
    pub async fn read(mut self, all_reads: &Semaphore) -> Result<Items, Failure> {
        let (member, listing) = (self.member, self.order.listing);
        let wait_for_turn = async || (member.reads.all.acquire().await, all_reads.acquire().await);
        let (mut items, mut size, mut cursor, mut turn) = (Vec::new(), 0, None, wait_for_turn().await);
        for _ in 0..MOST_PAGES {
            let page = match self.ask(cursor.clone()).await {
                Ok(page) => page,
                Err(Failure::Rpc(error)) if error.code == METHOD_NOT_FOUND => break,
                Err(Failure::Member(it)) if it.status == StatusCode::FORBIDDEN => {
                    items.clear();
                    break;
                }
                Err(Failure::Member(it)) if it.status == StatusCode::TOO_MANY_REQUESTS => {
                    drop(turn);
                    let seconds = it.retry_after.and_then(|it| it.parse().ok());
                    sleep(Duration::from_secs(seconds.unwrap_or(1).max(1))).await;
                    turn = wait_for_turn().await;
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            let listed = page.get(listing.member).and_then(Json::items).ok_or(Failure::InvalidResponse)?;
            let renamed = listed.iter().filter_map(|item| Outward(&member.spec.prefix).item(listing, item));
            items.extend(
                renamed
                    .take(limits::MEMBER_ITEMS - items.len())
                    .map(Item::new)
                    .inspect(|it| size += it.size()),
            );
            Claim::default().response(None, size).then_some(()).ok_or(Failure::Busy(Failure::MEMORY))?;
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
        member.set_lag(listing, self.patience.is_zero().then_some(Lag::Slow));
        Ok(Items::new(items))
    }

    async fn ask(&mut self, cursor: Option<Json>) -> Outcome {
        let Order { listing, caller, capabilities, .. } = self.order;
        let mut request =
            own_request(Era::Modern, listing.method, Object::default().with_some("cursor", cursor));
        request.meta = request.meta.with_some(meta::CAPABILITIES, capabilities.clone());
        let (began, mut page) = (Instant::now(), pin!(self.member.ask(&request, caller)));
        let in_time = timeout(self.patience, &mut page).await;
        self.patience = self.patience.saturating_sub(began.elapsed());
        match in_time {
            Ok(page) => page,
            Err(_) => {
                self.member.set_lag(*listing, Some(Lag::Slow));
                page.await
            }
        }
    }
}
