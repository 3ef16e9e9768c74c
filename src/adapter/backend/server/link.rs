//! A channel whose server has said who it is.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;

use crate::adapter::core::limits;
use crate::adapter::core::reply::Outcome;
use crate::adapter::transport::Channel;
use crate::api::ServerSummary;
use crate::protocol::error::RpcError;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;
use crate::protocol::names::{List, method};
use crate::protocol::profile::{Profile, own_request};
use crate::protocol::{Era, shape};

/// What a server does with a method that it does not know, as `server/discover` showed.
#[derive(Clone, Copy, PartialEq)]
pub enum OnUnknown {
    Refuses,
    /// It answers with some other error, as one does that knows only the protocol's own methods.
    Stumbles,
    /// It says nothing, or it ends.
    Fails,
}

pub struct Link {
    pub channel: Channel,
    pub profile: Profile,
    pub(super) on_unknown: OnUnknown,
    /// Whether one caller's request could end a process that the others use.
    pub(super) is_shared_process: bool,
    /// Whether it is legacy only because `server/discover` failed in a way that may pass.
    pub(super) is_provisional: bool,
    /// Whether it only stands in for a server that talks to nobody but people.
    pub(super) is_locked: bool,
    /// Whether the server must be asked for a list to see that it is alive.
    pub(super) ignores_ping: AtomicBool,
    /// How long it last took over a page of a list.
    pub(super) page_time: parking_lot::Mutex<Duration>,
    /// How many listeners want each resource. The server has one subscription for all of them.
    pub(super) subscribers: Mutex<HashMap<String, usize>>,
    /// Held by the one call whose client would get a legacy process's questions.
    pub(super) turn: Arc<Mutex<()>>,
    /// Whether the modern server behind this link also takes `initialize`, once that was tried.
    pub(super) also_legacy: OnceCell<bool>,
    pub(super) failed_initialize: AtomicBool,
    /// The tools that are marked so in a person's own list, and when that was read.
    pub(super) read_only: Mutex<Option<(Instant, BTreeSet<String>)>>,
}

impl Link {
    pub(super) fn new(channel: Channel, profile: Profile, on_unknown: OnUnknown, is_process: bool) -> Self {
        Self {
            is_shared_process: is_process && channel.calls.is_for_everyone(),
            channel,
            profile,
            on_unknown,
            is_provisional: false,
            is_locked: false,
            ignores_ping: AtomicBool::new(on_unknown == OnUnknown::Fails),
            page_time: Default::default(),
            subscribers: Mutex::default(),
            turn: Arc::default(),
            also_legacy: OnceCell::new(),
            failed_initialize: AtomicBool::new(false),
            read_only: Mutex::default(),
        }
    }

    /// Refuses a request that could end this legacy server under other callers, or that it would never answer.
    pub fn check(&self, request: &Invocation) -> Result<(), RpcError> {
        if !self.understands(&request.method) {
            return Err(RpcError::method_not_found(&request.method));
        }
        if self.is_shared_process {
            shape::check(request)?;
            if self.on_unknown == OnUnknown::Fails {
                shape::check_strictly(request)?;
            }
        }
        Ok(())
    }

    /// Official clients send the protocol's own requests whatever a server declares, and many declare too little.
    pub fn understands(&self, method: &str) -> bool {
        match (self.on_unknown, method::capability(method)) {
            (OnUnknown::Refuses, _) | (OnUnknown::Stumbles, Some(_)) | (OnUnknown::Fails, Some("tools")) => {
                true
            }
            (OnUnknown::Fails, Some(capability)) => self.profile.serves(capability),
            (_, None) => method::is_about_tasks(method) && self.profile.serves("tasks"),
        }
    }

    pub fn can_lose_session(&self) -> bool {
        !self.is_shared_process && self.channel.is_stateful()
    }

    /// Whether an extension's message may be tried on the server.
    pub fn survives_the_unknown(&self) -> bool {
        self.on_unknown == OnUnknown::Refuses
    }

    /// A request of the adapter's own, in the server's era.
    pub async fn ask(&self, method: &str, params: Object) -> Outcome {
        self.channel.ask(own_request(self.profile.era, method, params)).await
    }

    /// The cheapest request that the server is known to answer.
    pub(super) fn probe(&self) -> &'static str {
        match self.profile.era {
            _ if self.ignores_ping.load(Ordering::Relaxed) => self.some_list().method(),
            Era::Modern => method::DISCOVER,
            Era::Legacy => method::PING,
        }
    }

    pub(super) fn some_list(&self) -> List {
        List::ALL.into_iter().find(|list| self.profile.serves(list.capability())).unwrap_or(List::Tools)
    }

    pub(super) fn summary(&self) -> ServerSummary {
        let info = self.profile.info.as_ref().and_then(Json::object).unwrap_or_default();
        let text =
            |key| format!("{:.1$}", info.read::<String>(key).unwrap_or_default(), limits::REPORTED_NAME);
        let eras: &[&str] = match (self.profile.era, self.also_legacy.get()) {
            (Era::Legacy, _) => &["legacy"],
            (Era::Modern, Some(true)) => &["modern", "legacy"],
            (Era::Modern, _) => &["modern"],
        };
        ServerSummary {
            name: text("name"),
            version: text("version"),
            eras: eras.iter().map(|era| (*era).to_owned()).collect(),
        }
    }
}
