//! The other replicas: who they are, and sending them a client's request.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;

use bytes::Bytes;
use futures::future::join_all;
use futures::stream;
use http::HeaderMap;
use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST, TE, TRANSFER_ENCODING, UPGRADE};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Incoming;
use serde::de::DeserializeOwned;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, timeout};

use super::tokens::Replica;
use crate::adapter::arrival::{Arrival, Sender};
use crate::adapter::failure::Failure;
use crate::adapter::limits;
use crate::adapter::reply::{self, Response};
use crate::adapter::settings::Live;
use crate::adapter::telemetry::METRICS;
use crate::contract::MCP_PATH;

pub struct Peers {
    pub own: Replica,
    names: Vec<String>,
    settings: Live,
    resolved: tokio::sync::Mutex<(Option<Instant>, BTreeSet<SocketAddr>)>,
    newcomers: parking_lot::Mutex<HashMap<SocketAddr, Instant>>,
}

impl Peers {
    /// The query that marks an offer.
    pub const OFFER: &str = "offer";

    pub fn new(own: Replica, names: Vec<String>, settings: Live) -> Self {
        Self { own, names, settings, resolved: Default::default(), newcomers: Default::default() }
    }

    /// Counts in a replica that has just started, which a DNS cache may hide for a while.
    pub fn welcome(&self, address: &str) {
        let mut newcomers = self.newcomers.lock();
        newcomers.retain(|_, since| since.elapsed() < limits::NEWCOMER);
        newcomers.extend(address.parse().map(|address| (address, Instant::now())));
    }

    /// Every replica but this one. If DNS fails, the last list stands.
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
        all.extend(newcomers.keys());
        all.retain(|address| Some(*address) != self.own);
        all
    }

    async fn resolve(&self) -> BTreeSet<SocketAddr> {
        let lookups = join_all(self.names.iter().map(tokio::net::lookup_host));
        let answers = timeout(limits::PEERS_FRESH, lookups).await.unwrap_or_default();
        answers.into_iter().filter_map(Result::ok).flatten().collect()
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

    /// Sends the client's request, with this body, to `replica`. There is no response if the request
    /// is this replica's to serve, or if that one is gone and so never saw it.
    pub async fn forward(
        &self,
        arrival: &Arrival,
        replica: Replica,
        body: Bytes,
    ) -> Result<Option<Response>, Failure> {
        let Some(peer) = replica.filter(|_| replica != self.own && arrival.sender == Sender::Client) else {
            return Ok(None);
        };
        // From here the client may leave at any moment, and the peer records that too.
        arrival.record.hand_over();
        let sent = self.send(arrival, peer, MCP_PATH, body).await;
        let result =
            sent.as_ref().map_or("failed", |response| if response.is_some() { "answered" } else { "gone" });
        METRICS.forwards.with_label_values(&[result]).inc();
        if !matches!(sent, Ok(Some(_))) {
            arrival.record.take_back();
        }
        // The hop lasts as long as its response.
        Ok(sent?.map(|response| reply::holding(response, arrival.record.clone()).map(BodyExt::boxed_unsync)))
    }

    async fn send(
        &self,
        arrival: &Arrival,
        peer: SocketAddr,
        target: &str,
        body: Bytes,
    ) -> Result<Option<Response>, Failure> {
        let mut request = http::Request::new(Full::new(body));
        *request.method_mut() = arrival.method.clone();
        *request.uri_mut() = format!("https://{peer}{target}").parse().map_err(|_| Failure::ShutDown)?;
        *request.headers_mut() = arrival.headers.clone();
        drop_hop_headers(request.headers_mut());
        arrival.record.continue_trace(request.headers_mut());
        // The peer enforces the timeout. This one is for a peer that is frozen.
        let limit = arrival.settings.policy.timeout();
        let sent = timeout(limit + limits::PATIENCE, arrival.settings.tls.client.request(request));
        match sent.await.map_err(|_| Failure::Timeout(limit))? {
            Ok(mut response) => {
                drop_hop_headers(response.headers_mut());
                Ok(Some(response.map(until_silent)))
            }
            Err(error) if error.is_connect() => Ok(None),
            Err(_) => Err(Failure::ShutDown),
        }
    }

    /// Offers a message that names no replica to all of them.
    pub async fn offer(&self, arrival: &Arrival, message: Vec<u8>) {
        if arrival.sender == Sender::Client {
            let message = Bytes::from(message);
            let offer = async |peer| {
                let response = self
                    .send(arrival, peer, &format!("{MCP_PATH}?{}", Self::OFFER), message.clone())
                    .await
                    .ok()??;
                response.into_body().collect().await.ok()
            };
            _ = timeout(limits::PATIENCE, join_all(self.others().await.into_iter().map(offer))).await;
        }
    }
}

fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in [CONNECTION, CONTENT_LENGTH, EXPECT, HOST, TE, TRANSFER_ENCODING, UPGRADE] {
        headers.remove(name);
    }
}

/// A peer that lives sends a comment on a quiet stream.
fn until_silent(body: Incoming) -> UnsyncBoxBody<Bytes, hyper::Error> {
    let frames = stream::unfold(body, async |mut body| {
        Some((timeout(3 * limits::KEEP_ALIVE, body.frame()).await.ok()??, body))
    });
    StreamBody::new(frames).boxed_unsync()
}
