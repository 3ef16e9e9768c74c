//! What all requests to one server share.

use std::sync::Arc;

use super::guard::Issuers;
use super::guard::load::{InFlight, Streams};
use super::peers::Peers;
use super::sessions::Sessions;
use super::settings::LiveSettings;
use crate::adapter::backend::Backend;
use crate::adapter::core::drain::Drain;

pub struct Endpoint {
    pub backend: Backend,
    pub(super) settings: LiveSettings,
    pub(super) peers: Peers,
    pub(super) drain: Arc<Drain>,
    /// The revision to name in audit lines.
    pub(super) revision: Option<u32>,
    pub(super) issuers: Issuers,
    pub(super) sessions: Sessions,
    pub(super) streams: Streams,
    pub(super) calls: InFlight,
}

impl Endpoint {
    pub fn new(
        backend: Backend,
        settings: LiveSettings,
        peers: Peers,
        drain: Arc<Drain>,
        revision: Option<u32>,
    ) -> Self {
        Self {
            backend,
            settings,
            peers,
            drain,
            revision,
            issuers: Issuers::default(),
            sessions: Sessions::default(),
            streams: Streams::default(),
            calls: InFlight::default(),
        }
    }
}
