//! What the operator stores of the server: its tools and, if it may sleep, all else that the stand-in answers with.

use futures::future::join_all;
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::Server;
use super::link::Link;
use super::live_lists::items;
use crate::adapter::core::failure::Failure;
use crate::contract::{CATALOGUE_TIME, Catalogue, Handshake, Items};
use crate::protocol::error::METHOD_NOT_FOUND;
use crate::protocol::json::Json;
use crate::protocol::names::Listing;
use crate::protocol::paging::MOST_PAGES;

impl Server {
    /// The tools as the server wrote them, for [`crate::contract::CheckResults`].
    pub fn definitions(&self) -> Option<String> {
        Some(Catalogue { tools: Some(raw(&self.live_lists.listed()?)), ..Catalogue::default() }.in_base64())
    }

    pub async fn catalogue(&self, revision: Option<u32>) -> Option<Catalogue> {
        let tools = self.live_lists.listed().as_deref().map(raw);
        if self.connector.shared.policy.read(|policy| policy.sleep.is_none()) {
            return tools.map(|it| Catalogue { tools: Some(it), ..Catalogue::default() });
        }
        let link = self.primary().await.ok()?;
        let others = Listing::ALL.into_iter().filter(|it| *it != Listing::TOOLS).map(async |listing| {
            let items = timeout(CATALOGUE_TIME, list(&link, listing)).await.ok()??;
            Some((listing.method.to_owned(), items))
        });
        let (lists, pins_sessions) = tokio::join!(join_all(others), self.remembers_legacy_clients());
        let handshake = Handshake {
            result: raw(&[link.profile.to_result().into()]).pop()?,
            pins_sessions: pins_sessions.ok()? && !link.is_locked,
            digests: *self.live_lists.digests.borrow(),
            revision,
        };
        Some(Catalogue { tools, lists: lists.into_iter().flatten().collect(), handshake: Some(handshake) })
    }
}

/// None if it is not known. The inner one is none if the server has no such list.
async fn list(link: &Link, listing: Listing) -> Option<Option<Items>> {
    if !link.understands(listing.method) {
        return Some(None);
    }
    match items(link, listing.method, listing.member, MOST_PAGES).await {
        Ok((items, true)) => Some(Some(raw(&items))),
        Err(Failure::Rpc(error)) if error.code == METHOD_NOT_FOUND => Some(None),
        Err(Failure::Rpc(_) | Failure::InvalidResponse)
            if !link.profile.serves(listing.list.capability()) =>
        {
            Some(None)
        }
        _ => None,
    }
}

fn raw(items: &[Json]) -> Vec<Box<RawValue>> {
    items.iter().filter_map(|item| serde_json::from_slice(item.as_bytes()).ok()).collect()
}
