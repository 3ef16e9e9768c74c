//! Which change notifications a listener wants.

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
    /// What a legacy client hears on its stream.
    pub fn legacy(resource_subscriptions: BTreeSet<String>) -> Self {
        Self {
            tools_list_changed: true,
            prompts_list_changed: true,
            resources_list_changed: true,
            resource_subscriptions,
        }
    }

    /// The part of the filter that the server can honour.
    pub fn within(mut self, server: &Profile) -> Self {
        self.tools_list_changed &= server.offers("tools", "listChanged");
        self.prompts_list_changed &= server.offers("prompts", "listChanged");
        self.resources_list_changed &= server.offers("resources", "listChanged");
        if !server.offers("resources", "subscribe") {
            self.resource_subscriptions.clear();
        }
        self
    }

    pub fn wants(&self, change: &Invocation) -> bool {
        match change.method.as_str() {
            method::TOOLS_CHANGED => self.tools_list_changed,
            method::PROMPTS_CHANGED => self.prompts_list_changed,
            method::RESOURCES_CHANGED => self.resources_list_changed,
            method::RESOURCE_UPDATED => change
                .params
                .read::<String>("uri")
                .is_some_and(|uri| self.resource_subscriptions.contains(&uri)),
            _ => false,
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self)
    }
}
