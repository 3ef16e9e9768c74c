//! Which change notifications a listener wants.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::message::Invocation;
use super::names::method;
use super::profile::Profile;

/// The `notifications` member of `subscriptions/listen`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Filter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resources_list_changed: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub resource_subscriptions: BTreeSet<String>,
}

impl Filter {
    pub fn all_lists() -> Self {
        Self::legacy(BTreeSet::new())
    }

    /// What a legacy client hears on its stream.
    pub fn legacy(resource_subscriptions: BTreeSet<String>) -> Self {
        Self {
            tools_list_changed: true,
            prompts_list_changed: true,
            resources_list_changed: true,
            resource_subscriptions,
        }
    }

    /// The part of the filter that the adapter can honour, with a server that has those lists.
    pub fn lists_of(self, server: &Profile) -> Self {
        Self {
            tools_list_changed: self.tools_list_changed && server.serves("tools"),
            prompts_list_changed: self.prompts_list_changed && server.serves("prompts"),
            resources_list_changed: self.resources_list_changed && server.serves("resources"),
            resource_subscriptions: BTreeSet::new(),
        }
    }

    /// The part of the filter that the server says it can honour.
    pub fn within(mut self, server: &Profile) -> Self {
        self.tools_list_changed &= server.offers("tools", "listChanged");
        self.prompts_list_changed &= server.offers("prompts", "listChanged");
        self.resources_list_changed &= server.offers("resources", "listChanged");
        if !server.offers("resources", "subscribe") {
            self.resource_subscriptions.clear();
        }
        self
    }

    fn lists(&self) -> impl Iterator<Item = &'static str> {
        let all = [
            (self.tools_list_changed, method::TOOLS_CHANGED),
            (self.prompts_list_changed, method::PROMPTS_CHANGED),
            (self.resources_list_changed, method::RESOURCES_CHANGED),
        ];
        all.into_iter().filter_map(|(is_wanted, method)| is_wanted.then_some(method))
    }

    /// What it asks to hear of: each list by its notification's method, and each resource by its URI.
    pub fn topics(&self) -> Vec<String> {
        self.lists().map(String::from).chain(self.resource_subscriptions.iter().cloned()).collect()
    }

    pub fn wants(&self, change: &Invocation) -> bool {
        match change.method.as_str() {
            method::RESOURCE_UPDATED => {
                topics_of(&subject(change)).any(|it| self.resource_subscriptions.contains(it))
            }
            other => self.lists().any(|method| method == other),
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self)
    }
}

/// Whether a listen asks to hear of nothing but changes of lists.
pub fn is_for_lists_alone(listen: &Invocation) -> bool {
    listen.params.object("notifications").is_some_and(|filter| {
        filter
            .members()
            .all(|(name, it)| name.ends_with("ListChanged") || it.is_null() || it.as_bytes() == b"[]")
    })
}

/// What a change is about, in the form of [`Filter::topics`].
pub fn subject(change: &Invocation) -> Cow<'_, str> {
    match change.method.as_str() {
        method::RESOURCE_UPDATED => change.params.text("uri").unwrap_or_default(),
        other => other.into(),
    }
}

/// An update may name a resource inside the one that was subscribed to.
pub fn topics_of(uri: &str) -> impl Iterator<Item = &str> {
    let parents = uri.match_indices(['/', '?', '#']).flat_map(|(at, _)| [&uri[..at], &uri[..=at]]);
    std::iter::once(uri).chain(parents)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::object;

    #[test]
    fn a_subscription_covers_what_is_inside_its_resource_and_no_namesake() {
        for (subscribed, updated, wanted) in [
            ("file:///a", "file:///a", true),
            ("file:///a", "file:///a/b/c", true),
            ("file:///a/", "file:///a/b", true),
            ("db://t", "db://t?row=1", true),
            ("file:///a", "file:///ab", false),
            ("file:///a/b", "file:///a", false),
        ] {
            let update =
                Invocation::new(method::RESOURCE_UPDATED, object(&format!(r#"{{"uri":"{updated}"}}"#)));
            assert_eq!(
                Filter::legacy([subscribed.into()].into()).wants(&update),
                wanted,
                "{subscribed} {updated}"
            );
        }
    }
}
