//! The other replicas: who they are, and asking them.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{IpAddr, SocketAddr};

use futures::future::join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, timeout};

use super::settings::LiveSettings;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::tokens::Replica;

pub struct Peers {
    pub own: Replica,
    names: Vec<String>,
    settings: LiveSettings,
    started: Instant,
    resolved: tokio::sync::Mutex<(Option<Instant>, BTreeSet<SocketAddr>)>,
    newcomers: parking_lot::Mutex<HashMap<SocketAddr, Instant>>,
    /// When each of a canary's pods last took no call.
    skipped: parking_lot::Mutex<HashMap<SocketAddr, Instant>>,
}

impl Peers {
    pub fn new(own: Replica, names: Vec<String>, settings: LiveSettings) -> Self {
        Self {
            own,
            names,
            settings,
            started: Instant::now(),
            resolved: Default::default(),
            newcomers: Default::default(),
            skipped: Default::default(),
        }
    }

    /// Counts in a replica that has just started, which a DNS cache may hide for a while.
    pub fn welcome(&self, address: &str) {
        let mut newcomers = self.newcomers.lock();
        newcomers.retain(|_, since| since.elapsed() < limits::NEWCOMER);
        newcomers.extend(address.parse().map(|address| (address, Instant::now())));
    }

    pub fn is_canary(&self, replica: Replica) -> bool {
        replica.is_some_and(|it| self.canaries().contains(&it))
    }

    fn canaries(&self) -> Vec<SocketAddr> {
        self.settings
            .live_policy
            .read(|policy| policy.canary.as_ref().map(|it| it.pods.clone()).unwrap_or_default())
    }

    pub fn skip(&self, canary: SocketAddr) {
        let mut skipped = self.skipped.lock();
        skipped.retain(|_, since| since.elapsed() < limits::CANARY_SKIP);
        skipped.insert(canary, Instant::now());
    }

    pub fn is_skipped(&self, canary: SocketAddr) -> bool {
        self.skipped.lock().get(&canary).is_some_and(|since| since.elapsed() < limits::CANARY_SKIP)
    }

    /// Every replica but this one, and any canary's pods. If DNS fails, the last list stands.
    pub async fn others(&self) -> BTreeSet<SocketAddr> {
        let (when, known) = &mut *self.resolved.lock().await;
        if when.is_none_or(|when| when.elapsed() > limits::PEERS_FRESH) {
            let found = self.resolve().await;
            if !found.is_empty() {
                *known = found;
            }
            *when = Some(Instant::now());
        }
        let mut all = known.clone();
        let mut newcomers = self.newcomers.lock();
        newcomers.retain(|address, since| since.elapsed() < limits::NEWCOMER && !all.contains(address));
        all.extend(newcomers.keys().copied().chain(self.canaries()));
        all.retain(|address| Some(*address) != self.own);
        all
    }

    async fn resolve(&self) -> BTreeSet<SocketAddr> {
        let lookups = join_all(self.names.iter().map(tokio::net::lookup_host));
        let answers = timeout(limits::PEERS_FRESH, lookups).await.unwrap_or_default();
        answers.into_iter().filter_map(Result::ok).flatten().collect()
    }

    /// How many of these addresses take no connection. A sibling that cannot be reached would count as gone.
    pub async fn unreachable(&self, addresses: &[IpAddr]) -> usize {
        let Some(own) = self.own else { return 0 };
        let connect = |ip: &IpAddr| timeout(limits::SIBLING_CONNECT, TcpStream::connect((*ip, own.port())));
        // One that refuses can be reached, and has just stopped.
        let is_cut_off = |tried: &Result<io::Result<_>, Elapsed>| match tried {
            Ok(answer) => {
                answer.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::ConnectionRefused)
            }
            Err(_) => true,
        };
        join_all(addresses.iter().map(connect)).await.into_iter().filter(is_cut_off).count()
    }

    /// Whether DNS has never named even this replica, for longer than a cache could explain.
    pub async fn lack_dns(&self) -> bool {
        self.started.elapsed() > limits::NEWCOMER && {
            self.others().await;
            self.resolved.lock().await.1.is_empty()
        }
    }

    /// Says whether the peer took it in time.
    pub async fn tell(&self, peer: SocketAddr, path: &str, body: &impl Serialize) -> bool {
        let (settings, body) = (self.settings.now(), serde_json::json!(body).to_string());
        let told = timeout(limits::SIBLING_CONNECT, settings.tls.post(peer, path, body.into(), 64)).await;
        matches!(told, Ok(Ok(true)))
    }

    /// A peer's answer, or none if it is gone. One that is there but says nothing is a failure.
    pub async fn get<T: DeserializeOwned>(
        &self,
        peer: SocketAddr,
        path: &str,
        limit: usize,
    ) -> Result<Option<T>, Failure> {
        match self.settings.now().tls.ask(peer, path, limit).await {
            Err(error) if error.is::<Elapsed>() => Err(Failure::PeerStalled),
            answer => Ok(answer.ok()),
        }
    }
}
