//! A server's change notifications for a legacy client's stream, from a server of either era.

use std::sync::Arc;

use http::HeaderMap;

use crate::adapter::failure::Failure;
use crate::adapter::upstream::{Call, Changes, Event, Link, Purpose};
use crate::protocol::Era;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::{meta, method};
use crate::protocol::profile::own_request;
use crate::protocol::subscription::Filter;

pub enum Feed {
    Legacy(Changes),
    /// An acknowledged listen.
    Modern(Call),
    /// The server announces nothing that was asked for.
    Silent,
}

impl Feed {
    /// Returns once no later change can be missed.
    pub async fn open(link: &Arc<Link>, filter: Filter, headers: &HeaderMap) -> Result<Self, Failure> {
        if link.server.era == Era::Legacy {
            return Ok(Self::Legacy(link.follow(filter).await));
        }
        let filter = filter.within(&link.server);
        if filter == Filter::default() {
            return Ok(Self::Silent);
        }
        let listen = own_request(
            Era::Modern,
            method::LISTEN,
            Object::default().with("notifications", filter.to_json()),
        );
        let mut call = link.channel.call(listen, Purpose::Listen, headers).await?;
        match call.next().await {
            Event::Outcome(outcome) => Failure::split(outcome).map(|_| Self::Silent),
            _ => Ok(Self::Modern(call)),
        }
    }

    pub async fn next(&mut self) -> Option<Invocation> {
        match self {
            Self::Legacy(changes) => changes.next().await,
            Self::Modern(call) => match call.next().await {
                Event::Notification(change) => {
                    Some(Invocation { meta: change.meta.without(&[meta::SUBSCRIPTION]), ..change })
                }
                _ => None,
            },
            Self::Silent => std::future::pending().await,
        }
    }
}
