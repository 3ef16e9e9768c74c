//! A request that was admitted at the stand-in, on its way to a pod. It is sent at most once.

use std::future::ready;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use http::StatusCode;
use http_body_util::{BodyExt, BodyStream};
use hyper::body::Frame;
use tokio::time::{Instant, sleep, timeout};

use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::{self, FinalResponse, Response};
use crate::adapter::core::tokens::SessionId;
use crate::adapter::frontend::replicas::{self, Hop};
use crate::adapter::frontend::request::ClientRequest;
use crate::protocol::headers::{EVENT_STREAM, accepts, has_content_type};
use crate::protocol::message::Id;
use crate::protocol::{Era, sse};

/// What a request needs of a server that may be asleep.
pub enum Errand {
    /// The stand-in can answer it. A pod that is known to be there does so better.
    Nothing,
    /// A call, with the legacy session in which it can be cancelled.
    Call(Id, Option<SessionId>),
    /// Anything else that only the server can answer.
    Other,
}

/// The response of one of the server's pods, unless the request is the stand-in's own to answer.
pub async fn send(
    request: &Arc<ClientRequest>,
    errand: Errand,
    body: Bytes,
) -> Result<Option<Response>, Failure> {
    let (id, session) = match errand {
        Errand::Nothing => return to_known_pod(request, body).await,
        Errand::Call(id, session) => (Some(id), session),
        Errand::Other => (None, None),
    };
    let mut delivery = deliver(request.clone(), id.clone(), session, body).boxed();
    if id.is_none() || !accepts(&request.headers, EVENT_STREAM) {
        return Ok(Some(delivery.await));
    }
    Ok(Some(timeout(limits::KEEP_ALIVE, &mut delivery).await.unwrap_or_else(|_| as_stream(delivery))))
}

async fn to_known_pod(request: &ClientRequest, body: Bytes) -> Result<Option<Response>, Failure> {
    let Some((sleeper, pod)) = request.endpoint.sleeper.as_ref().and_then(|it| Some((it, it.pod()?))) else {
        return Ok(None);
    };
    let response = replicas::forward_as(request, pod, Hop::Held, body).await?;
    if response.is_none() {
        sleeper.lose(pod);
    }
    Ok(response)
}

async fn deliver(
    request: Arc<ClientRequest>,
    id: Option<Id>,
    session: Option<SessionId>,
    body: Bytes,
) -> Response {
    let (endpoint, patience) =
        (&request.endpoint, request.policy().sleep.clone().unwrap_or_default().wake_timeout);
    let (sleeper, deadline) =
        (endpoint.sleeper.as_ref().expect("this is the stand-in"), Instant::now() + patience.0);
    let failure = loop {
        // Once it is sent, a cancellation follows it to the pod.
        let cancelled = async {
            match session {
                Some(session) => endpoint.sessions.register(session, id.clone()).cancelled().await,
                None => std::future::pending().await,
            }
        };
        let woken = tokio::select! {
            woken = sleeper.wake(&request.claimant, deadline) => woken,
            () = cancelled => return reply::whole(StatusCode::OK, EVENT_STREAM, ""),
            () = endpoint.drain.expired.cancelled() => Err(Failure::Starting),
        };
        match async {
            woken?;
            to_known_pod(&request, body.clone()).await
        }
        .await
        {
            Ok(Some(response)) => return response,
            Ok(None) => sleep(limits::WAKE_PROBE).await,
            Err(failure) => break failure,
        }
    };
    request.record.failed(None, &failure);
    match (&id, session) {
        (Some(id), Some(_)) => FinalResponse::in_session(id, Err(failure)),
        _ => FinalResponse::new(id.as_ref(), Err(failure), Era::Modern),
    }
    .into_response()
}

/// A wait that has grown long becomes a stream, so that comments can keep its connection open.
fn as_stream(delivery: BoxFuture<'static, Response>) -> Response {
    let frame = |bytes| stream::once(ready(Ok(Frame::data(bytes)))).boxed();
    let parts = stream::unfold(Some(delivery), move |delivery| async move {
        let mut delivery = delivery?;
        Some(match timeout(limits::KEEP_ALIVE, &mut delivery).await {
            Err(_) => (frame(sse::KEEP_ALIVE), Some(delivery)),
            Ok(response) if has_content_type(response.headers(), EVENT_STREAM) => {
                (StreamExt::boxed(BodyStream::new(response.into_body())), None)
            }
            Ok(response) => {
                (frame(sse::event(response.into_body().collect().await.ok()?.to_bytes().into())), None)
            }
        })
    });
    reply::events(frame(sse::KEEP_ALIVE).chain(parts.flatten()))
}
