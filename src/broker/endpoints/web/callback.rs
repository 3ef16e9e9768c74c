//! `/callback`, to which the provider sends the browser back, and `/callback/SERVICE`.

use serde::Deserialize;

use super::browser::expired;
use super::connect;
use super::visit::Visit;
use crate::api::Moment;
use crate::broker::core::flow::{Approval, Flow, Purpose, Session, Trip};
use crate::broker::core::person::{Credential, Profile, id_of};
use crate::broker::core::refusal::{Cause, Refusal, Result, outage};
use crate::broker::endpoints::message::{Response, see_other};
use crate::broker::renewal::THE_PROVIDER;
use crate::broker::store::Payer;
use crate::broker::upstream::TokenError;
use crate::system::now;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    state: String,
    iss: Option<String>,
    code: Option<String>,
    error: String,
    error_description: Option<String>,
}

pub async fn take(visit: &mut Visit<'_>, service: Option<&str>, answer: Answer) -> Result<Response> {
    let (id, nonce) = answer.state.split_once('.').unwrap_or_default();
    let mut flow = visit.browser.flow(id)?;
    visit.note(&flow.purpose);
    let trip = flow.trip.take().ok_or_else(expired)?;
    trip.check(nonce, service, answer.iss.as_deref())?;
    visit.browser.end(&flow);
    match (&trip.approval, &answer.code) {
        (None, Some(code)) => signed_in(visit, flow.purpose, code, &trip).await,
        (Some(approval), Some(code)) => connected(visit, flow, approval, code, &trip).await,
        // They may try again, or go on without it.
        (Some(_), None) if answer.error == "access_denied" => visit.go_to_connect(&flow),
        (_, None) => {
            visit.browser.keep(&flow)?;
            let words = answer.error_description.unwrap_or(answer.error);
            Err(Cause::Denied.saying(format!(
                "You were not signed in. The answer was: {:.300}",
                words.trim_end_matches('.')
            )))
        }
    }
}

/// Anyone can bring a made-up code, so its refusal is no outage.
fn failure(who: &str) -> impl Fn(TokenError) -> Refusal {
    move |error| match error {
        TokenError::GrantRefused => expired(),
        other => outage(who)(other),
    }
}

async fn signed_in(visit: &mut Visit<'_>, purpose: Purpose, code: &str, trip: &Trip) -> Result<Response> {
    let (broker, own) = (visit.broker, &visit.broker.settings.provider);
    let (tokens, claims) = broker.provider.finish(code, trip).await.map_err(failure(THE_PROVIDER))?;
    let profile = Profile::of(&claims, own, tokens)?;
    visit.trail.person(&profile);
    if let Purpose::Authorize(authorization) = &purpose {
        connect::check_groups(&*visit.site(&authorization.server)?, &profile)?;
    }

    let id = id_of(&own.issuer, &profile.subject);
    let stored = broker.people.change(&id, Payer::Browser, |person| {
        if person.spec.blocked {
            return Err(person.absence());
        }
        let (before, mut profile) = (person.profile(), profile.clone());
        // Nothing is stored of someone who has only come to look.
        if before.is_some() || matches!(purpose, Purpose::Authorize(_)) {
            // Google gives a refresh token only the first time, unless it is told to ask for consent again.
            profile.tokens.refresh = profile.tokens.refresh.or(before.and_then(|it| it.tokens.refresh));
            person.set_profile(&profile);
            person.spec.seen = Moment(person.now);
        }
        Ok(())
    });
    stored.await?;
    visit.trail.record("signIn", "The identity provider vouched for them");
    visit.browser.set_session(Some(&Session { person: id.clone(), name: profile.name }));
    match purpose {
        Purpose::Account => Ok(see_other("/account")),
        other => visit.go_to_connect(&Flow::new(other, Some(id), now())),
    }
}

async fn connected(
    visit: &mut Visit<'_>,
    flow: Flow,
    approval: &Approval,
    code: &str,
    trip: &Trip,
) -> Result<Response> {
    visit.browser.keep(&flow)?;
    let (services, service) = (&visit.broker.services, &approval.service);
    let redeem = async {
        services
            .client(service, trip.registration.as_ref())?
            .redeem(code, &services.redirect(service), trip)
            .await
    };
    let (tokens, _) = redeem.await.map_err(failure(&format!("The service {service}")))?;
    connect::save(visit, flow, approval, Some(Credential::Oauth(tokens, trip.registration.clone()))).await
}
