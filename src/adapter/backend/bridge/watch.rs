//! A gateway's own listen, which hears of changes of lists and of nothing else.

use futures::{StreamExt, stream};
use http::HeaderMap;
use tokio::time::sleep;

use super::feed::{Feed, LinkFeed};
use super::listen::{Listening, acknowledgement};
use crate::adapter::backend::server::{Lease, Server};
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::subscription::Filter;

/// It lasts for as long as the server is up, however often that ends its own stream: to a gateway, an end is news.
pub async fn watch(server: &Server) -> Result<Listening<'_>, Failure> {
    server.primary().await?;
    let lists = Filter::all_lists();
    let changes = stream::unfold(open(server).await.ok(), move |feed| next_change(server, feed));
    let rest = stream::select(changes.map(Ok), stream::once(server.until_down()).map(Err));
    Ok(Listening::of(lists.clone(), acknowledgement(lists.to_json()), rest.boxed()))
}

async fn open(server: &Server) -> Result<Feed, Failure> {
    let source = LinkFeed::new(Lease::shared(server.primary().await?), false);
    source.open(Filter::all_lists(), Client::own(&HeaderMap::new())).await
}

async fn next_change(server: &Server, mut feed: Option<Feed>) -> Option<(Invocation, Option<Feed>)> {
    loop {
        let pause = match &mut feed {
            Some(open) => match open.next().await {
                Some((_, change)) if Filter::all_lists().wants(&change) => {
                    return Some((Invocation::new(&change.method, Object::default()), feed));
                }
                Some(_) => continue,
                None => limits::REMOTE_LEAST_PAUSE,
            },
            None => limits::REMOTE_PROBE_INTERVAL,
        };
        sleep(pause).await;
        feed = open(server).await.ok();
    }
}
