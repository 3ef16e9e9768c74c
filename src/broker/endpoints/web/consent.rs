//! `/authorize`. The person is asked every time, and before the provider, which would let a returning one straight through.
//!
//! An error here is a page and never a redirect, so the broker sends nobody anywhere that they did not choose.

use maud::{Markup, html};
use reqwest::Url;
use serde::Deserialize;

use super::page::{names, page};
use super::visit::Visit;
use crate::broker::core::clients::{Client, Voucher, document_url, short_id};
use crate::broker::core::flow::{Action, Authorization, Purpose};
use crate::broker::core::limits;
use crate::broker::core::refusal::{Cause, Result};
use crate::broker::core::settings::is_loopback;
use crate::broker::endpoints::message::Response;

/// The Base64 of a SHA-256.
const CHALLENGE_LENGTH: usize = 43;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    response_type: String,
    client_id: String,
    redirect_uri: String,
    state: Option<String>,
    code_challenge: String,
    code_challenge_method: String,
    resource: String,
    scope: String,
}

impl Asked {
    fn check(&self) -> Result<()> {
        let rules = [
            (self.response_type == "code", "response_type=code"),
            ((1..=limits::CLIENT_ID).contains(&self.client_id.len()), "a client_id of at most 1 KiB"),
            (
                self.code_challenge_method == "S256" && self.code_challenge.len() == CHALLENGE_LENGTH,
                "a code_challenge, with code_challenge_method=S256",
            ),
            (!self.resource.is_empty(), "the server's URL as resource"),
            (self.state.as_ref().is_none_or(|it| it.len() <= limits::STATE), "a state of at most 1 KiB"),
        ];
        let Some((_, needed)) = rules.into_iter().find(|(holds, _)| !holds) else { return Ok(()) };
        Err(Cause::InvalidRequest
            .saying(format!("The program must send {needed}. Update it, or tell its makers")))
    }
}

pub async fn ask(visit: &mut Visit<'_>, asked: Asked) -> Result<Response> {
    asked.check()?;
    let (broker, settings) = (visit.broker, &visit.broker.settings);
    let site = broker.sites(|sites| sites.at(&asked.resource))?;
    let client = match Client::at_hand(&settings.clients, &asked.client_id) {
        Some(client) => client,
        None => broker.documents.client(document_url(&settings.clients, &asked.client_id)?).await?,
    };
    let redirect = client.redirect(&settings.clients, &asked.redirect_uri)?;
    let (url, admits) = site.entrance.clone().unwrap_or_default();
    let authorization = Authorization {
        client: short_id(&asked.client_id),
        name: client.name.clone(),
        redirect: asked.redirect_uri,
        state: asked.state,
        challenge: asked.code_challenge,
        server: site.id.clone(),
        scopes: asked
            .scope
            .split(' ')
            .filter(|it| admits.scopes.contains_key(*it))
            .map(String::from)
            .collect(),
    };
    let wants = broker.sites(|sites| sites.wants(&site, settings));
    let content = html! {
        h1 { "Allow " bdi { (client.name) } " to act as you?" }
        p { "It will be able to use this server's tools in your name, until you remove it." }
        dl {
            dt { "Program" } dd { bdi { (client.name) } (vouched(&client.voucher)) }
            dt { "Server" } dd { code { (url) } small { (site.name()) } }
            dt { "Returns to" } dd { code { (redirect) } }
            @if !authorization.scopes.is_empty() { dt { "Scopes" } dd { (names(&authorization.scopes)) } }
            @if !wants.is_empty() {
                dt { "Your accounts" }
                dd { ul { @for service in wants.keys().map(|name| &settings.services[name]) {
                    li { (service.title) @if !service.scopes().is_empty() { " (" (names(service.scopes())) ")" } }
                } } small { "Used only if you connect them." } }
            }
        }
        p.notice { (caution(&redirect)) }
        .choices {
            (visit.form(&Action::Deny(authorization.clone()), html! { button { "Deny" } }))
            (visit.form(&Action::Allow(authorization), html! { button.main { "Allow and sign in" } }))
        }
    };
    Ok(page("Allow access?", content))
}

fn vouched(voucher: &Voucher) -> Markup {
    match voucher {
        Voucher::Nobody => html! { small.doubt { "Unverified: it chose this name itself" } },
        Voucher::Administrator => html! { small { "A name that your administrator has listed" } },
        Voucher::Host(host) => html! { small { "Named by " (host) } },
    }
}

fn caution(redirect: &Url) -> &'static str {
    if is_loopback(redirect) {
        "Access goes to a program on this computer, and any program here can claim that name. Allow it only if you have just asked it to connect."
    } else {
        "Allow it only if you have just asked it to connect. If someone sent you this link, deny it."
    }
}

pub async fn allow(visit: &mut Visit<'_>, authorization: Authorization) -> Result<Response> {
    let purpose = Purpose::Authorize(authorization);
    visit.note(&purpose);
    visit.trail.record("consent", "Allowed");
    visit.go_to_provider(purpose).await
}

pub fn deny(visit: &mut Visit<'_>, authorization: &Authorization) -> Response {
    visit.note(&Purpose::Authorize(authorization.clone()));
    visit.trail.record("refusal", "The person denied it");
    visit.go_to_client(authorization, ("error", "access_denied"))
}
