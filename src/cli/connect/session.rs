//! A legacy client's session. On stdio it believes that the session lasts, so one that is lost with its
//! replica is opened again behind its back.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tokio::sync::{Mutex, watch};

use crate::cli::client::{Client, Reply};
use crate::cli::output::note;
use crate::protocol::headers;
use crate::protocol::json::Object;
use crate::protocol::message::{Invocation, Message};
use crate::protocol::names::{List, method};

#[derive(Default)]
pub struct Session {
    /// Its id and version. Empty before `initialize`.
    pub headers: watch::Sender<HeaderMap>,
    /// The messages that set it up. Held while it is opened again.
    setup: Mutex<Setup>,
}

#[derive(Default)]
struct Setup {
    initialize: Bytes,
    /// The last `logging/setLevel`, and each subscription by its URI.
    requests: BTreeMap<Option<String>, Bytes>,
}

impl Session {
    /// Returns the response.
    pub async fn open(&self, client: &Client, initialize: Bytes) -> Result<Bytes> {
        *self.setup.lock().await = Setup { initialize: initialize.clone(), ..Setup::default() };
        let (headers, response) = handshake(client, initialize).await?;
        self.headers.send_replace(headers);
        Ok(response)
    }

    /// Keeps a request that a new session would need too.
    pub async fn remember(&self, request: &Invocation, text: &Bytes) {
        let key = request.params.read("uri");
        match request.method.as_str() {
            method::SET_LEVEL | method::SUBSCRIBE => {
                _ = self.setup.lock().await.requests.insert(key, text.clone())
            }
            method::UNSUBSCRIBE => _ = self.setup.lock().await.requests.remove(&key),
            _ => {}
        }
    }

    pub async fn send(&self, client: &Client, method: Method, body: Bytes) -> Result<Reply> {
        let headers = self.headers.borrow().clone();
        client.send(method, headers, body).await
    }

    /// A 404 says that the server never saw the request, so it is safe to send it again.
    /// Also gives the notifications that the client must have if the session was replaced.
    pub async fn request(&self, client: &Client, body: Bytes) -> Result<(Reply, Vec<Invocation>)> {
        let used = self.headers.borrow().clone();
        let reply = client.send(Method::POST, used.clone(), body.clone()).await?;
        if reply.status != StatusCode::NOT_FOUND || used.is_empty() {
            return Ok((reply, Vec::new()));
        }
        let changes = self.replace(client, &used).await?;
        Ok((self.send(client, Method::POST, body).await?, changes))
    }

    async fn replace(&self, client: &Client, lost: &HeaderMap) -> Result<Vec<Invocation>> {
        let setup = self.setup.lock().await;
        if *self.headers.borrow() != *lost {
            return Ok(Vec::new());
        }
        note("the session's process is gone: starting a new one, without the state that it had");
        let (headers, response) = handshake(client, setup.initialize.clone()).await?;
        ensure!(!headers.is_empty(), "the session is gone, and the server refuses a new one");
        let initialized = Invocation::new(method::INITIALIZED, Object::default()).encode(None).into();
        for text in std::iter::once(&initialized).chain(setup.requests.values()) {
            client.send(Method::POST, headers.clone(), Bytes::clone(text)).await?.next().await?;
        }
        self.headers.send_replace(headers);
        let capabilities = match Message::parse(&response) {
            Ok(Message::Response(_, Ok(result))) => result.object("capabilities").unwrap_or_default(),
            _ => Object::default(),
        };
        Ok(List::ALL
            .into_iter()
            .filter(|list| capabilities.has(list.capability()))
            .map(Invocation::list_changed)
            .collect())
    }

    /// Opens the GET stream. `last_event` has the session's subscriptions, in case no replica still does.
    pub async fn stream(&self, client: &Client, last_event: Option<HeaderValue>) -> Result<Reply> {
        let mut headers = self.headers.borrow().clone();
        headers.extend(last_event.map(|id| (headers::LAST_EVENT, id)));
        client.send(Method::GET, headers, Bytes::new()).await
    }
}

/// The new session's headers, which are none if it was refused, and the response.
async fn handshake(client: &Client, initialize: Bytes) -> Result<(HeaderMap, Bytes)> {
    let mut reply = client.send(Method::POST, HeaderMap::new(), initialize).await?;
    let (mut session, response) = (HeaderMap::new(), reply.next().await?.unwrap_or_default());
    if let Ok(Message::Response(_, Ok(result))) = Message::parse(&response) {
        session.extend(reply.headers.remove(headers::SESSION).map(|id| (headers::SESSION, id)));
        session.extend(
            result.read::<String>("protocolVersion").map(|it| (headers::VERSION, headers::encode(&it))),
        );
    }
    Ok((session, response))
}
