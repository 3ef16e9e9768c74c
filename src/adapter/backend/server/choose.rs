//! Which link serves which client. A client's own era is spoken to the server when the server can.

use std::sync::atomic::Ordering;

use http::HeaderMap;
use serde_json::json;

use super::connect::LinkOptions;
use super::personal::{Visitor, is_impersonal};
use super::pool::{Key, Lease};
use super::{Link, Server};
use crate::adapter::core::caller::{Authenticated, Caller, Holder};
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::people::Person;
use crate::adapter::core::tokens::{Session, SessionId};
use crate::adapter::transport::Audience;
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::input::{asking_capabilities, passive_capabilities};
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::{Listing, method};
use crate::system::random;

impl Server {
    /// Whether each caller has a process of its own.
    pub fn is_per_caller(&self) -> bool {
        self.per_caller
    }

    /// Whether a modern caller's state is in a process or an HTTP session of its own. With an HTTP server, the
    /// anonymous are a crowd that has none, and that one replica should not carry alone.
    pub fn remembers(&self, holder: &Holder) -> bool {
        let is_legacy = holder.session.is_some();
        let is_untried = || {
            self.state
                .borrow()
                .link()
                .is_ok_and(|it| it.profile.era == Era::Modern && !it.also_legacy.initialized())
        };
        let may_keep_state = || match self.is_locked() {
            true => self.people_keep_state[usize::from(is_legacy)].load(Ordering::Relaxed),
            false => self.connector.keeps_state(is_legacy) || (is_legacy && is_untried()),
        };
        self.per_caller || (!holder.is_crowd() && self.transport().has_sessions() && may_keep_state())
    }

    /// Whether a request is not worth a process or a session of its caller's own. A gateway's client lists the
    /// tools of every member, and may use none.
    pub fn needs_no_state(&self, who: &Authenticated, request: &Invocation) -> bool {
        request.method == method::DISCOVER
            || who.is_watch()
            || (self.per_caller
                && who.via.is_some()
                && Listing::of(&request.method).is_some()
                && (who.identity.proof.is_none() || is_impersonal(request)))
    }

    /// Whether this replica has that process or session.
    pub fn holds(&self, holder: &Holder) -> bool {
        self.pool.has_link_of(holder) || self.borrowed(&holder.caller).is_some()
    }

    pub fn has_room_for(&self, caller: &Caller) -> bool {
        self.pool.has_room_for(caller)
    }

    /// The link for a modern client's request.
    pub async fn for_modern(
        &self,
        context: &CallContext<'_>,
        request: &Invocation,
    ) -> Result<Lease, Failure> {
        let (primary, transport, CallContext { who, headers, .. }) =
            (self.primary().await?, self.transport(), *context);
        let declared = || request.capabilities();
        if self.needs_no_state(who, request) && !(primary.is_locked && context.person.is_some()) {
            return Ok(Lease::shared(primary));
        }
        let (holder, caller) = (who.holder(), &who.caller);
        if let Some(person) = context.acting_person() {
            return Box::pin(self.for_person(
                Visitor { person, holder, headers, capabilities: declared() },
                is_impersonal(request),
            ))
            .await;
        }
        // Behind a gateway too, a legacy client meets the server in its own era if it can.
        let is_legacy = holder.session.is_some() && Box::pin(self.speaks_legacy(&primary)).await?;
        let era = if is_legacy { Era::Legacy } else { primary.profile.era };
        if !(self.per_caller || (era == Era::Legacy && transport.has_sessions())) {
            return if era == primary.profile.era {
                Ok(Lease::shared(primary))
            } else {
                Box::pin(self.shared_legacy_process()).await
            };
        }
        let declared = declared();
        let (asking, passive) = (asking_capabilities(&declared), passive_capabilities(&declared));
        if asking.is_empty() || !holder.is_crowd() || self.per_caller {
            let (key, options) = self.own_link(holder, headers, &declared);
            if self.per_caller
                && let Some(link) = self.existing_for(&key, None)
            {
                return Ok(link);
            }
            return if self.per_caller {
                self.pool.lease(key, caller, || self.connector.another(era, options())).await
            } else {
                self.http_session(caller, headers, key, options).await
            };
        }
        // A question may come outside its call's stream, and must not reach a stranger.
        let capabilities = asking.with_all(&passive);
        let key = Key::Exclusive(transport.forwarded(headers), capabilities.clone().into(), random());
        self.http_session(caller, headers, key, || {
            LinkOptions::new(Audience::OneCall, capabilities).on_behalf_of(headers)
        })
        .await
    }

    /// The link for a request in a legacy session. With no `request` it is for the session's stream. None if the session is over.
    pub async fn for_legacy(
        &self,
        context: &CallContext<'_>,
        session: &Session,
        request: Option<&Invocation>,
    ) -> Result<Option<Lease>, Failure> {
        let (CallContext { who, headers, .. }, person) = (*context, context.acting_person());
        if session.pinned {
            let credential =
                person.map(|it| it.credential().ok_or_else(|| it.not_connected())).transpose()?;
            return Ok(self.existing_for(&Key::Session(session.id), credential.as_ref()));
        }
        if let Some(person) = person {
            // Only a process tells one session of a person's from another.
            let holder =
                Holder { session: Some(if self.per_caller { session.id } else { 0 }), ..who.holder() };
            let visitor = Visitor { person, holder, headers, capabilities: session.declared() };
            return Box::pin(self.for_person(visitor, request.is_some_and(is_impersonal))).await.map(Some);
        }
        let (primary, has_sessions) = (self.primary().await?, self.transport().has_sessions());
        let is_the_one_process = primary.profile.era == Era::Legacy && !has_sessions;
        Ok(Some(if is_the_one_process || !self.speaks_legacy(&primary).await? {
            Lease::shared(primary)
        } else if has_sessions {
            let (key, options) = self.own_link((&who.caller).into(), headers, &Object::default());
            self.http_session(&who.caller, headers, key, options).await?
        } else {
            self.shared_legacy_process().await?
        }))
    }

    /// Whether a legacy client would be given a process or a session of its own.
    pub async fn remembers_legacy_clients(&self) -> Result<bool, Failure> {
        let has_sessions =
            self.transport().has_sessions() && self.speaks_legacy(&*self.primary().await?).await?;
        Ok(self.per_caller || (has_sessions && self.connector.is_stateful.load(Ordering::Relaxed)))
    }

    /// Opens a link of a new session's own, if the server would remember anything about it.
    pub async fn open_session(
        &self,
        id: SessionId,
        context: &CallContext<'_>,
        initialize: Invocation,
    ) -> Result<Option<Lease>, Failure> {
        let (primary, caller, headers, person) =
            (self.primary().await?, context.caller(), context.headers, context.acting_person());
        let credential = person.and_then(Person::credential);
        if (!self.per_caller && !self.transport().has_sessions())
            || (person.is_some() && credential.is_none())
        {
            return Ok(None);
        }
        let era = if self.speaks_legacy(&primary).await? { Era::Legacy } else { Era::Modern };
        if !self.per_caller && era == Era::Modern {
            return Ok(None);
        }
        let options = LinkOptions {
            audience: Audience::Session,
            headers: headers.clone(),
            initialize,
            credential: None,
        };
        let open = async || match credential {
            Some(credential) => self.open_with(credential, true, options).await,
            None => self.connector.another(era, options).await,
        };
        let link = match self.pool.lease(Key::Session(id), caller, open).await {
            Ok(link) => link,
            Err(failure) if person.is_some() => return Err(failure),
            Err(failure) => {
                return self.borrow(caller, headers, failure).await.map(|_| None).map_err(|failure| {
                    match failure {
                        // It took the adapter's own.
                        Failure::NotSent(Fault::NotMcp) => Failure::invalid_params(
                            "The server refused this initialize: check its capabilities and clientInfo",
                        ),
                        failure => failure,
                    }
                });
            }
        };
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

    /// The key of a caller's own process or HTTP session, and how to open it. A session may remember anything, such as
    /// the tenant that a header named at its start, so it is never shared between callers.
    pub(super) fn own_link<'h>(
        &self,
        holder: Holder,
        headers: &'h HeaderMap,
        declared: &Object,
    ) -> (Key, impl FnOnce() -> LinkOptions + use<'h>) {
        let (asking, passive, per_caller) =
            (asking_capabilities(declared), passive_capabilities(declared), self.per_caller);
        let audience = if asking.is_empty() && !per_caller { Audience::Everyone } else { Audience::Caller };
        let capabilities = if per_caller { passive } else { asking.with_all(&passive) };
        let key = Key::Caller(
            holder,
            self.transport().forwarded(headers),
            (!per_caller && !capabilities.is_empty()).then(|| capabilities.clone().into()),
        );
        // A process is initialized once, while capabilities come with each request. A question
        // that the client of the moment cannot answer is refused in its place.
        let with_any =
            |it: Object| it.with("elicitation", json!({"form": {}, "url": {}})).with("sampling", json!({}));
        (key, move || {
            LinkOptions::new(audience, if per_caller { with_any(capabilities) } else { capabilities })
                .on_behalf_of(headers)
        })
    }

    async fn http_session(
        &self,
        caller: &Caller,
        headers: &HeaderMap,
        key: Key,
        options: impl FnOnce() -> LinkOptions,
    ) -> Result<Lease, Failure> {
        if let Some(lent) = self.borrowed(caller).filter(|_| self.transport().forwarded(headers).is_empty()) {
            return Ok(lent);
        }
        if let Some(link) = self.existing_for(&key, None) {
            return Ok(link);
        }
        match self.pool.lease(key, caller, || self.connector.another(Era::Legacy, options())).await {
            Err(failure) => Box::pin(self.borrow(caller, headers, failure)).await,
            leased => leased,
        }
    }

    /// The one that the legacy clients of a dual-era server share.
    async fn shared_legacy_process(&self) -> Result<Lease, Failure> {
        self.pool
            .lease(Key::Everyone, &Caller::operator(), || {
                self.connector.another(Era::Legacy, self.connector.for_everyone())
            })
            .await
    }

    /// A discover result does not tell, so `initialize` is tried once. It is the adapter's own, or
    /// one client's mistake would settle the matter for all.
    pub(super) async fn speaks_legacy(&self, primary: &Link) -> Result<bool, Failure> {
        let probe = || async {
            let opened = if self.transport().has_sessions() {
                self.connector.another(Era::Legacy, self.connector.for_everyone()).await.map(drop)
            } else {
                self.shared_legacy_process().await.map(drop)
            };
            if self.per_caller {
                self.pool.close(&Key::Everyone);
            }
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
        if primary.profile.era == Era::Legacy {
            return Ok(true);
        }
        match primary.also_legacy.get_or_try_init(|| Box::pin(probe())).await {
            // Some modern servers fail so on any `initialize`. This client is translated, and nothing is settled.
            Err(Failure::NotSent(Fault::HttpStatus(500..))) => Ok(false),
            known => known.copied(),
        }
    }
}
