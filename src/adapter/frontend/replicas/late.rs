//! A gateway's replica that gets a member's list too late for a caller tells the others, since any may have that
//! caller's stream.

use std::pin::pin;

use bytes::Bytes;
use futures::StreamExt;
use futures::future::join_all;
use serde_json::json;
use tokio::time::timeout;

use crate::adapter::core::limits;
use crate::adapter::frontend::connection::{Request, json_body};
use crate::adapter::frontend::endpoint::Endpoint;

pub const PATH: &str = "/late";
const LARGEST: usize = 1 << 20;

/// For as long as there can be any.
pub async fn tell_siblings(endpoint: &Endpoint) {
    let mut all = pin!(endpoint.backend.late_answers());
    while let Some(late) = all.next().await {
        let (settings, body) = (endpoint.settings.now(), Bytes::from(json!(late).to_string()));
        let tell = |peer| settings.tls.post::<bool>(peer, PATH, body.clone(), LARGEST);
        _ = timeout(limits::MEMBER_PATIENCE, join_all(endpoint.peers.others().await.into_iter().map(tell)))
            .await;
    }
}

/// Says whether it could be read.
pub async fn take(endpoint: &Endpoint, request: Request) -> bool {
    json_body(request, LARGEST).await.map(|late| endpoint.backend.take_late_answers(late)).is_some()
}
