//! A channel whose server has said who it is.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::{Mutex, OnceCell};

use crate::adapter::core::limits;
use crate::adapter::core::reply::Outcome;
use crate::adapter::transport::Channel;
use crate::api::ServerSummary;
use crate::protocol::Era;
use crate::protocol::json::{Json, Object};
use crate::protocol::names::method;
use crate::protocol::profile::{Profile, own_request};

pub struct Link {
    pub channel: Channel,
    pub profile: Profile,
    /// Whether the server refuses an unknown method properly. Some ignore it, and some die of it.
    pub(super) takes_any_method: bool,
    /// How many listeners want each resource. The server has one subscription for all of them.
    pub(super) subscribers: Mutex<HashMap<String, usize>>,
    /// Held by the one call whose client would get a legacy process's questions.
    pub(super) turn: Arc<Mutex<()>>,
    /// Whether the modern server behind this link also takes `initialize`, once that was tried.
    pub(super) also_legacy: OnceCell<bool>,
    pub(super) failed_initialize: AtomicBool,
}

impl Link {
    pub(super) fn new(channel: Channel, profile: Profile, takes_any_method: bool) -> Self {
        Self {
            channel,
            profile,
            takes_any_method,
            subscribers: Mutex::default(),
            turn: Arc::default(),
            also_legacy: OnceCell::new(),
            failed_initialize: AtomicBool::new(false),
        }
    }

    /// Whether a request may be sent to this legacy server.
    pub fn understands(&self, method: &str) -> bool {
        method::capability(method).map_or(self.takes_any_method, |capability| self.profile.serves(capability))
    }

    /// Whether something that the server has not declared may be tried on it.
    pub fn survives_the_unknown(&self) -> bool {
        self.profile.era == Era::Modern || self.takes_any_method
    }

    /// A request of the adapter's own, in the server's era.
    pub async fn ask(&self, method: &str, params: Object) -> Outcome {
        self.channel.ask(own_request(self.profile.era, method, params)).await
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
