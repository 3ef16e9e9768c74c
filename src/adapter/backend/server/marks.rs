//! Which tools the server marks read-only, for access rules that grant no others.

use tokio::time::{Instant, timeout};

use super::Server;
use super::link::Link;
use super::live_lists::{items, read_only};
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::paging::MOST_PAGES;

impl Server {
    /// `listing` is the request with which the caller would list the tools.
    pub async fn is_read_only(
        &self,
        context: &CallContext<'_>,
        tool: &str,
        listing: &Invocation,
    ) -> Result<bool, Failure> {
        let primary = self.primary().await?;
        if !primary.is_locked {
            _ = timeout(limits::ANSWER_TIMEOUT, self.live_lists.refresh_for(&primary, tool)).await;
        }
        match (self.live_lists.is_read_only(tool), context.acting_person()) {
            (Some(is_marked), _) => Ok(is_marked),
            (None, None) if self.has_tool(tool) => Err(Failure::Unavailable(
                "The server has not listed its tools lately, so none is known to be read-only: try again shortly",
            )),
            (None, None) => Ok(false),
            (None, Some(person)) if person.is_unconnected() => Err(person.not_connected()),
            (None, Some(_)) => is_marked_on(&*self.for_modern(context, listing).await?, tool).await,
        }
    }
}

/// For a server that lists the tool only to someone with a credential of their own.
async fn is_marked_on(link: &Link, tool: &str) -> Result<bool, Failure> {
    let mut known = link.read_only.lock().await;
    if known.as_ref().is_none_or(|(read, _)| read.elapsed() > limits::LIST_FRESH) {
        let (listed, _) = items(link, method::LIST_TOOLS, "tools", MOST_PAGES).await?;
        *known = Some((Instant::now(), read_only(&listed)));
    }
    Ok(known.as_ref().is_some_and(|(_, names)| names.contains(tool)))
}
