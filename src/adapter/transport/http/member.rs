//! A gateway's member: another adapter, which is always spoken to in the modern era.
//!
//! Each request has a response of its own, so there is nothing to keep apart. Dropping that cancels the request.

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::Full;
use hyper::body::Incoming;
use reqwest::Url;
use rustls::ClientConfig;
use tokio::time::timeout;

use super::connections::Connections;
use super::dialer::Dialer;
use super::response::{Messages, Patience};
use super::server::path_of;
use super::status::Status;
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::{Failure, MemberFailure};
use crate::adapter::core::limits::MEMBER_SILENCE;
use crate::adapter::core::live_policy::LivePolicy;
use crate::adapter::core::vouch;
use crate::adapter::transport::calls::Event;
use crate::contract::Fault;
use crate::protocol::error::RpcError;
use crate::protocol::message::{Id, Invocation, Message};
use crate::protocol::{MODERN_VERSION, headers};

const ID: u64 = 1;

pub struct MemberEndpoint {
    connections: Connections,
    path: Uri,
    host: HeaderValue,
    /// Whether it has proved who it is, and so may be told who is calling.
    is_trusted: bool,
    policy: LivePolicy,
}

/// What a member says in answer to one message.
pub struct Reply {
    messages: Messages,
    /// Those that its challenge names.
    scopes: Vec<String>,
    limit: usize,
}

impl MemberEndpoint {
    pub fn new(url: &str, tls: Option<ClientConfig>, policy: LivePolicy) -> Result<Self> {
        let (url, is_trusted): (Url, _) = (url.parse()?, tls.is_some());
        let dialer = tls.map_or_else(|| Dialer::remote(&url, "", None), |tls| Dialer::peer(&url, tls))?;
        let path = path_of(&url).context("the URL's path has a character that must be percent-encoded")?;
        Ok(Self {
            connections: Connections::new(dialer),
            path,
            host: url.authority().parse()?,
            is_trusted,
            policy,
        })
    }

    pub fn close_old_connections(&self) {
        self.connections.close_old();
    }

    /// Sends a request or a notification. `caller` is the header that says on whose behalf.
    pub async fn send(
        &self,
        message: &Invocation,
        client: Client<'_>,
        caller: &HeaderValue,
    ) -> Result<Reply, Failure> {
        let id = (!message.method.starts_with("notifications/")).then(|| Id::from(ID));
        let body = Bytes::from(message.encode(id.as_ref()));
        let attempt = || self.attempt(self.headers(message, client.headers, caller), body.clone());
        let response = match attempt().await {
            // It has not begun, and another connection may lead to another replica.
            Err(Failure::NotSent(_)) => {
                self.connections.close_all();
                Box::pin(attempt()).await?
            }
            response => response?,
        };
        let (status, scopes) =
            (Status::of(&Method::POST, response.status(), response.headers()), challenged(&response));
        let mut messages = Messages::new((status, response));
        (messages.claimant, messages.patience) = (client.claimant.cloned(), Patience::of(MEMBER_SILENCE));
        Ok(Reply { messages, scopes, limit: self.policy.response_size() })
    }

    async fn attempt(&self, headers: HeaderMap, body: Bytes) -> Result<Response<Incoming>, Failure> {
        let mut request = Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
            (Method::POST, self.path.clone(), headers);
        match timeout(MEMBER_SILENCE, self.connections.send(request)).await.unwrap_or(Err(Fault::Hung)) {
            Ok(response) if response.status() == StatusCode::MISDIRECTED_REQUEST => {
                Err(Failure::NotSent(Fault::Unreachable))
            }
            Ok(response) => Ok(response),
            Err(fault) if fault.is_out_of_reach() => Err(Failure::NotSent(fault)),
            Err(fault) => Err(Failure::Interrupted(fault)),
        }
    }

    fn headers(&self, message: &Invocation, client: &HeaderMap, caller: &HeaderValue) -> HeaderMap {
        let mut all = HeaderMap::with_capacity(12);
        all.insert(header::HOST, self.host.clone());
        all.insert(header::CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
        all.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        all.insert(headers::VERSION, HeaderValue::from_static(MODERN_VERSION));
        headers::mirror(message, &mut all);
        for (name, value) in client.iter().filter(|(name, _)| headers::describes_request(name)) {
            all.append(name, value.clone());
        }
        all.extend(self.is_trusted.then(|| (vouch::CALLER, caller.clone())));
        all
    }
}

fn challenged(response: &Response<Incoming>) -> Vec<String> {
    let header = response
        .headers()
        .get(header::WWW_AUTHENTICATE)
        .filter(|_| response.status() == StatusCode::FORBIDDEN);
    let challenges = header.and_then(|it| http_auth::parse_challenges(it.to_str().ok()?).ok());
    let parameters = challenges.into_iter().flatten().flat_map(|challenge| challenge.params);
    let scopes = parameters.filter(|(name, _)| *name == "scope").map(|(_, value)| value.to_unescaped());
    scopes.flat_map(|all| Vec::from_iter(all.split_whitespace().map(String::from))).collect()
}

impl Reply {
    /// Whether it is the answer that a notification gets.
    pub fn is_accepted(&self) -> bool {
        self.messages.status == Status::Accepted
    }

    /// A notification or the outcome, and never a question. `member` is the name to put to a failure.
    pub async fn next(&mut self, member: &str) -> Event {
        let outcome = match self.messages.read(Some(ID), self.limit, |_, _| ()).await {
            Ok(Some(Message::Notification(notification))) => return Event::Notification(notification),
            Ok(Some(Message::Response(_, answer))) => answer.map_err(|error| self.failure(error, member)),
            Ok(Some(Message::Request(..))) => Err(Failure::InvalidResponse),
            Ok(None) => Err(self.messages.failure(None)),
            Err(failure) => Err(failure),
        };
        Event::Outcome(outcome.map_err(|failure| failure.at_member(member)))
    }

    /// A server's own error stays as it is. Its adapter's is the member's failure.
    fn failure(&self, error: RpcError, member: &str) -> Failure {
        let throttled = (self.messages.status == Status::Throttled).then_some(self.messages.code);
        let is_sent_so = |status: &StatusCode| self.messages.is_stream() || self.messages.code == *status;
        let own = Failure::status_behind(&error).filter(|status| error.data.is_none() && is_sent_so(status));
        let Some(status) = throttled.or(own) else { return error.into() };
        let (retry_after, scopes) = (self.messages.retry_after.clone(), self.scopes.clone());
        Failure::Member(Box::new(MemberFailure {
            member: member.into(),
            message: error.message,
            status,
            retry_after,
            scopes,
        }))
    }
}
