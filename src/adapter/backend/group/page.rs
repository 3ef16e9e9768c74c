//! One page of a gateway's list, out of its members' lists.

use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::json;

use super::gather::Gathered;
use super::items::{Item, Items};
use super::rewrite::kind_of;
use super::roster::Roster;
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::tokens::Cursor;
use crate::adapter::core::{limits, tool_search};
use crate::contract::LONGEST_TOOL_NAME;
use crate::pattern::matches_pattern;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::{Listing, meta};

static SEARCH_TOOLS: LazyLock<Items> = LazyLock::new(|| {
    Items::new(tool_search::definitions().map(|(name, tool)| Item::new((name.into(), tool.into()))).into())
});

/// The name after which the requested page begins.
pub fn start(context: &CallContext, request: &Invocation) -> Result<Option<String>, Failure> {
    let Some(token) = request.params.get("cursor").filter(|it| !it.is_null() && it.as_bytes() != b"\"\"")
    else {
        return Ok(None);
    };
    let cursor = context.unseal::<Cursor>(&token.text().unwrap_or_default(), &request.method);
    cursor
        .map(|it| Some(it.0))
        .map_err(|why| Failure::invalid_params(format!("This cursor {}: list again without it", why.cause())))
}

/// What a caller may use of what was gathered.
pub struct Visible<'r> {
    pub context: &'r CallContext<'r>,
    pub roster: &'r Roster,
    pub listing: Listing,
    pub gathered: &'r Gathered,
}

impl<'r> Visible<'r> {
    /// In the order of their names. A name that would lead to another member is left out.
    pub fn after(&self, start: Option<&'r str>) -> impl Iterator<Item = &'r Item> {
        let Self { context, roster, listing, gathered } = *self;
        let is_taken = move |name: &str| {
            roster
                .route(kind_of(listing.list), name)
                .is_some_and(|(member, _)| !member.spec.prefix.is_empty())
                || (listing == Listing::TOOLS
                    && roster.in_force.policy.tool_search().is_some()
                    && tool_search::is_own(name))
        };
        let lists = gathered.lists.iter().map(move |(member, items)| {
            items
                .after(start)
                .iter()
                .filter(move |item| !member.spec.prefix.is_empty() || !is_taken(&item.name))
        });
        lists
            .kmerge_by(|a, b| a.name < b.name)
            .filter(move |item| context.grants.shows(listing.list, &item.name, &item.json))
    }

    pub fn page(&self, start: Option<&'r str>) -> Object {
        let policy = &self.roster.in_force.policy;
        let search = policy.tool_search().filter(|_| self.listing == Listing::TOOLS);
        let is_listed = |item: &&Item| {
            search
                .is_none_or(|it| it.always_listed.iter().any(|pattern| matches_pattern(pattern, &item.name)))
                && !(self.listing == Listing::TOOLS && self.is_made_too_long(&item.name))
        };
        let own = search.map_or(&[][..], |_| SEARCH_TOOLS.after(start));
        let mut rest = self.after(start).filter(is_listed).merge_by(own, |a, b| a.name < b.name).peekable();

        let (mut items, mut size) = (Vec::new(), 0);
        while let Some(item) = rest.next_if(|item| {
            items.is_empty()
                || (items.len() < limits::PAGE_ITEMS && size + item.size() <= policy.response_size)
        }) {
            size += item.size();
            items.push(item);
        }
        let last = items.last().filter(|_| rest.peek().is_some());
        let cursor = last.map(|item| self.context.seal(&Cursor(item.name.to_string()), self.listing.method));
        let page = Object::default()
            .with(self.listing.member, Vec::from_iter(items.iter().map(|item| item.json.clone())))
            .with_some("nextCursor", cursor.as_deref())
            .with("ttlMs", self.gathered.fresh_for.as_millis() as u64)
            .with("cacheScope", "private");
        self.complete(page)
    }

    /// Makes a result of it, which names the members that it lacks.
    pub fn complete(&self, result: Object) -> Object {
        let missing = Some(&self.gathered.missing).filter(|it| !it.is_empty());
        result.with("resultType", "complete").with_some("_meta", missing.map(|it| json!({meta::MISSING: it})))
    }

    fn is_made_too_long(&self, tool: &str) -> bool {
        let has_prefix = || {
            self.roster
                .route(kind_of(self.listing.list), tool)
                .is_some_and(|(it, _)| !it.spec.prefix.is_empty())
        };
        tool.len() > LONGEST_TOOL_NAME && tool.chars().count() > LONGEST_TOOL_NAME && has_prefix()
    }
}
