//! `/token` and `/revoke`. Everything is checked before a generation is used up.

use std::sync::Arc;

use http::StatusCode;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;

use super::message::{self, Response, fields};
use crate::api::Moment;
use crate::broker::core::clients::short_id;
use crate::broker::core::grants::Ending;
use crate::broker::core::person::{Person, Profile, id_of};
use crate::broker::core::refusal::{Cause, Refusal, Result};
use crate::broker::core::sites::Site;
use crate::broker::core::tokens::{Code, Pass, challenge_of};
use crate::broker::state::Broker;
use crate::broker::store::Payer;
use crate::broker::telemetry::Trail;
use crate::contract::{ACCESS_TYPE, Claims};
use crate::system::{now, random_text};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    grant_type: String,
    client_id: String,
    code: String,
    code_verifier: String,
    redirect_uri: Option<String>,
    refresh_token: String,
    resource: Option<String>,
    scope: Option<String>,
}

fn invalid(cause: &str) -> Refusal {
    Cause::InvalidGrant.saying(format!("{cause}. Sign in again"))
}

fn gone() -> Refusal {
    invalid("The grant has ended, or was revoked")
}

pub async fn issue(broker: &Broker, body: &[u8], trail: &mut Trail) -> Result<Response> {
    let asked: Asked = fields(body)?;
    let pass = presented(broker, &asked)?;
    (trail.client_id, trail.server) = (Some(pass.client.clone()), Some(pass.server.clone()));
    let site = broker.sites(|sites| sites.get(&pass.server)).ok_or_else(|| invalid("The server is gone"))?;
    // Codex names no resource here.
    if asked.resource.as_ref().is_some_and(|it| !site.is_at(it)) {
        return Err(Cause::InvalidTarget.saying("The grant is for another resource"));
    }

    if broker.people.has_lost(&pass.person, &pass.grant, pass.issued) {
        return Err(gone());
    }
    let mut person = broker.people.read(&pass.person, Payer::Programs).await?;
    person.stored_profile().inspect(|it| trail.person(it));
    let is_due = |profile: &Profile, now: u64| {
        now >= profile.asked + broker.settings.lifetimes.token.0.as_secs() * 4 / 5
    };
    if redeem(&mut person, &pass, &site)?.is_ok_and(|(profile, _)| is_due(&profile, now())) {
        broker.recheck(&pass.person, is_due).await?;
    }
    let redeemed = broker.people.change(&pass.person, Payer::Programs, |person| redeem(person, &pass, &site));
    let (profile, generation) =
        redeemed.await?.inspect_err(|refusal| trail.record("revocation", &refusal.message))?;
    Ok(tokens(broker, &site, &profile, Pass { generation, issued: now(), ..pass }, asked.scope.as_deref()))
}

fn presented(broker: &Broker, asked: &Asked) -> Result<Pass> {
    let pass = match asked.grant_type.as_str() {
        "authorization_code" => {
            let code: Code = broker
                .ring()
                .open(&asked.code, "", "", now())
                .ok_or_else(|| invalid("The code is not valid, or has expired"))?;
            let is_same = challenge_of(&asked.code_verifier) == code.challenge
                && asked.redirect_uri.as_ref().is_none_or(|it| *it == code.redirect);
            is_same
                .then_some(code.pass)
                .ok_or_else(|| invalid("The code was issued for another code_verifier or redirect_uri"))?
        }
        "refresh_token" => broker
            .ring()
            .open(&asked.refresh_token, "", "", now())
            .ok_or_else(|| invalid("The refresh token is not valid"))?,
        _ => {
            return Err(
                Cause::UnsupportedGrant.saying("Set grant_type to authorization_code or refresh_token")
            );
        }
    };
    (short_id(&asked.client_id) == pass.client)
        .then_some(pass)
        .ok_or_else(|| invalid("The grant is for another client_id"))
}

/// The inner refusal has ended the grant, which is to be written.
fn redeem(person: &mut Person, pass: &Pass, site: &Site) -> Result<Result<(Profile, i64)>> {
    let profile = person.profile().ok_or_else(gone)?;
    let before = person.spec.grants.clone();
    let generation =
        match person.terms(Some(&profile)).redeem(&mut person.spec.grants, &pass.grant, pass.generation) {
            Err(Ending::Gone) => return Err(gone()),
            Err(Ending::Reused) => {
                return Ok(Err(invalid(
                    "This code or refresh token was used before, so its grant has been ended",
                )));
            }
            Ok(generation) => generation,
        };
    if !site.admits(&profile.groups) {
        person.spec.grants.retain(|grant| grant.id != pass.grant);
        return Ok(Err(invalid("You are no longer in a group that may use this server")));
    }
    if person.spec.grants != before {
        person.spec.seen = Moment(person.now);
    }
    Ok(Ok((profile, generation)))
}

/// A client may ask for fewer scopes than it was granted.
fn tokens(
    broker: &Broker,
    site: &Arc<Site>,
    profile: &Profile,
    pass: Pass,
    narrowed: Option<&str>,
) -> Response {
    let (ring, now, lifetime) = (broker.ring(), now(), broker.settings.lifetimes.token.0.as_secs());
    let (resource, admits) = site.entrance.clone().unwrap_or_default();
    let is_asked = |scope: &str| narrowed.is_none_or(|all| all.is_empty() || all.split(' ').contains(&scope));
    let claims = Claims {
        iss: broker.settings.url.clone(),
        aud: resource,
        sub: profile.subject.clone(),
        iat: now,
        exp: now + lifetime,
        jti: random_text::<8>(),
        server: site.id.clone(),
        grant: pass.grant.clone(),
        name: profile.name.clone(),
        client_id: pass.client.clone(),
        scope: pass.scopes.iter().filter(|it| is_asked(it) && admits.may_hold(it, &profile.groups)).join(" "),
        groups: broker.sites(|sites| sites.relevant(site, &profile.groups)),
        ..Claims::default()
    };
    let issued = json!({
        "access_token": ring.sign(ACCESS_TYPE, &claims),
        "token_type": "Bearer",
        "expires_in": lifetime,
        "refresh_token": ring.seal(&pass, "", "", now),
        "scope": claims.scope,
    });
    message::json(StatusCode::OK, &issued)
}

#[derive(Deserialize)]
struct Revocation {
    token: String,
}

/// RFC 7009. Either kind of token ends its whole grant, and one that is not known is no error.
pub async fn revoke(broker: &Broker, body: &[u8], trail: &mut Trail) -> Result<Response> {
    let (Revocation { token }, ring) = (fields(body)?, broker.ring());
    let by_refresh =
        ring.open::<Pass>(&token, "", "", now()).map(|pass| (pass.person, pass.grant, pass.issued));
    let by_access = || {
        ring.verify(ACCESS_TYPE, &token)
            .filter(|it| now() < it.exp)
            .map(|it| (id_of(&broker.settings.provider.issuer, &it.sub), it.grant, it.iat))
    };
    if let Some((person, grant, issued)) = by_refresh.or_else(by_access)
        && !broker.people.has_lost(&person, &grant, issued)
    {
        broker.end_grant(&person, &grant, trail, "The program gave its token up").await?;
    }
    Ok(message::json(StatusCode::OK, &json!({})))
}
