//! One `MCPPerson`, with the keys to its sealed parts. Each of those is bound to the person, and to its service.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::clients::plain;
use super::grants::Terms;
use super::limits;
use super::refusal::{Cause, Result};
use super::ring::Ring;
use super::settings::{ProviderSettings, ServiceKind, Settings};
use super::tokens::{Registration, Tokens, UNDATED};
use crate::api::{Grant, MCPPersonSpec, Moment, StoredCredential};
use crate::contract::{digest, full_digest};
use crate::jwt::values;
use crate::seal::Sealed;

/// What the provider says of someone. It is stored, so a new field needs a default.
#[derive(Clone, Deserialize, Serialize)]
pub struct Profile {
    /// The provider's own `sub`, whichever claim is the subject.
    pub sub: String,
    pub subject: String,
    pub name: String,
    pub groups: BTreeSet<String>,
    pub tokens: Tokens,
    /// When it last vouched for them, and when it last gave their groups.
    pub asked: u64,
    #[serde(default)]
    pub grouped: u64,
}

impl Sealed for Profile {
    const PURPOSE: &str = "profile";
    const LIFETIME: Duration = UNDATED;
}

impl Profile {
    pub fn of(claims: &Value, settings: &ProviderSettings, tokens: Tokens) -> Result<Self> {
        let (names, denied) = (&settings.claims, |help: String| Cause::Denied.saying(help));
        if let Some(claim) = unmet(&settings.require, claims) {
            return Err(denied(format!(
                "This account is not one that may sign in here: its {claim} is not what signIn.provider.require asks for. Try your work account"
            )));
        }
        if claims["_claim_names"].get(&names.groups).is_some() {
            return Err(denied("You are in more groups than the identity provider will list. An administrator must have it send only the groups that are assigned to this application".into()));
        }
        let first = |claim| values(claims, claim).find(|it| !it.is_empty());
        let subject = first(&names.subject).filter(|it| it.len() <= 255).ok_or_else(|| denied(format!("The identity provider did not send the claim {}. An administrator must correct signIn.provider.claims.subject", names.subject)))?;
        Ok(Self {
            sub: first("sub").unwrap_or_default().into(),
            subject: subject.into(),
            name: plain(first(&names.name).unwrap_or(subject)),
            groups: values(claims, &names.groups).map(String::from).collect(),
            asked: tokens.issued,
            grouped: tokens.issued,
            tokens,
        })
    }

    /// After a refresh that brought no ID token. Userinfo with no groups may mean that it never has any, so those stay for a while.
    pub fn by_userinfo(self, claims: &Value, settings: &ProviderSettings, tokens: Tokens) -> Result<Self> {
        let (groups, asked) =
            (BTreeSet::from_iter(values(claims, &settings.claims.groups).map(String::from)), tokens.issued);
        if !groups.is_empty() || self.groups.is_empty() {
            return Ok(Self { groups, asked, grouped: asked, tokens, ..self });
        }
        let is_recent = asked < self.grouped + limits::UNCHECKED_GRANT.as_secs();
        is_recent.then_some(Self { asked, tokens, ..self }).ok_or_else(|| {
            Cause::Denied.saying("The identity provider has not given their groups for 12 hours")
        })
    }
}

fn unmet<'r>(required: &'r BTreeMap<String, Value>, claims: &Value) -> Option<&'r String> {
    required.iter().find(|(name, value)| claims[name] != **value).map(|(name, _)| name)
}

/// An account at a service. It is stored, so a new field needs a default.
#[derive(Clone, Deserialize, Serialize)]
pub struct Connection {
    /// Those that the person approved, as `NAMESPACE/NAME`.
    pub servers: BTreeSet<String>,
    pub credential: Credential,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Credential {
    Key(Tokens),
    /// With the client that was registered for it, if it is not the one in the settings.
    Oauth(Tokens, Option<Registration>),
    Exchange,
}

impl Sealed for Connection {
    const PURPOSE: &str = "connection";
    const LIFETIME: Duration = UNDATED;
}

/// The name of someone's `MCPPerson`.
pub fn id_of(issuer: &str, subject: &str) -> String {
    format!("p-{:.32}", full_digest(json!([issuer, subject]).to_string().as_bytes()))
}

/// One who has never signed in has an empty spec.
#[derive(Clone)]
pub struct Person {
    pub id: String,
    pub spec: MCPPersonSpec,
    pub ring: Arc<Ring>,
    pub settings: Arc<Settings>,
    pub now: u64,
}

impl Person {
    /// None for one who is blocked, too, and for one of another provider.
    pub fn profile(&self) -> Option<Profile> {
        self.stored_profile()
            .filter(|it| !self.spec.blocked && id_of(&self.settings.provider.issuer, &it.subject) == self.id)
    }

    pub fn stored_profile(&self) -> Option<Profile> {
        self.ring.open_stored(&self.spec.sealed, &self.id, "", self.now)
    }

    /// The profile of one who is in the middle of something.
    pub fn present(&self) -> Result<Profile> {
        self.profile().ok_or_else(|| self.absence())
    }

    pub fn absence(&self) -> super::refusal::Refusal {
        Cause::Denied.saying(if self.spec.blocked {
            "An administrator has blocked this account from signing in"
        } else {
            "You are not signed in any more. Start again from your program"
        })
    }

    pub fn set_profile(&mut self, profile: &Profile) {
        (self.spec.subject, self.spec.name) = (profile.subject.clone(), profile.name.clone());
        self.spec.sealed = self.ring.seal(profile, &self.id, "", self.now);
    }

    pub fn terms(&self, profile: Option<&Profile>) -> Terms {
        let can_recheck = profile.is_none_or(|it| it.tokens.refresh.is_some());
        Terms {
            now: self.now,
            lifetimes: self.settings.lifetimes,
            void_before: self.ring.void_before,
            can_recheck,
        }
    }

    /// Those whose tokens are good.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        let terms = self.profile().map(|profile| self.terms(Some(&profile)));
        self.spec.grants.iter().filter(move |grant| terms.is_some_and(|it| it.is_live(grant)))
    }

    /// Unless the service is now of another kind. An administrator can strike a server out, but cannot add one.
    pub fn connection(&self, service: &str) -> Option<Connection> {
        let stored = self.spec.credentials.iter().find(|it| it.service == service)?;
        let mut connection: Connection =
            self.ring.open_stored(&stored.sealed, &self.id, service, self.now)?;
        connection.servers.retain(|server| stored.servers.contains(server));
        match (&self.settings.services.get(service)?.kind, &connection.credential) {
            (ServiceKind::Oauth(own), Credential::Oauth(_, registered))
                if own.resource.as_ref() == registered.as_ref().and_then(|it| it.resource.as_ref()) =>
            {
                Some(connection)
            }
            (ServiceKind::Key { .. }, Credential::Key(_))
            | (ServiceKind::Exchange { .. }, Credential::Exchange) => Some(connection),
            _ => None,
        }
    }

    /// Adds to the servers that were approved before. With no `credential`, the person keeps the one that they have.
    pub fn connect(
        &mut self,
        service: &str,
        servers: &BTreeSet<String>,
        credential: Option<Credential>,
    ) -> Result<()> {
        let (mut servers, before) = (servers.clone(), self.connection(service));
        servers.extend(before.iter().flat_map(|it| it.servers.clone()));
        let credential = credential.or(before.map(|it| it.credential)).ok_or_else(|| {
            Cause::InvalidRequest
                .saying("That account is no longer connected. Go back, and load the page again")
        })?;
        self.disconnect(service);
        if self.spec.credentials.len() >= limits::CREDENTIALS {
            return Err(Cause::InvalidRequest.saying(format!(
                "You can have {} accounts connected. Disconnect one first",
                limits::CREDENTIALS
            )));
        }
        let sealed =
            self.ring.seal(&Connection { servers: servers.clone(), credential }, &self.id, service, self.now);
        self.spec.credentials.push(StoredCredential {
            service: service.into(),
            servers,
            connected: Moment(self.now),
            sealed,
        });
        Ok(())
    }

    /// For a renewal, which is no news to anyone.
    pub fn replace(&mut self, service: &str, connection: &Connection) {
        for stored in self.spec.credentials.iter_mut().filter(|it| it.service == service) {
            stored.sealed = self.ring.seal(connection, &self.id, service, self.now);
        }
    }

    pub fn disconnect(&mut self, service: &str) {
        self.spec.credentials.retain(|it| it.service != service);
    }

    pub fn connections_digest(&self) -> String {
        let all =
            Vec::from_iter(self.spec.credentials.iter().map(|it| (&it.service, &it.servers, it.connected.0)));
        digest(json!(all).to_string().as_bytes())
    }

    /// Seals again what has an earlier key, and drops what has ended. What cannot be opened stays as it is.
    pub fn tidy(&mut self) {
        let (ring, now, profile) = (self.ring.clone(), self.now, self.stored_profile());
        let terms = self.terms(profile.as_ref());
        self.spec.grants.retain(|grant| terms.is_live(grant));
        self.spec.renewals.retain(|_, until| until.0 > now);
        if let Some(profile) = profile.filter(|_| ring.is_outdated(&self.spec.sealed, now)) {
            self.set_profile(&profile);
        }
        for stored in self.spec.credentials.iter_mut().filter(|it| ring.is_outdated(&it.sealed, now)) {
            if let Some(connection) =
                ring.open_stored::<Connection>(&stored.sealed, &self.id, &stored.service, now)
            {
                stored.sealed = ring.seal(&connection, &self.id, &stored.service, now);
            }
        }
    }

    pub fn is_forgotten(&self) -> bool {
        !self.spec.blocked && self.now >= self.spec.seen.0 + self.settings.lifetimes.grant.0.as_secs()
    }
}

#[cfg(test)]
mod tests {
    use super::super::rotation::StoredKeys;
    use super::super::settings;
    use super::super::tokens::Pass;
    use super::*;

    const STORED: &str = include_str!("../../../tests/stored/people-1.json");

    fn stored() -> (Person, Value) {
        let all: Value = serde_json::from_str(STORED).unwrap();
        let ring = Ring::new(&StoredKeys::parse(all["keys"].to_string().as_bytes()).unwrap()).unwrap();
        let settings = settings::tests::with(json!({"services": all["services"]})).unwrap();
        let (id, spec) =
            (all["name"].as_str().unwrap().into(), MCPPersonSpec::deserialize(&all["spec"]).unwrap());
        (Person { id, now: spec.seen.0, spec, ring: ring.into(), settings: settings.into() }, all)
    }

    #[test]
    fn all_that_format_1_has_stored_opens() {
        let (person, all) = stored();
        let profile = person.profile().unwrap();
        assert!(profile.groups.contains("staff") && profile.tokens.refresh.is_some());
        assert_eq!(person.spec.credentials.iter().filter_map(|it| person.connection(&it.service)).count(), 4);
        let pass: Pass = person.ring.open(all["refreshToken"].as_str().unwrap(), "", "", person.now).unwrap();
        assert!(pass.person == person.id && person.grants().any(|it| it.id == pass.grant));
    }

    #[test]
    fn groups_that_userinfo_does_not_repeat_last_twelve_hours() {
        let (person, _) = stored();
        let own = settings::tests::with(json!({"provider": {"claims": {"groups": "realm.roles"}}}))
            .unwrap()
            .provider;
        let profile = Profile { grouped: 0, ..person.profile().unwrap() };
        let after = |claims, hours: u64| {
            profile
                .clone()
                .by_userinfo(&claims, &own, Tokens { issued: hours * 3600, ..profile.tokens.clone() })
                .ok()
                .map(|it| json!(it.groups))
        };
        assert_eq!(
            [after(json!({"realm": {"roles": ["new"]}}), 13), after(json!({}), 11), after(json!({}), 12)],
            [Some(json!(["new"])), Some(json!(["staff"])), None]
        );
    }

    #[test]
    fn a_sealed_part_is_of_no_use_to_another_person_or_service() {
        let (mut person, _) = stored();
        let other = Person { id: "p-other".into(), ..person.clone() };
        assert!(other.stored_profile().is_none() && other.connection("key").is_none());
        person.settings =
            settings::tests::with(json!({"services": {"other": {"servers": [], "key": {}}}})).unwrap().into();
        person.spec.credentials[0].service = "other".into();
        assert!(person.connection("other").is_none());
    }
}
