//! The links of people who act as themselves. Each has its person's credential, so none of their messages has the shared one.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::HeaderMap;
use serde_json::json;

use super::Server;
use super::connect::LinkOptions;
use super::link::{Link, OnUnknown};
use super::pool::{Key, Lease};
use crate::adapter::core::caller::Holder;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::people::{Credential, LiveCredential, Person};
use crate::adapter::transport::{Audience, CallTable, Channel};
use crate::contract::Fault;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::profile::Profile;
use crate::protocol::subscription::is_for_lists_alone;
use crate::protocol::{Era, LEGACY_VERSIONS};

/// A person's request, as far as it decides their link.
pub(super) struct Visitor<'r> {
    pub person: &'r Person,
    pub holder: Holder,
    pub headers: &'r HeaderMap,
    pub capabilities: Object,
}

/// Whether its answer is the same for everyone, so that it needs nobody's own credential.
pub(super) fn is_impersonal(request: &Invocation) -> bool {
    match request.method.as_str() {
        method::DISCOVER | method::INITIALIZE | method::LIST_TOOLS | "prompts/list" => true,
        method::LISTEN => is_for_lists_alone(request),
        _ => false,
    }
}

impl Server {
    /// With no credential, they get the primary link only for what `is_impersonal`.
    pub(super) async fn for_person(
        &self,
        visitor: Visitor<'_>,
        is_impersonal: bool,
    ) -> Result<Lease, Failure> {
        let (Visitor { person, holder, headers, capabilities }, primary) = (visitor, self.primary().await?);
        let Some(credential) = person.credential() else {
            return is_impersonal.then(|| Lease::shared(primary)).ok_or_else(|| person.not_connected());
        };
        let (is_legacy, caller) = (holder.session.is_some(), holder.caller.clone());
        let (key, options) = self.own_link(holder, headers, &capabilities);
        if let Some(link) = self.existing_for(&key, Some(&credential)) {
            return Ok(link);
        }
        let link = self.pool.lease(key, &caller, || self.open_with(credential, is_legacy, options())).await?;
        link.channel.credential.is_some().then_some(link).ok_or(Failure::NotSent(Fault::Stopped))
    }

    /// One that cannot take the credential finishes its calls, and then ends.
    pub(super) fn existing_for(&self, key: &Key, credential: Option<&Arc<Credential>>) -> Option<Lease> {
        let link = self.pool.existing(key)?;
        let fits = match (&link.channel.credential, credential) {
            (Some(own), Some(credential)) => own.take(credential),
            (own, credential) => own.is_none() && credential.is_none(),
        };
        if !fits {
            self.pool.retire(key);
        }
        fits.then_some(link)
    }

    pub(super) async fn open_with(
        &self,
        credential: Arc<Credential>,
        is_legacy: bool,
        options: LinkOptions,
    ) -> Result<Link, Failure> {
        // The policy may be ahead of the rollout that goes with it.
        if (credential.variable().is_some() && !self.per_caller)
            || (credential.header().is_some() && !self.transport().carries_headers())
        {
            return Err(Failure::Unavailable(
                "This revision of the server cannot take a person's own credential: see its status",
            ));
        }
        let (primary, options) = (
            self.primary().await?,
            LinkOptions { credential: Some(LiveCredential::new(credential)), ..options },
        );
        if !primary.is_locked || self.transport().is_legacy_only() {
            let era = if is_legacy && self.speaks_legacy(&primary).await? {
                Era::Legacy
            } else {
                primary.profile.era
            };
            return self.connector.another(era, options).await;
        }
        // Its era is not known, since it tells the adapter nothing.
        let [own, other] = if is_legacy { [Era::Legacy, Era::Modern] } else { [Era::Modern, Era::Legacy] };
        let link = match self.connector.another(own, options.clone()).await {
            Err(Failure::NotSent(Fault::NotMcp | Fault::HttpStatus(_))) => {
                self.connector.another(other, options).await?
            }
            opened => opened?,
        };
        self.people_keep_state[usize::from(is_legacy)].store(link.channel.is_stateful(), Ordering::Relaxed);
        Ok(link)
    }

    /// Whether the server refuses the adapter only because it waits for people's own credentials.
    pub(super) fn is_for_people_alone(&self, fault: &Fault) -> bool {
        let takes_header = self
            .connector
            .shared
            .policy
            .read(|it| it.personal_credential.as_ref().is_some_and(|it| it.header.is_some()));
        takes_header && matches!(fault, Fault::HttpStatus(401 | 403))
    }

    pub(super) fn is_locked(&self) -> bool {
        self.state.borrow().link().is_ok_and(|it| it.is_locked)
    }

    /// Stands in for the primary link of such a server. It describes one that may have anything, and refuses every request.
    pub(super) fn locked_link(&self, fault: Fault) -> Link {
        let result = Object::default()
            .with("protocolVersion", LEGACY_VERSIONS[0])
            .with("capabilities", json!({"tools": {}, "prompts": {}, "resources": {}}))
            .with("serverInfo", json!({"name": "unknown", "version": "unknown"}));
        let channel =
            Channel::refusing(CallTable::new(Audience::Everyone, self.connector.shared.clone()), fault);
        let profile = Profile::from_initialize(&result).expect("it has all that a profile needs");
        Link { is_locked: true, ..Link::new(channel, profile, OnUnknown::Refuses, false) }
    }
}
