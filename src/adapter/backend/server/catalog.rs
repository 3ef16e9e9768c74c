//! The server's tools, for the report and for checking `Mcp-Param-*` headers.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use http::HeaderMap;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::link::Link;
use crate::adapter::core::limits;
use crate::api::ToolSummary;
use crate::contract::{Tool, Toolset};
use crate::protocol::error::RpcError;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::paging::{MOST_PAGES, next_cursor};
use crate::protocol::params;
use crate::protocol::params::Mirror;

#[derive(Default)]
struct Tools {
    mirrors: BTreeMap<String, Arc<[Mirror]>>,
    set: Toolset,
}

#[derive(Default)]
pub struct Catalog {
    tools: parking_lot::Mutex<Option<Tools>>,
    last_read: tokio::sync::Mutex<Option<Instant>>,
}

impl Catalog {
    /// Checks a call's headers. The tools may have changed, so they are read again before a call is
    /// refused, or let through as a call to an unknown tool.
    pub async fn check(&self, link: &Link, headers: &HeaderMap, call: &Invocation) -> Result<(), RpcError> {
        let name = call.name().unwrap_or_default();
        let verdict =
            || Some(self.mirrors(&name)?.iter().try_for_each(|mirror| mirror.check(headers, &call.params)));
        if let Some(Ok(())) = verdict() {
            return Ok(());
        }
        Box::pin(self.refresh(link)).await;
        verdict().unwrap_or(Ok(()))
    }

    /// Writes a call's headers.
    pub async fn write(&self, link: &Link, call: &Invocation, headers: &mut HeaderMap) {
        let name = call.name().unwrap_or_default();
        if self.mirrors(&name).is_none() {
            Box::pin(self.refresh(link)).await;
        }
        for mirror in self.mirrors(&name).unwrap_or_default().iter() {
            mirror.write(&call.params, headers);
        }
    }

    pub fn mirrors(&self, tool: &str) -> Option<Arc<[Mirror]>> {
        self.tools.lock().as_ref()?.mirrors.get(tool).cloned()
    }

    /// Reads the list unless that was just done. If it fails the last list stays: readiness must not
    /// depend on whatever the server needs in order to list its tools.
    pub async fn refresh(&self, link: &Link) {
        let mut last_read = self.last_read.lock().await;
        if last_read.is_none_or(|read| read.elapsed() >= limits::TOOLS_FRESH) {
            match timeout(limits::ANSWER_TIMEOUT, list(link)).await {
                Ok(Some(tools)) => *self.tools.lock() = Some(tools),
                _ => tracing::warn!("cannot read the server's list of tools"),
            }
            *last_read = Some(Instant::now());
        }
    }

    pub async fn keep_fresh(&self, link: &Link) -> Infallible {
        let mut changes = link.channel.calls.changes();
        loop {
            let announced = async {
                while changes.recv().await.is_ok_and(|change| change.method != method::TOOLS_CHANGED) {}
            };
            _ = timeout(limits::TOOLS_INTERVAL, announced).await;
            sleep(limits::TOOLS_FRESH).await;
            changes = changes.resubscribe();
            self.refresh(link).await;
        }
    }

    pub fn toolset(&self) -> Option<Toolset> {
        self.tools.lock().as_ref().map(|tools| tools.set.clone())
    }

    pub fn summary(&self) -> Option<ToolSummary> {
        let tools = self.tools.lock();
        let set = &tools.as_ref()?.set;
        let tools = &set.0;
        let names = tools
            .keys()
            .take(limits::REPORTED_TOOLS)
            .map(|name| format!("{name:.0$}", limits::REPORTED_NAME));
        Some(ToolSummary {
            count: tools.len().try_into().unwrap_or(i32::MAX),
            digest: set.digest(),
            names: names.collect(),
        })
    }
}

async fn list(link: &Link) -> Option<Tools> {
    let mut tools = Tools::default();
    if !link.profile.serves("tools") {
        return Some(tools);
    }
    let mut cursor = None;
    for _ in 0..MOST_PAGES {
        let page =
            link.ask(method::LIST_TOOLS, Object::default().with_some("cursor", cursor.clone())).await.ok()?;
        for listed in page.get("tools")?.items()? {
            let listed: Value = listed.read()?;
            let name = listed["name"].as_str()?;
            tools.mirrors.insert(name.to_owned(), params::mirrors(&listed["inputSchema"]).into());
            tools.set.0.insert(name.to_owned(), Tool::of(&listed));
        }
        cursor = next_cursor(&page, cursor.as_ref());
        if cursor.is_none() {
            return Some(tools);
        }
    }
    None
}
