//! A channel whose server has said who it is.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::{Mutex, OnceCell};

use super::changes::{Changes, Subscribers};
use super::channel::Channel;
use crate::adapter::limits;
use crate::adapter::reply::Outcome;
use crate::api::ServerSummary;
use crate::protocol::Era;
use crate::protocol::json::{Json, Object};
use crate::protocol::names::method;
use crate::protocol::profile::{Profile, own_request};
use crate::protocol::subscription::Filter;

pub struct Link {
    pub channel: Channel,
    pub server: Profile,
    /// Whether the server refuses an unknown method properly. Some ignore it, and some die of it.
    pub(super) takes_any_method: bool,
    pub(super) subscribers: Subscribers,
    /// Held by the one call whose client would get a legacy process's questions.
    pub(super) turn: Arc<Mutex<()>>,
    /// Whether the modern server behind this link also takes `initialize`, once that was tried.
    pub(super) also_legacy: OnceCell<bool>,
    pub(super) failed_initialize: AtomicBool,
}

impl Link {
    pub(super) fn new(channel: Channel, server: Profile, takes_any_method: bool) -> Self {
        Self {
            channel,
            server,
            takes_any_method,
            subscribers: Subscribers::default(),
            turn: Arc::default(),
            also_legacy: OnceCell::new(),
            failed_initialize: AtomicBool::new(false),
        }
    }

    /// Whether a request may be sent to this legacy server.
    pub fn understands(&self, method: &str) -> bool {
        method::capability(method).map_or(self.takes_any_method, |capability| self.server.serves(capability))
    }

    /// Whether something that the server has not declared may be tried on it.
    pub fn survives_the_unknown(&self) -> bool {
        self.server.era == Era::Modern || self.takes_any_method
    }

    /// A request of the adapter's own, in the server's era.
    pub async fn ask(&self, method: &str, params: Object) -> Outcome {
        self.channel.ask(own_request(self.server.era, method, params)).await
    }

    /// A legacy server's changes that pass `filter`.
    pub async fn follow(self: &Arc<Self>, filter: Filter) -> Changes {
        Changes::follow(self.clone(), filter).await
    }

    pub(super) fn summary(&self) -> ServerSummary {
        let info = self.server.info.as_ref().and_then(Json::object).unwrap_or_default();
        let text =
            |key| format!("{:.1$}", info.read::<String>(key).unwrap_or_default(), limits::REPORTED_NAME);
        let eras: &[&str] = match (self.server.era, self.also_legacy.get()) {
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
