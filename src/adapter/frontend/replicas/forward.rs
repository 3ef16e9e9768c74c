//! Sending a client's request on to other replicas.

use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;
use futures::future::join_all;
use futures::{StreamExt, stream};
use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST, TE, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use itertools::Itertools;
use tokio::time::timeout;

use crate::adapter::core::context::Sender;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::{self, FinalResponse, Response};
use crate::adapter::core::tokens::Replica;
use crate::adapter::frontend::request::ClientRequest;
use crate::adapter::telemetry::METRICS;
use crate::contract::MCP_PATH;
use crate::protocol::headers::{EVENT_STREAM, has_content_type};
use crate::protocol::sse;

/// In the query of a request which a gateway brought.
const VOUCHED: &str = "vouched";
const SOURCE: &str = "source=";

/// Where a forwarded request first came from.
#[derive(Clone, Copy)]
pub struct ClientAddress(pub IpAddr);

impl ClientAddress {
    /// It is in the query and not in a header, which a replica of the first release would pass on from its client.
    pub fn read(query: &str) -> Option<Self> {
        query.split('&').find_map(|it| it.strip_prefix(SOURCE)?.parse().ok()).map(Self)
    }
}

/// Why a request is sent on, as its query says.
#[derive(Clone, Copy, PartialEq)]
pub enum Hop {
    /// The other replica has what the request belongs to.
    Owner,
    /// This one has served it, and tells the others.
    Offer,
    /// It has fallen to a canary.
    Drawn,
    /// It came to the stand-in.
    Held,
}

impl Hop {
    const WORDS: [(Self, &str); 3] = [(Self::Offer, "offer"), (Self::Drawn, "drawn"), (Self::Held, "held")];

    /// With whether a gateway brought the request.
    pub fn read(query: &str) -> (Self, bool) {
        let has = |word| query.split('&').any(|it| it == word);
        (Self::WORDS.into_iter().find(|(_, word)| has(*word)).map_or(Self::Owner, |it| it.0), has(VOUCHED))
    }

    fn query(self, is_vouched: bool, source: Option<IpAddr>) -> String {
        let own = Self::WORDS.into_iter().filter(|(hop, _)| *hop == self).map(|it| it.1);
        let source = source.map(|it| format!("{SOURCE}{it}"));
        let facts = is_vouched.then_some(VOUCHED).into_iter().chain(source.as_deref());
        own.chain(facts.filter(|_| self != Self::Offer)).join("&")
    }
}

/// Sends the client's request, with this body, to `replica`. There is no response if the request
/// is this replica's to serve, or if that one is gone and so never saw it.
pub async fn forward(
    request: &ClientRequest,
    replica: Replica,
    body: Bytes,
) -> Result<Option<Response>, Failure> {
    let Some(peer) =
        replica.filter(|_| replica != request.endpoint.peers.own && request.sender == Sender::Client)
    else {
        return Ok(None);
    };
    forward_as(request, peer, Hop::Owner, body).await
}

/// There is no response if the peer is gone, or has not begun the request.
pub async fn forward_as(
    request: &ClientRequest,
    peer: SocketAddr,
    hop: Hop,
    body: Bytes,
) -> Result<Option<Response>, Failure> {
    // From here the client may leave at any moment, and the peer records that too.
    request.record.hand_over();
    let sent = send(request, peer, hop, body).await;
    let result =
        sent.as_ref().map_or("failed", |response| if response.is_some() { "answered" } else { "gone" });
    METRICS.forwards.with_label_values(&[result]).inc();
    if !matches!(sent, Ok(Some(_))) {
        request.record.take_back();
    }
    // The hop lasts as long as its response.
    Ok(sent?.map(|response| reply::holding(response, request.record.clone()).map(BodyExt::boxed_unsync)))
}

async fn send(
    request: &ClientRequest,
    peer: SocketAddr,
    kind: Hop,
    body: Bytes,
) -> Result<Option<Response>, Failure> {
    let mut hop = http::Request::new(Full::new(body));
    *hop.method_mut() = request.method.clone();
    let query = kind.query(request.who.via.is_some(), request.record.source_address());
    *hop.uri_mut() = format!("https://{peer}{MCP_PATH}?{query}").parse().map_err(|_| Failure::ShutDown)?;
    *hop.headers_mut() = request.headers.clone();
    drop_hop_headers(hop.headers_mut());
    request.record.continue_trace(hop.headers_mut());
    // The peer enforces the timeout. This one is for a peer that is frozen.
    let limit = request.policy().timeout();
    let sent = timeout(limit + limits::ANSWER_TIMEOUT, request.settings.tls.client.request(hop));
    match sent.await.map_err(|_| Failure::Timeout(limit))? {
        Ok(response) if response.status() == StatusCode::MISDIRECTED_REQUEST => Ok(None),
        Ok(mut response) => {
            drop_hop_headers(response.headers_mut());
            Ok(Some(response.map(until_silent)))
        }
        Err(error) if error.is_connect() => Ok(None),
        Err(_) => Err(Failure::ShutDown),
    }
}

/// Offers a message that names no replica to all of them.
pub async fn offer(request: &ClientRequest, message: Vec<u8>) {
    if request.sender == Sender::Client {
        let message = Bytes::from(message);
        let offer = async |peer| {
            let response = send(request, peer, Hop::Offer, message.clone()).await.ok()??;
            response.into_body().collect().await.ok()
        };
        _ = timeout(
            limits::ANSWER_TIMEOUT,
            join_all(request.endpoint.peers.others().await.into_iter().map(offer)),
        )
        .await;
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

/// A forwarded stream that has no end of its own has a place here too, and must not keep this replica from stopping.
pub fn until_leaving(
    request: &ClientRequest,
    response: Response,
    last: Option<FinalResponse>,
) -> Result<Response, Failure> {
    if !has_content_type(response.headers(), EVENT_STREAM) {
        return Ok(response);
    }
    let counted = request.count_hop()?;
    let (leaving, claimant) = (request.endpoint.drain.closed.clone(), request.claimant.clone());
    let ended = leaving.clone().run_until_cancelled_owned(async move {
        let _counted = counted;
        claimant.gave_way().await
    });
    Ok(response.map(|body| {
        let frames = BodyStream::new(body).take_until(ended);
        let last = stream::iter(last).filter(move |_| std::future::ready(leaving.is_cancelled()));
        StreamBody::new(frames.chain(last.map(|last| Ok(Frame::data(sse::event(last.text)))))).boxed_unsync()
    }))
}
