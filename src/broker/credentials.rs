//! A person's credential at a service, as good as it can be made.

use super::core::limits;
use super::core::person::{Credential, Person};
use super::core::refusal::{Result, outage};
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
#[derive(Clone, Copy)]
pub struct Need<'n> {
    pub service: &'n str,
    /// `NAMESPACE/NAME`.
    pub server: &'n str,
    /// The digest of a credential that did not work.
    pub refused: Option<&'n str>,
}

impl Need<'_> {
    pub fn stored(&self, person: &Person) -> Option<Credential> {
        person.connection(self.service).filter(|it| it.servers.contains(self.server)).map(|it| it.credential)
    }

    fn is_met_by(&self, tokens: &Tokens) -> bool {
        tokens.is_good(now()) && self.refused != Some(&digest(tokens.access.as_bytes()))
    }
}

impl Broker {
    /// None if the person must connect the account, or connect it again.
    pub async fn credential(&self, person: &Person, need: Need<'_>) -> Result<Option<Secret>> {
        let tokens = match need.stored(person) {
            Some(Credential::Oauth(old, _))
                if old.refresh.is_some() && (old.is_due(person.now) || !need.is_met_by(&old)) =>
            {
                match self.renew(&person.id, need.service, &old).await.map(|person| need.stored(&person)) {
                    Ok(Some(Credential::Oauth(new, _))) => Some(new),
                    Ok(_) => None,
                    Err(_) if need.is_met_by(&old) => Some(old),
                    Err(refusal) => return Err(refusal),
                }
            }
            Some(Credential::Oauth(tokens, _) | Credential::Key(tokens)) => Some(tokens),
            Some(Credential::Exchange) => self.exchanged(&person.id, need).await?,
            None => None,
        };
        Ok(tokens.filter(|it| need.is_met_by(it)).map(|it| it.secret()))
    }

    /// The provider is shown the broker's own token for the person, never the caller's.
    async fn exchanged(&self, id: &str, need: Need<'_>) -> Result<Option<Tokens>> {
        let Some(ServiceKind::Exchange { audience, scopes }) =
            self.settings.services.get(need.service).map(|it| &it.kind)
        else {
            return Ok(None);
        };
        let (key, _turn) = (
            (id.to_owned(), need.service.to_owned()),
            self.renewing.lock(&format!("{id}/{}", need.service)).await,
        );
        let kept = self.exchanged.lock().get(&key).filter(|it| need.is_met_by(it)).cloned();
        if kept.as_ref().is_some_and(|it| !it.is_due(now())) {
            return Ok(kept);
        }
        let exchange = async {
            let person = self.recheck(id, |profile, now| profile.tokens.is_due(now)).await?;
            let Some(own) = person.profile().map(|it| it.tokens).filter(|it| it.is_good(now())) else {
                return Ok(None);
            };
            match self.provider.exchange(&own, audience, scopes).await {
                Err(TokenError::GrantRefused) => Ok(None),
                answer => answer.map(Some).map_err(outage(THE_PROVIDER)),
            }
        };
        let Some(new) = (match exchange.await {
            Err(_) if kept.is_some() => return Ok(kept),
            answer => answer?,
        }) else {
            return Ok(None);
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
