//! The one listen that a replica keeps to each member, by which it hears of changes and knows that the member is up.

use std::sync::Arc;

use http::HeaderMap;
use tokio::time::{Instant, sleep};

use super::announce::Announcer;
use super::member::{Member, UNTRIED};
use super::voucher::Voucher;
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::transport::Event;
use crate::protocol::Era;
use crate::protocol::json::Object;
use crate::protocol::names::{List, method};
use crate::protocol::profile::own_request;
use crate::protocol::subscription::Filter;

/// Runs until the member is retired.
pub fn spawn(member: Arc<Member>, gateway: &str, announcer: Arc<Announcer>) {
    let caller = Voucher::for_watch(gateway);
    tokio::spawn(member.retired.clone().run_until_cancelled_owned(async move {
        let (mut is_first, mut pause) = (true, limits::FIRST_BACKOFF);
        loop {
            let began = Instant::now();
            match follow(&member, &caller, &announcer, is_first).await {
                Ok(()) if began.elapsed() > limits::MEMBER_BACKOFF => pause = limits::FIRST_BACKOFF,
                Ok(()) => {}
                Err(failure) => mark_down(&member, &failure),
            }
            sleep(pause).await;
            (is_first, pause) = (false, limits::MEMBER_BACKOFF.min(pause * 2));
        }
    }));
}

/// A listen that ends may have lost only its replica. The member is down if the next cannot be opened.
async fn follow(
    member: &Member,
    caller: &Voucher,
    announcer: &Announcer,
    is_first: bool,
) -> Result<(), Failure> {
    let lists = Object::default().with("notifications", Filter::all_lists().to_json());
    let request = own_request(Era::Modern, method::LISTEN, lists);
    let (_, mut reply) = member.listen(&request, Client::own(&HeaderMap::new()), caller).await?;
    if member.down.lock().take().is_some_and(|reason| reason != UNTRIED) {
        tracing::info!(member = member.spec.name, "the member is back");
    }
    member.forget_lags();
    let changed = |list| {
        member.changed(list);
        announcer.tell_everyone(list);
    };
    List::ALL.into_iter().filter(|_| !is_first).for_each(changed);
    while let Event::Notification(change) = member.next(&mut reply).await {
        List::ALL.into_iter().filter(|list| list.changed() == change.method).for_each(changed);
    }
    Ok(())
}

/// The reason goes into status, so it is never a server's own words.
fn mark_down(member: &Member, failure: &Failure) {
    let reason = match failure {
        Failure::Member(it) if it.status.as_u16() != 429 => format!("{:.256}", it.message),
        _ => "It refused to tell the gateway of changes".into(),
    };
    if member.down.lock().replace(reason.clone()).as_ref() != Some(&reason) {
        tracing::warn!(member = member.spec.name, reason, "the member is down");
    }
}
