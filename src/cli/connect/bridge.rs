//! Each message from the client as an HTTP request, and what comes back as lines.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use super::session::Session;
use crate::cli::client::{Client, Reply};
use crate::cli::output::note;
use crate::protocol::error::{HEADER_MISMATCH, INTERNAL_ERROR, RpcError};
use crate::protocol::message::{Id, Invocation, Message, encode_response};
use crate::protocol::names::{meta, method};

/// Each holds a connection to the API server.
const MOST_REQUESTS: usize = 256;
const RECONNECT: Duration = Duration::from_secs(1);
/// How long the last requests, and then the end of the session, may each take once input has ended.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Bridge {
    client: Client,
    session: Session,
    running: Mutex<HashMap<Id, AbortHandle>>,
    tasks: TaskTracker,
}

impl Bridge {
    pub fn new(client: Client) -> Self {
        Self { client, session: Session::default(), running: Mutex::default(), tasks: TaskTracker::new() }
    }

    /// Requests run side by side. Everything else is passed on in order.
    pub async fn take(self: &Arc<Self>, text: Bytes) {
        let message = Message::parse(&text).ok();
        let id = message.as_ref().and_then(Message::request_id).cloned();
        let taken = match message {
            Some(Message::Request(id, request)) if request.method == method::INITIALIZE => {
                self.initialize(&id, text).await
            }
            Some(Message::Request(id, request)) => self.start(id, request, text).await,
            Some(Message::Notification(notification)) => self.notify(notification, text).await,
            // An answer to the server's question, a batch, or something for the adapter to refuse.
            _ => self.pass(text).await,
        };
        taken.unwrap_or_else(|error| fail(id.as_ref(), &error));
    }

    async fn initialize(self: &Arc<Self>, id: &Id, text: Bytes) -> Result<()> {
        let is_first = self.session.headers.borrow().is_empty();
        respond(id, &self.session.open(&self.client, text).await?);
        if is_first && !self.session.headers.borrow().is_empty() {
            tokio::spawn(self.clone().hold_stream());
        }
        Ok(())
    }

    async fn start(self: &Arc<Self>, id: Id, request: Invocation, text: Bytes) -> Result<()> {
        ensure!(
            self.tasks.len() < MOST_REQUESTS,
            "{MOST_REQUESTS} requests are running already: try again shortly"
        );
        self.session.remember(&request, &text).await;
        let (bridge, own) = (self.clone(), id.clone());
        let task = self.tasks.spawn(async move {
            bridge.exchange(&own, &request, text).await.unwrap_or_else(|error| fail(Some(&own), &error));
            bridge.running.lock().remove(&own);
        });
        self.running.lock().insert(id, task.abort_handle());
        Ok(())
    }

    async fn exchange(&self, id: &Id, request: &Invocation, text: Bytes) -> Result<()> {
        let post = || self.client.send(Method::POST, self.client.mirror(request), text.clone());
        let is_modern = request.meta.has(meta::VERSION);
        let (reply, changes) = if is_modern {
            (post().await?, Vec::new())
        } else {
            self.session.request(&self.client, text.clone()).await?
        };
        for change in changes {
            write(&change.encode(None));
        }
        let mut response = until_response(reply).await?;
        // On stdio a client sends no `Mcp-Param-*`, and only the list of tools says which are wanted.
        if is_modern
            && matches!(Message::parse(&response), Ok(Message::Response(_, Err(it))) if it.code == HEADER_MISMATCH)
        {
            self.client.tools().await?;
            response = until_response(post().await?).await?;
        }
        respond(id, &response);
        Ok(())
    }

    async fn notify(&self, notification: Invocation, text: Bytes) -> Result<()> {
        let is_legacy = !self.session.headers.borrow().is_empty();
        if notification.method == method::CANCELLED {
            // For a modern client, closing the stream is the cancellation.
            let id = notification.params.get("requestId").and_then(Id::parse);
            if let Some(call) = id.and_then(|id| self.running.lock().remove(&id)) {
                call.abort();
            }
            if !is_legacy {
                return Ok(());
            }
        }
        let reply = if is_legacy {
            self.session.send(&self.client, Method::POST, text).await?
        } else {
            self.client.send(Method::POST, self.client.mirror(&notification), text).await?
        };
        ensure!(reply.status.is_success(), "{:.128} was refused with {}", notification.method, reply.status);
        Ok(())
    }

    /// A batch may wait for an answer that is still to be read, so its replies must not hold up the input.
    async fn pass(&self, text: Bytes) -> Result<()> {
        let reply = self.session.send(&self.client, Method::POST, text).await?;
        self.tasks.spawn(relay(reply));
        Ok(())
    }

    /// Opens the session's GET stream again whenever it ends. A lost session is left for the next
    /// request to replace, or idle clients would take each other's processes for ever.
    async fn hold_stream(self: Arc<Self>) {
        let (mut sessions, mut last_event) = (self.session.headers.subscribe(), None);
        loop {
            sessions.mark_unchanged();
            match self.session.stream(&self.client, last_event.clone()).await {
                Ok(reply) if reply.status.is_success() => last_event = relay(reply).await.or(last_event),
                Ok(reply) if reply.status == StatusCode::NOT_FOUND => _ = sessions.changed().await,
                _ => sleep(10 * RECONNECT).await,
            }
            sleep(RECONNECT).await;
        }
    }

    pub async fn close(&self) {
        self.tasks.close();
        _ = timeout(CLOSE_TIMEOUT, self.tasks.wait()).await;
        if !self.session.headers.borrow().is_empty() {
            _ = timeout(CLOSE_TIMEOUT, self.session.send(&self.client, Method::DELETE, Bytes::new())).await;
        }
    }
}

/// Gives the id of the last event.
async fn relay(mut reply: Reply) -> Option<HeaderValue> {
    while let Ok(Some(text)) = reply.next().await {
        write(&text);
    }
    reply.last_event()
}

async fn until_response(mut reply: Reply) -> Result<Bytes> {
    while let Some(text) = reply.next().await? {
        match Message::parse(&text) {
            Ok(Message::Response(..)) => return Ok(text),
            _ => write(&text),
        }
    }
    bail!("the response ended early, so the request's outcome is unknown")
}

/// A refusal that came before the body was read has no id, and the client would wait for ever.
fn respond(id: &Id, response: &Bytes) {
    match Message::parse(response) {
        Ok(Message::Response(None, answer)) => write(&encode_response(Some(id), &answer)),
        _ => write(response),
    }
}

fn fail(id: Option<&Id>, error: &anyhow::Error) {
    let message = format!("kubectl mcp connect: {error:#}");
    note(&message);
    if id.is_some() {
        write(&encode_response(id, &Err(RpcError::new(INTERNAL_ERROR, message))));
    }
}

/// Blocks while the client does not read, which is all the back pressure that there need be.
fn write(message: &[u8]) {
    _ = std::io::stdout().write_all(&[message, b"\n"].concat());
}
