//! Which replica has, or is to start, a modern caller's process.

use std::net::SocketAddr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};

use crate::adapter::Adapter;
use crate::adapter::arrival::Arrival;
use crate::adapter::failure::Failure;
use crate::adapter::guard::Caller;
use crate::contract::digest;

const MAX_STANDING: usize = 64;

/// Where one replica stands toward one caller.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum Standing {
    Holds,
    Willing,
    Unable,
}

impl Standing {
    pub const PATH: &str = "/standing";

    /// `caller` is in URL-safe Base64.
    pub fn of(adapter: &Adapter, caller: &str) -> Self {
        let caller = BASE64_URL_SAFE_NO_PAD.decode(caller).ok().and_then(|name| String::from_utf8(name).ok());
        if adapter.drain.closed.is_cancelled() {
            Self::Unable
        } else if caller.is_some_and(|caller| adapter.upstream.holds(&Caller(caller.into()))) {
            Self::Holds
        } else if adapter.upstream.is_ready() && !adapter.drain.begun.is_cancelled() {
            Self::Willing
        } else {
            Self::Unable
        }
    }
}

/// The sibling to forward to, or none for this replica. Hashing alone would move a caller away from
/// its process whenever a replica is added, so it only decides where a new process starts.
pub async fn find(arrival: &Arrival) -> Result<Option<SocketAddr>, Failure> {
    let (adapter, caller) = (&arrival.adapter, BASE64_URL_SAFE_NO_PAD.encode(&*arrival.known.caller.0));
    let Some(own) = adapter.peers.own else { return Ok(None) };
    let path = format!("{}?{caller}", Standing::PATH);
    let mut willing = match Standing::of(adapter, &caller) {
        Standing::Holds => return Ok(None),
        Standing::Willing => vec![own],
        Standing::Unable => Vec::new(),
    };
    let ask = async |peer| (peer, adapter.peers.get(peer, &path, MAX_STANDING).await);
    let mut answers: FuturesUnordered<_> = adapter.peers.others().await.into_iter().map(ask).collect();
    let mut doubt = Ok(());
    while let Some((peer, standing)) = answers.next().await {
        match standing {
            Ok(Some(Standing::Holds)) => return Ok(Some(peer)),
            Ok(Some(Standing::Willing)) => willing.push(peer),
            Ok(Some(Standing::Unable) | None) => {}
            Err(stalled) => doubt = Err(stalled),
        }
    }
    // A stalled replica may be the holder, and a second process would split the caller's state.
    doubt?;
    Ok(willing
        .into_iter()
        .max_by_key(|replica| digest(format!("{replica} {caller}").as_bytes()))
        .filter(|chosen| *chosen != own))
}
