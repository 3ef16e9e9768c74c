//! What all requests to one replica share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::core::refusal::Refusal;
use super::core::ring::Ring;
use super::core::settings::Settings;
use super::core::sites::{Site, Sites};
use super::core::tokens::Tokens;
use super::store::{KeyStore, Locks, Mirror, People};
use super::upstream::{Documents, Provider, Services};

pub struct Broker {
    pub settings: Arc<Settings>,
    pub keys: Arc<KeyStore>,
    pub people: People,
    pub sites: Arc<Mirror<Site>>,
    pub provider: Provider,
    pub services: Services,
    pub documents: Documents,
    /// So that one request of a replica's waits for a renewal, and the others for that one.
    pub renewing: Locks,
    /// By service, or by person and service, until when no renewal is tried, and what is said meanwhile.
    pub setbacks: Mutex<HashMap<String, (Instant, Option<Refusal>)>>,
    /// By person and service.
    pub exchanged: Mutex<HashMap<(String, String), Tokens>>,
    /// What must finish before the replica stops, even if its client has left.
    pub work: TaskTracker,
}

impl Broker {
    pub fn ring(&self) -> Arc<Ring> {
        self.keys.ring()
    }

    pub fn sites<T>(&self, read: impl FnOnce(Sites) -> T) -> T {
        read(Sites(&self.sites.all()))
    }

    pub fn is_ready(&self) -> bool {
        self.is_listed() && self.keys.is_in_touch()
    }

    pub fn is_listed(&self) -> bool {
        self.people.is_listed() && self.sites.is_listed()
    }
}
