//! GET: the stream on which a legacy client hears what belongs to none of its calls.

use std::time::Duration;

use tokio::time::sleep;

use super::{SessionRequest, bookmark};
use crate::adapter::backend::FeedSource;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::{FinalResponse, Outbox, Response};
use crate::adapter::frontend::guard::legacy::time_left;
use crate::adapter::frontend::sessions::{Registration, Signal};
use crate::adapter::telemetry::Use;
use crate::protocol::Era;
use crate::protocol::message::Invocation;
use crate::protocol::subscription::Filter;

/// The stream ends with its feed, or when this replica leaves, and the client opens another.
pub async fn stream(request: SessionRequest) -> Result<Response, Failure> {
    let client = &request.client;
    let (outbox, pending) = client.outbox();
    if !outbox.streams() {
        return Err(Failure::Accept);
    }
    let permit = client.admit_stream()?;
    bookmark::restore(&request)?;
    let source = client.endpoint.backend.feed_source(&client.context(), &request.session).await?;
    client.endpoint.drain.work.clone().spawn(async move {
        let client = &request.client;
        let registration = client.endpoint.sessions.register(request.session.id, None);
        let dismissed = client.endpoint.drain.streams.next();
        let failure = tokio::select! {
            fed = follow(&request, &source, &outbox, registration) => fed.err(),
            () = outbox.client_left() => None,
            () = dismissed.cancelled() => None,
            () = sleep(time_left(client.policy()).unwrap_or(Duration::MAX)) => None,
            revoked = client.revoked(&permit) => {
                client.record.failed(None, &revoked);
                None
            }
        };
        if let Some(failure) = failure {
            client.record.failed(None, &failure);
            outbox.finish(FinalResponse::new(None, Err(failure), Era::Modern)).await;
        }
    });
    Ok(pending.response().await)
}

/// Passes on what the session has subscribed to, and tells it when its lists have changed.
/// Only a failure to begin is an error.
async fn follow(
    request: &SessionRequest,
    source: &FeedSource,
    outbox: &Outbox,
    mut registration: Registration<'_>,
) -> Result<(), Failure> {
    let SessionRequest { client, session, .. } = request;
    let (endpoint, context) = (&client.endpoint, client.context());
    let state = || endpoint.sessions.state(session.id).unwrap_or_default();
    let _counted = client.count_stream(state().size())?;
    let open = || Box::pin(source.open(Filter::legacy(state().subscriptions), context.client()));
    let (mut feed, mut seen) = (open().await?, client.seen(state().lists.unwrap_or(session.lists)));
    let connections_at_start =
        client.acting_person().filter(|it| it.is_unconnected()).map(|it| it.connections());
    outbox.begin().await;
    Box::pin(bookmark::send(request, outbox)).await;
    let has_own_server = session.pinned && !matches!(source, FeedSource::Silent);
    let in_use = || (!state().subscriptions.is_empty()).then(|| endpoint.activity.begin(Use::Subscription));
    let mut _in_use = in_use();
    loop {
        tokio::select! {
            // What the old feed has already heard is sent before it is replaced.
            biased;
            message = feed.next() => match message {
                Some((id, message)) if client.may_hear(&message) => _ = outbox.send(message.encode(id.as_ref())).await,
                Some(_) => {}
                None => return Ok(()),
            },
            signal = registration.signals.recv() => {
                let Some(Signal::Resubscribe(_done)) = signal else { return Ok(()) };
                let Ok(replacement) = open().await else { return Ok(()) };
                (feed, _in_use) = (replacement, in_use());
                Box::pin(bookmark::send(request, outbox)).await;
            }
            lists = client.changed_lists(&mut seen, has_own_server) => {
                for list in lists {
                    outbox.notify(&Invocation::list_changed(list)).await;
                }
                endpoint.sessions.told(session.id, &client.who.caller, seen.0);
                // The next stream has the person's own link.
                if connections_at_start.as_ref().is_some_and(|before| *before != seen.1) {
                    return Ok(());
                }
            }
        }
    }
}
