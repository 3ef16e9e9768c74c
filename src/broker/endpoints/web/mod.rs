//! The pages. A person gives [`consent`], goes to the provider, comes back to the [`callback`], and may [`connect`]
//! accounts. Their [`account`] lists what came of that.

mod account;
mod browser;
mod callback;
mod connect;
mod consent;
mod page;
mod visit;

use browser::Browser;
use http::{Method, StatusCode, header};
use serde::Deserialize;
use visit::Visit;

use super::message::{self, Request, Response, fields, query};
use crate::broker::core::flow::Action;
use crate::broker::core::refusal::{Cause, Result};
use crate::broker::state::Broker;
use crate::broker::telemetry::Trail;

/// Chromium applies `form-action` to redirects, so there is none. Under `no-referrer` a form would send no origin.
const FOR_PAGES: [(&str, &str); 3] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "same-origin"),
];

/// Also gives the endpoint's name.
pub async fn serve(broker: &Broker, request: &Request) -> (&'static str, Response) {
    let mut visit =
        Visit { broker, browser: Browser::of(request.headers(), broker.ring()), trail: Trail::default() };
    let path = Vec::from_iter(request.uri().path().split('/').skip(1));
    let (endpoint, served) = match (request.method(), &path[..]) {
        (&Method::GET, [""]) => ("other", Ok(page::welcome())),
        (&Method::GET, ["style.css"]) => {
            ("other", Ok(message::whole(StatusCode::OK, "text/css", include_str!("style.css"))))
        }
        (&Method::GET, ["authorize"]) => {
            ("authorize", async { consent::ask(&mut visit, query(request)?).await }.await)
        }
        (&Method::GET, ["callback", service @ ..]) if service.len() < 2 => (
            "callback",
            async { callback::take(&mut visit, service.first().copied(), query(request)?).await }.await,
        ),
        (&Method::GET, ["connect", flow]) => ("connect", connect::offer(&mut visit, flow).await),
        (&Method::GET, ["link", namespace, name]) => (
            "connect",
            async { connect::link(&mut visit, &format!("{namespace}/{name}"), query(request)?).await }.await,
        ),
        (&Method::GET, ["account"]) => ("account", account::show(&mut visit, None).await),
        (&Method::POST, ["submit"]) => ("submit", submit(&mut visit, request).await),
        _ => ("other", Err(Cause::NotFound.saying("There is no such page"))),
    };
    let mut response = served.unwrap_or_else(|refusal| {
        if refusal.cause != Cause::NotFound {
            visit.trail.record("refusal", &refusal.message);
        }
        page::refusal(&refusal)
    });
    message::set(&mut response, &FOR_PAGES);
    visit.browser.write_to(response.headers_mut());
    (endpoint, response)
}

#[derive(Deserialize)]
struct Form {
    action: String,
    #[serde(default)]
    key: String,
}

/// Every form comes here.
async fn submit(visit: &mut Visit<'_>, request: &Request) -> Result<Response> {
    if request.headers().get(header::ORIGIN).is_none_or(|it| *it != visit.broker.settings.url) {
        return Err(Cause::Denied.saying("This form was sent from another site, so nothing was done"));
    }
    let form: Form = fields(request.body())?;
    match visit.browser.action(&form.action)? {
        Action::Allow(authorization) => consent::allow(visit, authorization).await,
        Action::Deny(authorization) => Ok(consent::deny(visit, &authorization)),
        Action::Connect { flow, approval, is_new } => {
            connect::connect(visit, &flow, approval, is_new.then_some(&form.key)).await
        }
        Action::Skip { flow } => connect::skip(visit, &flow).await,
        Action::RemoveGrant { person, grant } => account::remove_grant(visit, &person, &grant).await,
        Action::Disconnect { person, service } => account::disconnect(visit, &person, &service).await,
        Action::SignOut => Ok(account::sign_out(visit)),
    }
}
