//! Which replica has, or is to start, a modern caller's process or HTTP session.

use std::net::SocketAddr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::adapter::backend::{Affinity, Health};
use crate::adapter::core::caller::{Caller, Holder};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::lists;
use crate::adapter::frontend::endpoint::Endpoint;
use crate::adapter::telemetry::audit_log;
use crate::contract::{Split, digest};

const MAX_OWNERSHIP: usize = 64;

/// Where one replica stands toward one caller.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum Ownership {
    Holds,
    Willing,
    Unable,
}

impl Ownership {
    pub const PATH: &str = "/standing";

    pub fn of(endpoint: &Endpoint, holder: &str) -> Self {
        let Some(holder) = decode(holder) else { return Self::Unable };
        if endpoint.drain.closed.is_cancelled() {
            Self::Unable
        } else if endpoint.backend.affinity(&holder) == Affinity::Here {
            Self::Holds
        } else if endpoint.backend.health() == Health::Ready
            && endpoint.backend.has_room_for(&holder.caller)
            && !endpoint.drain.begun.is_cancelled()
            && audit_log::fault().is_none()
            && (!endpoint.peers.is_canary(endpoint.peers.own) || endpoint.takes_draws())
        {
            Self::Willing
        } else {
            Self::Unable
        }
    }
}

/// `CALLER[.GATEWAY[.SESSION]]`, each in URL-safe Base64.
fn encode(Holder { caller, gateway, session }: &Holder) -> String {
    let session = session.map(|id| id.to_string()).unwrap_or_default();
    [&*caller.0, gateway, &session]
        .iter()
        .filter(|it| !it.is_empty())
        .map(|it| BASE64_URL_SAFE_NO_PAD.encode(it))
        .join(".")
}

fn decode(holder: &str) -> Option<Holder> {
    let mut parts =
        holder.split('.').map_while(|it| String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(it).ok()?).ok());
    let (caller, gateway) = (Caller(parts.next()?.into()), parts.next().unwrap_or_default());
    Some(Holder { caller, gateway, session: parts.next().and_then(|id| id.parse().ok()) })
}

/// The sibling to forward to, or none for this replica. Hashing alone would move a caller away from
/// its process whenever a replica is added, so it only decides where a new process starts.
pub async fn find(
    endpoint: &Endpoint,
    holder: &Holder,
    split: Option<&Split>,
) -> Result<Option<SocketAddr>, Failure> {
    let holder = encode(holder);
    let Some(own) = endpoint.peers.own else { return Ok(None) };
    let path = format!("{}?{holder}", Ownership::PATH);
    let mut willing = match Ownership::of(endpoint, &holder) {
        Ownership::Holds => return Ok(None),
        Ownership::Willing => vec![own],
        Ownership::Unable => Vec::new(),
    };
    let ask = async |peer| (peer, endpoint.peers.get(peer, &path, MAX_OWNERSHIP).await);
    let mut answers: FuturesUnordered<_> = endpoint.peers.others().await.into_iter().map(ask).collect();
    let mut doubt = Ok(());
    while let Some((peer, ownership)) = answers.next().await {
        match ownership {
            Ok(Some(Ownership::Holds)) => return Ok(Some(peer)),
            Ok(Some(Ownership::Willing)) => willing.push(peer),
            Ok(Some(Ownership::Unable) | None) => {}
            Err(stalled) => doubt = Err(stalled),
        }
    }
    // A stalled replica may be the owner, and a second process would split the caller's state.
    doubt?;
    // Every replica must make the same draw, or two of one caller's requests would start two processes.
    let is_drawn = split
        .is_some_and(|it| lists::digest(format!("{} {holder}", it.revision).as_bytes()) % 100 < it.weight);
    let (canaries, others): (Vec<_>, Vec<_>) =
        willing.into_iter().partition(|it| endpoint.peers.is_canary(Some(*it)));
    Ok(if is_drawn && !canaries.is_empty() { canaries } else { others }
        .into_iter()
        .max_by_key(|replica| digest(format!("{replica} {holder}").as_bytes()))
        .filter(|chosen| *chosen != own))
}
