//! What a client's stream hears of members' resources and tasks. Each member is listened to as the caller.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::{self, BoxStream};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::call::unknown;
use super::member::Member;
use super::names::{Kind, prefixed};
use super::rewrite::Outward;
use super::roster::LiveRoster;
use super::voucher::Voucher;
use crate::adapter::core::context::Client;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::memory::{self, StreamClaim};
use crate::adapter::core::shares::{Claimant, Ledger, Share};
use crate::adapter::transport::{Event, Reply};
use crate::protocol::error::{LEGACY_RESOURCE_NOT_FOUND, RpcError};
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;
use crate::protocol::names::{meta, method};

/// The part of a listen's filter that only members can honour.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Topics {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub resource_subscriptions: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub task_ids: BTreeSet<String>,
}

impl Topics {
    pub fn of_resources(resource_subscriptions: BTreeSet<String>) -> Self {
        Self { resource_subscriptions, task_ids: BTreeSet::new() }
    }

    fn add(&mut self, kind: Kind, name: String) {
        if kind == Kind::Task { &mut self.task_ids } else { &mut self.resource_subscriptions }.insert(name);
    }

    fn all(&self) -> impl Iterator<Item = (Kind, &str)> {
        let uris = self.resource_subscriptions.iter().map(|it| (Kind::Uri, it.as_str()));
        uris.chain(self.task_ids.iter().map(|it| (Kind::Task, it.as_str())))
    }
}

/// One client's stream.
#[derive(Clone)]
pub struct Subscriber {
    pub roster: Arc<LiveRoster>,
    /// The listens to members, of all clients.
    pub listens: Ledger,
    pub claimant: Claimant,
    pub caller: Voucher,
    /// That of a modern request of the client's.
    pub meta: Object,
}

pub struct Subscribed {
    pub accepted: Topics,
    /// Those of members at the start. Any later one comes in `changes`.
    pub refusals: Vec<Failure>,
    pub changes: BoxStream<'static, Result<Invocation, Failure>>,
}

impl Subscriber {
    /// A member that does not answer in time is taken to accept, and is listened to once it does.
    pub async fn subscribe(&self, topics: &Topics) -> Result<Subscribed, Failure> {
        let (roster, mut by_member) = (self.roster.now(), BTreeMap::<String, Topics>::new());
        for (kind, name) in topics.all() {
            if let Some((member, own)) = roster.route(kind, name) {
                by_member.entry(member.spec.prefix.clone()).or_default().add(kind, own);
            }
        }
        let begin = async |(prefix, topics): (String, Topics)| {
            let mut heard = MemberListen::new(self.clone(), prefix.clone(), topics.clone())?.into_stream();
            let first = timeout(limits::MEMBER_PATIENCE, heard.next()).await.ok().flatten();
            Ok::<_, Failure>((prefix, first.unwrap_or(Heard::Accepted(topics)), heard))
        };
        let (mut accepted, mut refusals, mut streams) = (Topics::default(), Vec::new(), Vec::new());
        for begun in join_all(by_member.into_iter().map(begin)).await {
            let (prefix, first, heard) = begun?;
            match first {
                Heard::Accepted(own) => {
                    own.all().for_each(|(kind, it)| accepted.add(kind, prefixed(kind, &prefix, it)))
                }
                Heard::Change(change) => refusals.extend(change.err()),
            }
            streams.push(heard);
        }
        let change = async |heard| if let Heard::Change(change) = heard { Some(change) } else { None };
        Ok(Subscribed { accepted, refusals, changes: stream::select_all(streams).filter_map(change).boxed() })
    }

    /// A legacy client's `resources/subscribe`, which stays in force while the result is held.
    pub async fn try_out(&self, uri: &str) -> Result<Reply, Failure> {
        let not_found = |error| RpcError { code: LEGACY_RESOURCE_NOT_FOUND, ..error };
        let roster = self.roster.now();
        let (member, own) = roster.route(Kind::Uri, uri).ok_or_else(|| not_found(unknown(Kind::Uri, uri)))?;
        let (accepted, reply) = self.listen(member, &Topics::of_resources([own].into())).await?;
        let refused =
            || not_found(RpcError::new(0, "The server refused a subscription to this resource")).into();
        accepted.resource_subscriptions.first().map(|_| reply).ok_or_else(refused)
    }

    async fn listen(&self, member: &Member, topics: &Topics) -> Result<(Topics, Reply), Failure> {
        let params = Object::default().with("notifications", json!(topics));
        let request = Invocation { method: method::LISTEN.into(), params, meta: self.meta.clone() };
        let client = Client { headers: &HeaderMap::new(), claimant: Some(&self.claimant) };
        let (accepted, reply) = member.listen(&request, client, &self.caller).await?;
        Ok((Json::from(accepted).read().unwrap_or_default(), reply))
    }
}

enum Heard {
    Accepted(Topics),
    /// A failure is the member's refusal, and the last that is heard of it.
    Change(Result<Invocation, Failure>),
}

/// A listen to whichever member has a prefix, opened again whenever it ends.
struct MemberListen {
    subscriber: Subscriber,
    prefix: String,
    topics: Topics,
    open: Option<(Arc<Member>, Reply)>,
    attempts: u32,
    /// Resources that may have changed while it was not open.
    missed: VecDeque<String>,
    _room: (StreamClaim, Share),
}

impl MemberListen {
    fn new(subscriber: Subscriber, prefix: String, topics: Topics) -> Result<Self, Failure> {
        let memory = StreamClaim::new(&subscriber.claimant, limits::HOP_MEMORY, 0)?;
        let place =
            subscriber.listens.take(&subscriber.claimant, memory::stream_limit(2 * limits::HOP_MEMORY))?;
        Ok(Self {
            subscriber,
            prefix,
            topics,
            open: None,
            attempts: 0,
            missed: VecDeque::new(),
            _room: (memory, place),
        })
    }

    fn into_stream(self) -> BoxStream<'static, Heard> {
        let step = |listen: Option<Self>| async move {
            let mut listen = listen?;
            let heard = listen.next().await;
            let goes_on = !matches!(heard, Heard::Change(Err(_)));
            Some((heard, goes_on.then_some(listen)))
        };
        stream::unfold(Some(self), step).fuse().boxed()
    }

    async fn next(&mut self) -> Heard {
        loop {
            let change = match (self.missed.pop_front(), &mut self.open) {
                (Some(uri), _) => {
                    Invocation::new(method::RESOURCE_UPDATED, Object::default().with("uri", uri.as_str()))
                }
                (None, Some((member, reply))) => {
                    match member.retired.run_until_cancelled(member.next(reply)).await {
                        Some(Event::Notification(it)) => {
                            Invocation { meta: it.meta.without(&[meta::SUBSCRIPTION]), ..it }
                        }
                        _ => {
                            (self.open, self.attempts) = (None, 1);
                            continue;
                        }
                    }
                }
                (None, None) => match Box::pin(self.reopen()).await {
                    Some(heard) => return heard,
                    None => continue,
                },
            };
            return Heard::Change(Ok(Outward(&self.prefix).notification(change)));
        }
    }

    /// None if it is worth another attempt.
    async fn reopen(&mut self) -> Option<Heard> {
        let is_first = self.attempts == 0;
        if !is_first {
            sleep(limits::MEMBER_BACKOFF.min(limits::FIRST_BACKOFF * self.attempts.saturating_pow(2))).await;
        }
        self.attempts = self.attempts.saturating_add(1);
        let member = self.subscriber.roster.now().with_prefix(&self.prefix)?.clone();
        match self.subscriber.listen(&member, &self.topics).await {
            Ok((accepted, reply)) => {
                self.missed.extend(accepted.resource_subscriptions.iter().filter(|_| !is_first).cloned());
                self.open = Some((member, reply));
                Some(Heard::Accepted(accepted))
            }
            Err(Failure::Member(it)) if it.status != StatusCode::FORBIDDEN => None,
            Err(refusal) => Some(Heard::Change(Err(refusal))),
        }
    }
}
