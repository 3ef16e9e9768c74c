//! Which link serves which client. A client's own era is spoken to the server when the server can.

use std::sync::atomic::Ordering;

use http::HeaderMap;
use serde_json::json;

use super::connect::LinkOptions;
use super::pool::{Key, Lease};
use super::{Link, Server};
use crate::adapter::core::caller::Caller;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::system::random;
use crate::adapter::core::tokens::SessionId;
use crate::adapter::transport::Audience;
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::input::asking_capabilities;
use crate::protocol::json::Json;
use crate::protocol::message::Invocation;
use crate::protocol::names::meta;

impl Server {
    /// Whether each caller has a process of its own.
    pub fn is_per_caller(&self) -> bool {
        self.per_caller
    }

    /// Whether this replica has the caller's process.
    pub fn holds(&self, caller: &Caller) -> bool {
        self.pool.has(&Key::Caller(caller.clone(), Vec::new()))
    }

    /// The link for a modern client's request.
    pub async fn for_modern(
        &self,
        caller: &Caller,
        headers: &HeaderMap,
        request: &Invocation,
    ) -> Result<Lease, Failure> {
        let primary = self.primary().await?;
        let era = primary.profile.era;
        let transport = self.transport();
        let (key, options) = match era {
            // A process is initialized once, while capabilities come with each request. A question
            // that the client of the moment cannot answer is refused in its place.
            _ if self.per_caller => {
                let capabilities =
                    Json::from(json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}}));
                (
                    Key::Caller(caller.clone(), Vec::new()),
                    LinkOptions::new(Audience::Caller, capabilities.object().unwrap_or_default()),
                )
            }
            Era::Legacy if transport.has_sessions() => {
                let asking =
                    asking_capabilities(&request.meta.object(meta::CAPABILITIES).unwrap_or_default());
                if asking.is_empty() {
                    return self.shared_legacy(caller, headers).await;
                }
                let key = Key::Exclusive(
                    caller.clone(),
                    transport.forwarded(headers),
                    asking.clone().into(),
                    random(),
                );
                (key, LinkOptions::new(Audience::OneCall, asking).on_behalf_of(headers))
            }
            _ => return Ok(Lease::shared(primary)),
        };
        self.pool.lease(key, || self.connector.another(era, options)).await
    }

    /// The link for a legacy session that has none of its own.
    pub async fn for_legacy(&self, caller: &Caller, headers: &HeaderMap) -> Result<Lease, Failure> {
        let primary = self.primary().await?;
        let is_the_one_process = primary.profile.era == Era::Legacy && !self.transport().has_sessions();
        if is_the_one_process || !self.speaks_legacy(&primary).await? {
            return Ok(Lease::shared(primary));
        }
        self.shared_legacy(caller, headers).await
    }

    /// Opens a link of a new session's own, if the server would remember anything about it.
    pub async fn open_session(
        &self,
        id: SessionId,
        headers: &HeaderMap,
        initialize: Invocation,
    ) -> Result<Option<Lease>, Failure> {
        let primary = self.primary().await?;
        if !self.per_caller && !self.transport().has_sessions() {
            return Ok(None);
        }
        let era = if self.speaks_legacy(&primary).await? { Era::Legacy } else { Era::Modern };
        if !self.per_caller && era == Era::Modern {
            return Ok(None);
        }
        let options = LinkOptions { audience: Audience::Session, headers: headers.clone(), initialize };
        let link = self.pool.lease(Key::Session(id), || self.connector.another(era, options)).await.map_err(
            |failure| match failure {
                // It took the adapter's own.
                Failure::NotSent(Fault::NotMcp) => Failure::invalid_params(
                    "The server refused this initialize: check its capabilities and clientInfo",
                ),
                failure => failure,
            },
        )?;
        if !link.channel.is_stateful() {
            self.end_session(id);
            return Ok(None);
        }
        Ok(Some(link))
    }

    pub fn session(&self, id: SessionId) -> Option<Lease> {
        self.pool.existing(&Key::Session(id))
    }

    pub fn end_session(&self, id: SessionId) {
        self.pool.close(&Key::Session(id));
    }

    /// An HTTP session may remember anything, such as the tenant that a header named at its start,
    /// so it is never shared between callers.
    async fn shared_legacy(&self, caller: &Caller, headers: &HeaderMap) -> Result<Lease, Failure> {
        let transport = self.transport();
        let key = if transport.has_sessions() {
            Key::Caller(caller.clone(), transport.forwarded(headers))
        } else {
            Key::Everyone
        };
        let options = || LinkOptions::for_everyone().on_behalf_of(headers);
        self.pool.lease(key, || self.connector.another(Era::Legacy, options())).await
    }

    /// A discover result does not tell, so `initialize` is tried once. It is the adapter's own, or
    /// one client's mistake would settle the matter for all.
    async fn speaks_legacy(&self, primary: &Link) -> Result<bool, Failure> {
        let probe = || async {
            let connect = || self.connector.another(Era::Legacy, LinkOptions::for_everyone());
            let shares_it = !self.per_caller && !self.transport().has_sessions();
            let opened = if shares_it {
                self.pool.lease(Key::Everyone, connect).await.map(drop)
            } else {
                connect().await.map(drop).map_err(Failure::NotSent)
            };
            match opened {
                Ok(()) => Ok(true),
                Err(Failure::NotSent(Fault::NotMcp | Fault::HttpStatus(400..=406))) => Ok(false),
                // It may also be a passing fault, so it takes a second to show that `initialize` is the cause.
                Err(Failure::NotSent(Fault::Silent | Fault::Exited(_)))
                    if primary.failed_initialize.swap(true, Ordering::Relaxed) =>
                {
                    Ok(false)
                }
                Err(failure) => Err(failure),
            }
        };
        Ok(primary.profile.era == Era::Legacy
            || *primary.also_legacy.get_or_try_init(|| Box::pin(probe())).await?)
    }
}
