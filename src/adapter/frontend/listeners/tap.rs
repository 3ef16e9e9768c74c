//! One tap, from its audit line to its end.

use std::sync::Arc;
use std::time::Duration;

use futures::stream;
use hyper::body::Frame;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::adapter::core::caller::Caller;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::reply::{self, Response};
use crate::adapter::frontend::connection::{ConnectionSlot, Request, json_body};
use crate::adapter::frontend::endpoint::Endpoint;
use crate::adapter::frontend::settings::Settings;
use crate::adapter::telemetry::{Record, Source, Tap, audit_log};
use crate::contract::{LONGEST_TAP, TapEvent, TapOrder};
use crate::protocol::json::{Json, Object};
use crate::protocol::message::{Id, Invocation, Message};
use crate::protocol::sse;

pub async fn handle(endpoint: Arc<Endpoint>, request: Request) -> Response {
    request.extensions().get().inspect(|slot| ConnectionSlot::busy(slot));
    let Some(order) = json_body::<TapOrder>(request, limits::TAP_ORDER).await else {
        return reply::failure(None, Failure::malformed("Give a shorter filter"));
    };
    let (events, queue) = mpsc::channel(1);
    // A task of its own, so that it ends in time even if the watcher stops reading.
    tokio::spawn(async move {
        if let Err(refusal) = watch(&endpoint, &order, &events).await {
            _ = timeout(limits::ANSWER_TIMEOUT, events.send(TapEvent::Refused(refusal.to_string()))).await;
        }
    });
    reply::events(stream::unfold(queue, async |mut queue| {
        let bytes = match timeout(limits::KEEP_ALIVE, queue.recv()).await {
            Ok(event) => sse::event(serde_json::to_vec(&event?).ok()?),
            Err(_) => sse::KEEP_ALIVE,
        };
        Some((Ok(Frame::data(bytes)), queue))
    }))
}

async fn watch(
    endpoint: &Endpoint,
    order: &TapOrder,
    events: &mpsc::Sender<TapEvent>,
) -> Result<(), Failure> {
    audit_log::catch_up().await?;
    let settings = endpoint.settings.now();
    let opened = check(endpoint, &settings)
        .and_then(|()| Tap::open(order.filter.clone()).ok_or(Failure::Busy("taps")));
    audit(endpoint, order, "tap/start", opened.as_ref().err());
    let mut tap = opened?;
    let relay = async {
        let mut event = TapEvent::Began;
        while events.send(event).await.is_ok()
            && let Some(next) = tap.next().await
        {
            event = next;
        }
    };
    let ending = tokio::select! {
        biased;
        refusal = until_forbidden(endpoint, settings) => Err(refusal),
        () = sleep(Duration::from_secs(order.seconds).min(LONGEST_TAP)) => Ok(()),
        () = events.closed() => Ok(()),
        () = endpoint.drain.finished.cancelled() => Ok(()),
        () = relay => Ok(()),
    };
    drop(tap);
    audit(endpoint, order, "tap/stop", ending.as_ref().err());
    ending
}

fn check(endpoint: &Endpoint, settings: &Settings) -> Result<(), Failure> {
    if endpoint.sleeper.is_some() {
        Err(Failure::Forbidden("The stand-in has the calls of other servers too, so it cannot be tapped"))
    } else if settings.policy_digest.is_none() {
        Err(Failure::UnreadablePolicy)
    } else if settings.policy().forbids_tap {
        Err(Failure::Forbidden("This server forbids it, by spec.audit.forbidTap"))
    } else {
        Ok(())
    }
}

async fn until_forbidden(endpoint: &Endpoint, mut settings: Arc<Settings>) -> Failure {
    let keys = settings.fingerprint.clone();
    loop {
        settings = endpoint.settings.after(&settings).await;
        match check(endpoint, &settings) {
            Err(refusal) => return refusal,
            Ok(()) if settings.fingerprint != keys => {
                return Failure::Forbidden("The server's keys were replaced");
            }
            Ok(()) => {}
        }
    }
}

fn audit(endpoint: &Endpoint, order: &TapOrder, method: &str, refusal: Option<&Failure>) {
    let record = Record::of_errand(&Caller(format!("tap:{}", order.watcher).into()), endpoint.revision);
    let mut arguments = json!(order.filter);
    arguments["seconds"] = order.seconds.min(LONGEST_TAP.as_secs()).into();
    let (id, call) = (
        Id::from("tap"),
        Invocation::new(method, Object::default().with("arguments", Json::from(arguments))),
    );
    record.untapped();
    record.message(
        &Source::of_errand(&endpoint.settings.now().signer, &["*".into()]),
        &mut Message::Request(id.clone(), call),
    );
    record.outcome(&id, &refusal.cloned().map_or(Ok(Object::default()), Err));
}
