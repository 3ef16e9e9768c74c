//! The stand-in's part of the frontend. It has an [`Endpoint`] for each server that may sleep, whose backend answers
//! from a copy. A request that needs more is [`held`] until a pod takes it.

pub mod held;
mod ports;

use std::net::SocketAddr;

pub use ports::StandIn;

use super::endpoint::Endpoint;
use super::sleeper::Sleeper;
use crate::adapter::core::lists::Digests;
use crate::api::SleepState;

/// Follows one server into sleep and out of it, for ever.
async fn attend(endpoint: &Endpoint, sleeper: &Sleeper) {
    let (mut told, mut before) = (sleeper.told.subscribe(), SleepState::Awake);
    loop {
        let now = told.borrow_and_update().clone();
        match now.state {
            state if state == before => {}
            SleepState::Dozing | SleepState::Asleep if !sleeper.is_wanted() => {
                endpoint.sessions.copy_from(&endpoint.peers, now.pods, "").await;
            }
            SleepState::Awake => {
                if sleeper.pod().is_none() {
                    introduce(endpoint, sleeper, sleeper.look(&endpoint.peers).await).await;
                }
                endpoint.drain.streams.now();
            }
            _ => {}
        }
        before = now.state;
        let looking = async {
            sleeper.until_wanted().await;
            sleeper.look(&endpoint.peers).await
        };
        tokio::select! {
            _ = told.changed() => {}
            found = looking => introduce(endpoint, sleeper, found).await,
        }
    }
}

/// Gives a pod the sessions' state before any call, and tells the streams that are here of its lists.
async fn introduce(endpoint: &Endpoint, sleeper: &Sleeper, found: Option<(SocketAddr, Digests)>) {
    let Some((pod, digests)) = found else { return };
    endpoint.sessions.give_to(&endpoint.peers, pod).await;
    sleeper.found(pod);
    endpoint.backend.stored().inspect(|stored| _ = stored.digests.send_replace(digests));
}
