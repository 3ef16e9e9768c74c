//! `/person`, for adapters: whether a caller's grant stands, and their credential or a statement.
//!
//! It takes both the person's token and the server's certificate. Neither gets anything alone.

use std::sync::Arc;

use http::StatusCode;

use super::message::{self, Request, Response};
use crate::broker::core::limits;
use crate::broker::core::person::{Person, id_of};
use crate::broker::core::refusal::{Cause, Result};
use crate::broker::core::sites::Site;
use crate::broker::credentials::Need;
use crate::broker::state::Broker;
use crate::broker::store::Payer;
use crate::broker::telemetry::METRICS;
use crate::contract::{ACCESS_TYPE, Admitted, Answer, Claims, PERSON_PATH, Question, STATEMENT_TYPE};
use crate::system::{now, random_text};

/// Longer than the time for which adapters take a token past its end.
const LEEWAY_SECONDS: u64 = 15;

pub async fn handle(broker: Arc<Broker>, request: Request, certificate: String) -> Response {
    let Some(question) =
        serde_json::from_slice(request.body()).ok().filter(|_| request.uri().path() == PERSON_PATH)
    else {
        return message::whole(
            StatusCode::NOT_FOUND,
            "text/plain",
            format!("Post a question to {PERSON_PATH}\n"),
        );
    };
    let answered = answer(&broker, &question, &certificate).await;
    METRICS.count("person", answered.as_ref().map_or_else(|it| it.cause.status(), |_| StatusCode::OK));
    let answer = answered.unwrap_or_else(|refusal| match refusal.cause {
        Cause::Unavailable | Cause::Busy => Answer::Unavailable(refusal.message),
        _ => Answer::Refused(refusal.message),
    });
    let mut response = message::json(StatusCode::OK, &answer);
    if !broker.is_ready() {
        message::set(&mut response, &[("connection", "close")]);
    }
    response
}

async fn answer(broker: &Arc<Broker>, question: &Question, certificate: &str) -> Result<Answer> {
    let site = broker
        .sites(|sites| sites.get(&question.server))
        .filter(|it| it.certificate.as_deref() == Some(certificate));
    let site = site.ok_or_else(|| {
        Cause::Denied.saying("The sign-in service does not know this server by its certificate")
    })?;
    let kind = if question.gateway.is_some() { STATEMENT_TYPE } else { ACCESS_TYPE };
    let Some(claims) = broker.ring().verify(kind, &question.token) else { return Ok(Answer::Revoked) };
    let is_entrance =
        claims.gateway.as_ref().map_or(site.entrance.is_some(), |it| site.gateways.contains(it));
    if !is_entrance
        || (&claims.server, &claims.sub, &claims.gateway) != (&site.id, &question.subject, &question.gateway)
    {
        return Err(Cause::Denied.saying("This sign-in is not for this server, this caller or this gateway"));
    }

    let need = question.service.clone().map(|service| Need {
        service,
        server: site.name().into(),
        refused: question.refused.clone(),
    });
    let (people, has_grant) =
        (&broker.people, |person: &Person| person.grants().any(|it| it.id == claims.grant));
    let mut person = people.watched(&id_of(&broker.settings.provider.issuer, &claims.sub));
    if people.has_lost(&person.id, &claims.grant, claims.iat) {
        return Ok(Answer::Revoked);
    }
    let lacks =
        |need: &Need| !question.is_routine && (need.refused.is_some() || need.stored(&person).is_none());
    // The watch may be behind what the person has just done. If the API cannot be asked, the watch's no holds.
    if !has_grant(&person) || need.as_ref().is_some_and(lacks) || !people.is_current() {
        person = match people.read(&person.id, Payer::Programs).await {
            Err(refusal) if has_grant(&person) && !people.is_current() => return Err(refusal),
            read => read.unwrap_or(person),
        };
    }
    if !has_grant(&person) {
        return Ok(Answer::Revoked);
    }
    // A call may outlast its token, and must still learn that the account was disconnected.
    if now() > claims.exp + LEEWAY_SECONDS
        && (question.member.is_some() || need.as_ref().is_none_or(|it| it.stored(&person).is_some()))
    {
        return Ok(Answer::Expired);
    }

    let until = claims.until.unwrap_or(claims.exp + LEEWAY_SECONDS);
    let statement = question
        .member
        .as_ref()
        .map(|member| statement(broker, &site, member, &claims, until))
        .transpose()?;
    let mut admitted =
        Admitted { until, connections: person.connections_digest(), statement, ..Admitted::default() };
    if let Some(need) = need {
        let service = broker
            .settings
            .service_for(&need.service, &need.server)
            .filter(|_| site.service == question.service);
        let not_allowed = || {
            Cause::Denied.saying(format!(
                "This server may not use the service {:.64}: see the chart's signIn.services",
                need.service
            ))
        };
        admitted.title = service.ok_or_else(not_allowed)?.title.clone();
        admitted.link = format!(
            "{}/link/{}?for={}",
            broker.settings.url,
            need.server,
            person.ring.alias(&person.id, person.now)
        );
        let credential = broker.credential(&person, &need).await;
        // That can have taken a while.
        if people.has_lost(&person.id, &claims.grant, claims.iat) {
            return Ok(Answer::Revoked);
        }
        admitted.credential = credential?;
    }
    Ok(Answer::Ok(admitted))
}

/// The member could call the gateway with the person's token, so it gets this, which is good for nothing else.
fn statement(broker: &Broker, gateway: &Site, member: &str, token: &Claims, until: u64) -> Result<String> {
    let member = broker.sites(|sites| sites.member(gateway, member));
    let member = member.ok_or_else(|| {
        Cause::Denied.saying("The server is not a member of this gateway, or has not consented")
    })?;
    let claims = Claims {
        iss: token.iss.clone(),
        aud: member.id.clone(),
        sub: token.sub.clone(),
        iat: now(),
        exp: now() + limits::STATEMENT.as_secs(),
        jti: random_text::<8>(),
        server: member.id.clone(),
        grant: token.grant.clone(),
        gateway: Some(gateway.name().into()),
        until: Some(until),
        ..Claims::default()
    };
    Ok(broker.ring().sign(STATEMENT_TYPE, &claims))
}
