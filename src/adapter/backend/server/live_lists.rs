//! What the server lists: its tools, for the report and for `Mcp-Param-*`, and digests to tell clients of changes by.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use http::HeaderMap;
use serde_json::json;
use tokio::sync::{MutexGuard, Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::approval::Approval;
use super::link::{Link, OnUnknown};
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::lists::{self, Digests};
use crate::adapter::transport::{Call, Event, Purpose, Transport};
use crate::api::ToolSummary;
use crate::contract::{Tool, Toolset};
use crate::protocol::error::{METHOD_NOT_FOUND, RpcError};
use crate::protocol::json::{Json, Object, is_alike};
use crate::protocol::message::Invocation;
use crate::protocol::names::List;
use crate::protocol::paging::{MOST_PAGES, next_cursor};
use crate::protocol::params::{self, Mirror};
use crate::protocol::profile::own_request;
use crate::protocol::subscription::Filter;

#[derive(Default)]
struct Tools {
    mirrors: BTreeMap<String, Arc<[Mirror]>>,
    /// Those that a legacy server runs only as tasks.
    need_tasks: BTreeSet<String>,
    read_only: BTreeSet<String>,
    set: Toolset,
    /// As the server wrote them.
    listed: Vec<Json>,
    /// Those of which a client's list has since had a definition that is not approved.
    doubted: BTreeSet<String>,
    read: Option<Instant>,
}

impl Tools {
    /// Whether the server can be taken to have the tool still as it is here.
    fn vouch_for(&self, name: &str, now: Instant) -> bool {
        !self.doubted.contains(name) && self.read.is_some_and(|read| now - read < limits::TOOLS_TRUSTED)
    }
}

pub struct LiveLists {
    transport: Transport,
    tools: parking_lot::Mutex<Option<Tools>>,
    /// Held while the tools are read. It has when that last ended, and whether it was quick and succeeded.
    last_read: tokio::sync::Mutex<Option<(Instant, bool)>>,
    pub digests: watch::Sender<Digests>,
    pub(super) approval: Approval,
    /// A client's list has shown a change that the server did not announce.
    outdated: Notify,
}

impl LiveLists {
    pub(super) fn new(transport: Transport, approval: Approval) -> Self {
        Self {
            transport,
            tools: Default::default(),
            last_read: Default::default(),
            digests: Default::default(),
            approval,
            outdated: Notify::new(),
        }
    }

    /// Checks a call's headers. The tools may have changed, so they are read again before a call is
    /// refused, or let through as a call to an unknown tool.
    pub async fn check(&self, link: &Link, headers: &HeaderMap, call: &Invocation) -> Result<(), RpcError> {
        let name = call.name().unwrap_or_default();
        let verdict =
            || Some(self.mirrors(&name)?.iter().try_for_each(|mirror| mirror.check(headers, &call.params)));
        if let Some(Ok(())) = verdict() {
            return Ok(());
        }
        Box::pin(self.refresh_if_cheap(link)).await;
        verdict().unwrap_or(Ok(()))
    }

    /// Writes a call's headers.
    pub async fn write(&self, link: &Link, call: &Invocation, headers: &mut HeaderMap) {
        let name = call.name().unwrap_or_default();
        if self.mirrors(&name).is_none() {
            Box::pin(self.refresh_if_cheap(link)).await;
        }
        for mirror in self.mirrors(&name).unwrap_or_default().iter() {
            mirror.write(&call.params, headers);
        }
    }

    pub fn mirrors(&self, tool: &str) -> Option<Arc<[Mirror]>> {
        self.tools.lock().as_ref()?.mirrors.get(tool).cloned()
    }

    /// Whether the server lists a tool that takes these arguments. If it lists nothing, it may take any.
    pub fn takes_call(&self, tool: &str, arguments: Option<&Json>) -> bool {
        let tools = self.tools.lock();
        let kinds =
            |arguments: &Object| arguments.members().map(|(name, it)| (name.to_owned(), it.kind())).collect();
        let given = arguments.and_then(Json::object).as_ref().map(kinds).unwrap_or_default();
        tools.as_ref().is_none_or(|tools| tools.set.0.get(tool).is_some_and(|tool| tool.takes(&given)))
    }

    /// A page of `tools/list` on its way to a client, without what is not approved.
    pub fn screen(&self, page: Object) -> Object {
        if !self.approval.is_needed() {
            return page;
        }
        let is_approved = |item: &Json| {
            let Some((name, tool)) = Tool::read(item).map(|(name, it)| (name, Tool::of(&it))) else {
                return false;
            };
            self.approval.covers(&name, &tool) || {
                self.doubt(name, &tool);
                false
            }
        };
        let approved =
            Vec::from_iter(page.get("tools").and_then(Json::items).into_iter().flatten().filter(is_approved));
        // A lax parser would take a member in another letter case for the list.
        let others = Vec::from_iter(page.members().map(|(name, _)| name).filter(|it| is_alike(it, "tools")));
        page.clone().without(&others).with("tools", approved)
    }

    fn doubt(&self, name: String, seen: &Tool) {
        if let Some(tools) = self.tools.lock().as_mut().filter(|tools| tools.set.0.get(&name) != Some(seen)) {
            tools.doubted.extend(tools.set.0.contains_key(&name).then_some(name));
            self.outdated.notify_one();
        }
    }

    /// By the last list. One caller's own list may differ from everyone's, so it only has the tools read again.
    pub async fn is_approved(&self, link: &Link, name: &str) -> bool {
        let verdict = || {
            let tools = self.tools.lock();
            let Some(tools) = &*tools else { return Some(false) };
            let is_covered = tools.set.0.get(name).is_some_and(|tool| self.approval.covers(name, tool));
            (!is_covered || tools.vouch_for(name, Instant::now())).then_some(is_covered)
        };
        if verdict().is_none() {
            let last_read = self.last_read.lock().await;
            if verdict().is_none() {
                self.read_tools(link, last_read).await;
            }
        }
        verdict() == Some(true)
    }

    /// None if no list that can be trusted has the tool.
    pub fn is_read_only(&self, name: &str) -> Option<bool> {
        let tools = self.tools.lock();
        let tools =
            tools.as_ref().filter(|it| it.set.0.contains_key(name) && it.vouch_for(name, Instant::now()))?;
        Some(tools.read_only.contains(name))
    }

    /// Reads the tools if the last list is too old to say anything of this one, or lacks it.
    pub async fn refresh_for(&self, link: &Link, name: &str) {
        match self.is_read_only(name) {
            Some(_) => {}
            None if self.may_have(name) => _ = self.refresh(link, limits::TOOLS_FRESH).await,
            None => self.refresh_if_cheap(link).await,
        }
    }

    pub fn hidden(&self) -> Vec<String> {
        let tools = self.tools.lock();
        let all = tools.iter().flat_map(|tools| &tools.set.0);
        all.filter(|(name, tool)| !self.approval.covers(name, tool)).map(|(name, _)| name.clone()).collect()
    }

    /// The tools as the server wrote them.
    pub(super) fn listed(&self) -> Option<Vec<Json>> {
        self.tools.lock().as_ref().map(|it| it.listed.clone())
    }

    /// False only for a tool that is known not to exist.
    pub fn may_have(&self, tool: &str) -> bool {
        self.tools.lock().as_ref().is_none_or(|tools| tools.set.0.contains_key(tool))
    }

    pub fn needs_task(&self, call: &Invocation) -> bool {
        let tools = self.tools.lock();
        let names = tools.as_ref().map(|tools| &tools.need_tasks).filter(|names| !names.is_empty());
        names.is_some_and(|names| call.name().is_some_and(|name| names.contains(&*name)))
    }

    /// In a call's path, so not if the list is slow, fails, or costs a request that a client needs.
    async fn refresh_if_cheap(&self, link: &Link) {
        let was_quick = self.last_read.try_lock().map_or_else(
            |_| self.tools.lock().is_some() && *link.page_time.lock() < limits::TOOLS_FRESH / 10,
            |last| last.is_some_and(|(_, was_quick)| was_quick),
        );
        if was_quick && !self.transport.is_rate_limited() {
            _ = timeout(limits::TOOLS_FRESH, self.refresh(link, limits::TOOLS_FRESH)).await;
        }
    }

    /// Reads the tools, unless that was done within `fresh`. If it fails the last list stays: readiness
    /// must not depend on whatever the server needs in order to list its tools. Says whether it read them.
    pub async fn refresh(&self, link: &Link, fresh: Duration) -> bool {
        let last_read = self.last_read.lock().await;
        last_read.is_none_or(|(ended, _)| ended.elapsed() >= fresh) && self.read_tools(link, last_read).await
    }

    async fn read_tools(&self, link: &Link, mut last_read: MutexGuard<'_, Option<(Instant, bool)>>) -> bool {
        // So it stays if the reader gives up.
        let (began, _) = *last_read.insert((Instant::now(), false));
        let Some(tools) = list_tools(link).await else {
            tracing::warn!("cannot read the server's list of tools");
            return false;
        };
        self.publish(List::Tools, tools.set.digest().as_bytes());
        self.approval.saw(&tools.set);
        *self.tools.lock() = Some(Tools { read: Some(Instant::now()), ..tools });
        *last_read = Some((Instant::now(), began.elapsed() < limits::TOOLS_FRESH));
        true
    }

    /// Reads one list for the sake of its digest. Says whether the server gave it.
    pub async fn read(&self, link: &Link, list: List) -> bool {
        if list == List::Tools {
            return self.refresh(link, Duration::ZERO).await;
        }
        if !link.profile.serves(list.capability()) {
            return false;
        }
        let Ok((items, _)) = items(link, list.method(), list.capability(), limits::COMPARED_PAGES).await
        else {
            return false;
        };
        let templates = match list {
            List::Resources if link.on_unknown != OnUnknown::Fails => {
                self::items(link, "resources/templates/list", "resourceTemplates", limits::COMPARED_PAGES)
                    .await
                    .ok()
            }
            _ => None,
        };
        let all = items.into_iter().chain(templates.into_iter().flat_map(|(items, _)| items));
        let digests = BTreeSet::from_iter(all.map(|item| lists::digest(item.as_bytes())));
        self.publish(list, json!(digests).to_string().as_bytes());
        true
    }

    fn publish(&self, list: List, content: &[u8]) {
        let digest = lists::digest(content);
        self.digests.send_if_modified(|all| std::mem::replace(&mut all[list as usize], digest) != digest);
    }

    /// Reads every list now, each again when the server announces a change, and the tools once in a while too.
    /// `first` is told whether the first reading got any.
    pub async fn keep_fresh(&self, link: &Link, first: impl FnOnce(bool)) -> Infallible {
        let listen = || link.channel.changes(&Filter::all_lists(), None).ok();
        let (mut changes, mut first, mut stale) = (listen(), Some(first), [true; 3]);
        loop {
            let mut got_any = false;
            for list in List::ALL.into_iter().filter(|list| stale[*list as usize]) {
                got_any |= self.read(link, list).await;
            }
            first.take().into_iter().for_each(|first| first(got_any));
            let is_sparing = self.transport.is_rate_limited();
            let unasked = match self.tools.lock().is_some() {
                true if is_sparing && !self.approval.is_needed() => 60 * limits::TOOLS_INTERVAL,
                false if !is_sparing => limits::LIST_PROBE_INTERVAL,
                _ => limits::TOOLS_INTERVAL,
            };
            let mut due = Instant::now() + unasked;
            stale = [false; 3];
            while let Ok(change) = timeout_at(due, self.next_change(&mut changes)).await {
                if change.is_none() {
                    changes = listen();
                }
                let announced = |list: &List| change.as_ref().is_none_or(|it| it.method == list.changed());
                for list in List::ALL.into_iter().filter(announced) {
                    stale[list as usize] = true;
                    due = due.min(
                        Instant::now()
                            + if is_sparing { limits::SPARING_INTERVAL } else { limits::TOOLS_FRESH },
                    );
                }
            }
            stale[List::Tools as usize] |= stale == [false; 3] || self.is_older_than(unasked);
        }
    }

    /// None if some were missed. On a link that has ended there is never another.
    async fn next_change(&self, changes: &mut Option<Call>) -> Option<Invocation> {
        tokio::select! {
            () = self.outdated.notified() => Some(Invocation::list_changed(List::Tools)),
            Some(event) = OptionFuture::from(changes.as_mut().map(Call::next)) => {
                if let Event::Notification(change) = event { Some(change) } else { None }
            }
        }
    }

    fn is_older_than(&self, age: Duration) -> bool {
        self.last_read.try_lock().is_ok_and(|last| last.is_none_or(|(ended, _)| ended.elapsed() >= age))
    }

    pub fn toolset(&self) -> Option<Toolset> {
        self.tools.lock().as_ref().map(|tools| tools.set.clone())
    }

    pub fn summary(&self) -> Option<ToolSummary> {
        let (hidden, tools) = (self.hidden(), self.tools.lock());
        let Tools { set, read_only, .. } = tools.as_ref()?;
        Some(ToolSummary {
            count: set.0.len().try_into().unwrap_or(i32::MAX),
            digest: set.digest(),
            names: reported(set.0.keys()),
            read_only: reported(read_only.iter()),
            hidden: reported(hidden.iter()),
        })
    }
}

fn reported<'n>(names: impl Iterator<Item = &'n String>) -> Vec<String> {
    names.take(limits::REPORTED_TOOLS).map(|name| format!("{name:.0$}", limits::REPORTED_NAME)).collect()
}

async fn list_tools(link: &Link) -> Option<Tools> {
    let (mut tools, is_declared) = (Tools::default(), link.profile.serves("tools"));
    if !is_declared && link.on_unknown == OnUnknown::Fails {
        return Some(tools);
    }
    let listed = match items(link, List::Tools.method(), "tools", MOST_PAGES).await {
        Ok((listed, true)) => listed,
        Err(Failure::Rpc(error)) if !is_declared || error.code == METHOD_NOT_FOUND => Vec::new(),
        Err(Failure::InvalidResponse) if !is_declared => Vec::new(),
        _ => return None,
    };
    tools.read_only = read_only(&listed);
    for item in listed {
        let Some((name, tool)) = Tool::read(&item) else { continue };
        tools.listed.push(item);
        tools.mirrors.insert(name.clone(), params::mirrors(&tool["inputSchema"]).into());
        tools.need_tasks.extend((tool["execution"]["taskSupport"] == "required").then(|| name.clone()));
        tools.set.0.insert(name, Tool::of(&tool));
    }
    Some(tools)
}

/// A name that is listed twice counts only if both entries have the mark.
pub(super) fn read_only(listed: &[Json]) -> BTreeSet<String> {
    let names = |is_marked: bool| -> BTreeSet<String> {
        let alike = listed.iter().filter(|it| Tool::is_read_only(it) == is_marked);
        alike.filter_map(|it| it.object()?.read("name")).collect()
    };
    &names(true) - &names(false)
}

/// The items on at most so many pages, and whether those were all.
pub(super) async fn items(
    link: &Link,
    method: &str,
    member: &str,
    pages: usize,
) -> Result<(Vec<Json>, bool), Failure> {
    let (mut items, mut cursor) = (Vec::new(), None);
    for _ in 0..pages {
        let request =
            own_request(link.profile.era, method, Object::default().with_some("cursor", cursor.clone()));
        let (began, call) = (
            Instant::now(),
            link.channel.call(request, Purpose::OwnCall, Client::own(&HeaderMap::new())).await?,
        );
        let page = timeout(limits::PAGE_TIMEOUT, call.outcome())
            .await
            .map_err(|_| Failure::Timeout(limits::PAGE_TIMEOUT))??;
        if member == link.some_list().capability() {
            *link.page_time.lock() = began.elapsed();
        }
        items.extend(page.get(member).and_then(Json::items).ok_or(Failure::InvalidResponse)?);
        cursor = next_cursor(&page, cursor.as_ref());
        if cursor.is_none() {
            return Ok((items, true));
        }
    }
    Ok((items, false))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_cannot_be_read_again_stops_vouching_for_its_tools() {
        let now = Instant::now();
        let tools = Tools { read: Some(now), ..Tools::default() };
        assert!(tools.vouch_for("echo", now + limits::TOOLS_INTERVAL + limits::PAGE_TIMEOUT));
        assert!(!tools.vouch_for("echo", now + limits::TOOLS_TRUSTED));
    }
}
