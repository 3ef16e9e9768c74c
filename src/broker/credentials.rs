//! A person's credential at a service, as good as it can be made in the time that its caller has.

use std::sync::Arc;

use tokio::time::timeout;

use super::core::limits;
use super::core::person::{Credential, Person};
use super::core::refusal::{Cause, Result, outage};
use super::core::settings::ServiceKind;
use super::core::tokens::Tokens;
use super::renewal::THE_PROVIDER;
use super::state::Broker;
use super::upstream::TokenError;
use crate::contract::{Secret, digest};
use crate::system::now;

/// An exchanged token that does not say when it ends is kept for this many seconds.
const UNDATED_EXCHANGE: u64 = 600;

/// What one server asks for.
#[derive(Clone)]
pub struct Need {
    pub service: String,
    /// `NAMESPACE/NAME`.
    pub server: String,
    /// The digest of a credential that did not work.
    pub refused: Option<String>,
}

impl Need {
    pub fn stored(&self, person: &Person) -> Option<Credential> {
        person
            .connection(&self.service)
            .filter(|it| it.servers.contains(&self.server))
            .map(|it| it.credential)
    }

    fn is_met_by(&self, tokens: &Tokens) -> bool {
        tokens.is_good(now()) && self.refused.as_ref() != Some(&digest(tokens.access.as_bytes()))
    }

    fn is_met_for_long_by(&self, tokens: &Tokens) -> bool {
        self.is_met_by(tokens) && !tokens.is_due(now())
    }
}

impl Broker {
    /// None if the person must connect the account, or connect it again.
    pub async fn credential(self: &Arc<Self>, person: &Person, need: &Need) -> Result<Option<Secret>> {
        let secret = |tokens: Option<Tokens>| tokens.filter(|it| need.is_met_by(it)).map(|it| it.secret());
        let (at_hand, renewable) = match need.stored(person) {
            Some(Credential::Oauth(tokens, _)) if tokens.refresh.is_some() => {
                (Some(tokens.clone()), Some(tokens))
            }
            Some(Credential::Oauth(tokens, _) | Credential::Key(tokens)) => return Ok(secret(Some(tokens))),
            Some(Credential::Exchange) => (self.kept(&person.id, need), None),
            None => return Ok(None),
        };
        if at_hand.as_ref().is_some_and(|it| need.is_met_for_long_by(it)) {
            return Ok(secret(at_hand));
        }
        let (broker, id, own) = (self.clone(), person.id.clone(), need.clone());
        let renewal = self.work.spawn(async move {
            let Some(old) = renewable else { return broker.exchange(&id, &own).await };
            let stored = own.stored(&broker.renew(&id, &own.service, &old).await?);
            Ok(if let Some(Credential::Oauth(new, _)) = stored { Some(new) } else { None })
        });
        let fallback = secret(at_hand);
        let patience = if fallback.is_some() { limits::EARLY_RENEWAL_WAIT } else { limits::CLAIM_WAIT };
        match timeout(patience, renewal).await {
            Ok(Ok(Ok(new))) => Ok(secret(new)),
            Ok(Ok(Err(refusal))) if fallback.is_none() || refusal.cause == Cause::Denied => Err(refusal),
            _ => fallback.map(Some).ok_or_else(|| {
                Cause::Unavailable.saying("A renewal of your token is taking long. Try again shortly")
            }),
        }
    }

    fn kept(&self, id: &str, need: &Need) -> Option<Tokens> {
        self.exchanged.lock().get(&(id.into(), need.service.clone())).cloned()
    }

    /// The provider is shown the broker's own token for the person, never the caller's.
    async fn exchange(&self, id: &str, need: &Need) -> Result<Option<Tokens>> {
        let Some(ServiceKind::Exchange { audience, scopes }) =
            self.settings.services.get(&need.service).map(|it| &it.kind)
        else {
            return Ok(None);
        };
        let (key, _turn) = (
            (id.to_owned(), need.service.clone()),
            self.renewing.lock(&format!("{id}/{}", need.service)).await,
        );
        if let Some(kept) = self.kept(id, need).filter(|it| need.is_met_for_long_by(it)) {
            return Ok(Some(kept));
        }
        let person = self.recheck(id, |profile, now| profile.tokens.is_due(now)).await?;
        let Some(own) = person.profile().map(|it| it.tokens).filter(|it| it.is_good(now())) else {
            return Ok(None);
        };
        let new = match self.provider.exchange(&own, audience, scopes).await {
            Err(TokenError::GrantRefused) => return Ok(None),
            Err(TokenError::Rejected(code)) => {
                return Err(Cause::Denied.saying(format!(
                    "The identity provider gives you no token for {audience}: it answered {code}"
                )));
            }
            answer => answer.map_err(outage(THE_PROVIDER))?,
        };
        let new =
            Tokens { refresh: None, expires: new.expires.or(Some(new.issued + UNDATED_EXCHANGE)), ..new };
        self.exchanged.lock().insert(key, new.clone());
        Ok(Some(new))
    }

    pub fn forget_exchanged(&self) {
        let (mut room, now) = (Some(limits::EXCHANGED), now());
        self.exchanged.lock().retain(|_, tokens| {
            room = room.and_then(|it| it.checked_sub(tokens.access.len()));
            tokens.is_good(now) && room.is_some()
        });
    }
}
