//! Following a legacy server's change notifications for one of many listeners.

use std::sync::Arc;

use tokio::time::timeout;

use super::link::{Link, OnUnknown};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::shares::Claimant;
use crate::adapter::transport::{Call, Event};
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::subscription::Filter;

/// One listener's view. Dropping it gives up its subscriptions.
pub struct Changes {
    link: Arc<Link>,
    filter: Filter,
    heard: Call,
}

impl Changes {
    /// A legacy server's changes that pass `filter`.
    pub async fn follow(
        link: Arc<Link>,
        mut filter: Filter,
        claimant: Option<&Claimant>,
    ) -> Result<Self, Failure> {
        let heard = link.channel.changes(&filter, claimant)?;
        let mut wanted = std::mem::take(&mut filter.resource_subscriptions);
        if !link.profile.offers("resources", "subscribe") && link.on_unknown == OnUnknown::Fails {
            wanted.clear();
        }
        let mut changes = Self { heard, link, filter };
        for uri in wanted {
            let mut counts = changes.link.subscribers.lock().await;
            if counts.contains_key(&uri) || ask(&changes.link, method::SUBSCRIBE, &uri).await {
                *counts.entry(uri.clone()).or_default() += 1;
                changes.filter.resource_subscriptions.insert(uri);
            }
        }
        Ok(changes)
    }

    /// What the server agreed to.
    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    /// Fails when the link ends, or when the listener fell so far behind that it missed a change.
    pub async fn next(&mut self) -> Result<Invocation, Failure> {
        loop {
            match self.heard.next().await {
                Event::Notification(change) if self.filter.wants(&change) => return Ok(change),
                Event::Outcome(Err(failure)) => return Err(failure),
                _ => {}
            }
        }
    }
}

impl Drop for Changes {
    fn drop(&mut self) {
        let (link, held) = (self.link.clone(), std::mem::take(&mut self.filter.resource_subscriptions));
        tokio::spawn(async move {
            for uri in held {
                let mut counts = link.subscribers.lock().await;
                if *counts.entry(uri.clone()).and_modify(|count| *count -= 1).or_default() == 0 {
                    counts.remove(&uri);
                    ask(&link, method::UNSUBSCRIBE, &uri).await;
                }
            }
        });
    }
}

async fn ask(link: &Link, method: &str, uri: &str) -> bool {
    matches!(
        timeout(limits::ANSWER_TIMEOUT, link.ask(method, Object::default().with("uri", uri))).await,
        Ok(Ok(_))
    )
}
