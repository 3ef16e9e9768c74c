//! Renewing a person's tokens from the provider or from a service.
//!
//! Many refresh tokens work once. So one replica claims a renewal by a write, and saves what it gets before all else.

use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep};

use super::core::limits;
use super::core::person::{Connection, Credential, Person, Profile};
use super::core::refusal::{Cause, Refusal, Result, outage};
use super::core::tokens::Tokens;
use super::state::Broker;
use super::store::Payer;
use super::telemetry::Trail;
use super::upstream::TokenError;
use crate::api::Moment;

/// Among the names of services, that of the provider.
const PROVIDER: &str = "(provider)";
pub const THE_PROVIDER: &str = "The identity provider";

/// With these a provider asks for the person, as Entra ID does when its conditions for access have changed.
const NEEDS_PERSON: [&str; 4] =
    ["interaction_required", "consent_required", "login_required", "access_denied"];

fn ended() -> Refusal {
    Cause::Denied.saying("The identity provider has ended the sign-in")
}

enum Claim {
    /// The person, as they were when the claim was made.
    Ours(Person, OwnedMutexGuard<()>),
    /// Another has renewed it meanwhile.
    Needless(Person),
}

impl Broker {
    /// Asks the provider about the person again, if `is_due` holds. Gives them as they are then.
    pub async fn recheck(&self, id: &str, is_due: impl Fn(&Profile, u64) -> bool) -> Result<Person> {
        let is_needed = |person: &Person| {
            person.profile().is_some_and(|it| it.tokens.refresh.is_some() && is_due(&it, person.now))
        };
        let (person, _turn) = match self.claim(id, PROVIDER, is_needed).await? {
            Claim::Ours(person, turn) => (person, turn),
            Claim::Needless(person) => return Ok(person),
        };
        let mut before = person.present()?;
        let after = self.ask_provider(id, &mut before).await;
        let person = self.save(id, |person| {
            person.spec.renewals.remove(PROVIDER);
            // They may have signed in again meanwhile.
            let is_same = person.stored_profile().is_some_and(|it| it.tokens == before.tokens);
            match &after {
                Ok(profile) if is_same => person.set_profile(profile),
                Err(refusal) if is_same && refusal.cause == Cause::Denied => {
                    person.spec.grants.clear();
                    let tokens = Tokens { refresh: None, expires: Some(0), ..before.tokens.clone() };
                    person.set_profile(&Profile { groups: Default::default(), tokens, ..before.clone() });
                }
                _ => {}
            }
        });
        let person = person.await?;
        match after {
            Err(refusal) if refusal.cause == Cause::Denied => {
                Trail::of(&before.subject, &before.name).record("revocation", &refusal.message)
            }
            other => _ = other?,
        }
        Ok(person)
    }

    /// `stored` is kept as the store has it.
    async fn ask_provider(&self, id: &str, stored: &mut Profile) -> Result<Profile> {
        let (tokens, id_token) =
            match self.provider.refresh(stored.tokens.refresh.as_deref().unwrap_or_default()).await {
                Err(TokenError::GrantRefused) => return Err(ended()),
                Err(TokenError::Rejected(code)) if NEEDS_PERSON.contains(&&*code) => return Err(ended()),
                answer => answer.map_err(outage(THE_PROVIDER))?,
            };
        if tokens.refresh != stored.tokens.refresh {
            let used = std::mem::replace(&mut stored.tokens, tokens.clone());
            let keep = |person: &mut Person| {
                if person.stored_profile().is_some_and(|it| it.tokens == used) {
                    person.set_profile(stored);
                }
            };
            self.save(id, keep).await?;
        }
        let claims = self
            .provider
            .claims(&stored.sub, id_token.as_deref(), &tokens)
            .await
            .map_err(outage(THE_PROVIDER))?;
        let own = &self.settings.provider;
        if id_token.is_some() {
            return Ok(Profile { subject: stored.subject.clone(), ..Profile::of(&claims, own, tokens)? });
        }
        stored.clone().by_userinfo(&claims, own, tokens)
    }

    /// Renews the person's tokens at a service, unless those are no longer `old`. Gives the person as they are then.
    pub async fn renew(&self, id: &str, service: &str, old: &Tokens) -> Result<Person> {
        let still_old = |person: &Person| {
            person
                .connection(service)
                .filter(|it| matches!(&it.credential, Credential::Oauth(tokens, _) if tokens == old))
        };
        let own = format!("{id}/{service}");
        let setback = || {
            [&own, service].into_iter().find_map(|key| {
                self.setbacks.lock().get(key).filter(|it| it.0.elapsed().is_zero()).map(|it| it.1.clone())
            })
        };
        let as_it_is = |person| setback().flatten().map_or(Ok(person), Err);
        if setback().is_some() {
            return as_it_is(self.people.watched(id));
        }
        let (person, _turn) =
            match self.claim(id, service, |person| still_old(person).is_some() && setback().is_none()).await?
            {
                Claim::Ours(person, turn) => (person, turn),
                Claim::Needless(person) if still_old(&person).is_some() => return as_it_is(person),
                Claim::Needless(person) => return Ok(person),
            };
        let Some(Connection { credential: Credential::Oauth(_, registered), .. }) = still_old(&person) else {
            return Ok(person);
        };
        let refresh = async {
            self.services
                .client(service, registered.as_ref())?
                .refresh(old.refresh.as_deref().unwrap_or_default())
                .await
        };
        let answer = refresh.await;
        let person = self.save(id, |person| {
            person.spec.renewals.remove(service);
            match (still_old(person), &answer) {
                (Some(connection), Ok((tokens, _))) => person.replace(
                    service,
                    &Connection {
                        credential: Credential::Oauth(tokens.clone(), registered.clone()),
                        ..connection
                    },
                ),
                (Some(_), Err(TokenError::GrantRefused)) => person.disconnect(service),
                _ => {}
            }
        });
        let person = person.await?;
        match answer {
            Err(TokenError::GrantRefused) => {
                Trail { service: Some(service.into()), ..Trail::of(&person.spec.subject, &person.spec.name) }
                    .record("disconnection", "The service has ended the grant");
            }
            // It may be the administrator's mistake, so the credential stays. Connecting again is all that the person can try.
            Err(TokenError::Rejected(code)) => {
                tracing::warn!(service, code, "a service would not renew a token");
                self.setbacks.lock().insert(own, (Instant::now() + limits::PERSONS_PAUSE, None));
            }
            // Each attempt costs two writes, which those who sign in need more.
            Err(error) => {
                let refusal = outage(&format!("The service {service}"))(error);
                let pauses = [(own, limits::PERSONS_PAUSE), (service.into(), limits::SERVICE_PAUSE)];
                self.setbacks.lock().extend(
                    pauses.map(|(key, pause)| (key, (Instant::now() + pause, Some(refusal.clone())))),
                );
                return Err(refusal);
            }
            Ok(_) => {}
        }
        Ok(person)
    }

    async fn claim(&self, id: &str, name: &str, is_needed: impl Fn(&Person) -> bool) -> Result<Claim> {
        let deadline = Instant::now() + limits::CLAIM_WAIT;
        let turn = self.renewing.lock(&format!("{id}/{name}")).await;
        while Instant::now() < deadline {
            let attempt = self.people.change(id, Payer::Programs, |person| {
                let is_needed = is_needed(person);
                let is_ours =
                    is_needed && person.spec.renewals.get(name).is_none_or(|until| until.0 <= person.now);
                person
                    .spec
                    .renewals
                    .extend(is_ours.then(|| (name.into(), Moment(person.now + limits::CLAIM.as_secs()))));
                Ok((person.clone(), is_needed, is_ours))
            });
            match attempt.await? {
                (person, _, true) => return Ok(Claim::Ours(person, turn)),
                (person, false, _) => return Ok(Claim::Needless(person)),
                _ => sleep(limits::CLAIM_POLL).await,
            }
        }
        Err(Cause::Unavailable.saying("A renewal of your tokens is taking long. Try again shortly"))
    }

    /// Goes on trying while the API server is away.
    async fn save(&self, id: &str, change: impl Fn(&mut Person)) -> Result<Person> {
        let deadline = Instant::now() + limits::SAVING;
        loop {
            let attempt = self.people.change(id, Payer::Nobody, |person| {
                change(person);
                Ok(person.clone())
            });
            match attempt.await {
                Err(_) if Instant::now() < deadline => sleep(limits::SAVE_RETRY).await,
                saved => return saved,
            }
        }
    }
}
