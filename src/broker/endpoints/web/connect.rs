//! Connecting accounts: as the last step of signing in, or by a link that a server gave.

use maud::{Markup, html};
use serde::Deserialize;

use super::browser::expired;
use super::page::{message, names, page};
use super::visit::Visit;
use crate::api::{Grant, Moment, ResourceKind};
use crate::broker::core::flow::{Action, Approval, Authorization, Flow, Purpose, Trip};
use crate::broker::core::person::{Credential, Person, Profile};
use crate::broker::core::refusal::{Cause, Result, outage};
use crate::broker::core::settings::ServiceKind;
use crate::broker::core::sites::{Site, Wants};
use crate::broker::core::tokens::{Code, Pass, Tokens, is_credential};
use crate::broker::endpoints::message::{Response, see_other};
use crate::broker::store::Payer;
use crate::system::{now, random_text};

#[derive(Deserialize)]
pub struct Addressee {
    #[serde(rename = "for")]
    alias: String,
}

/// The link holds no authority: whoever opens it signs in, and can connect an account only for themselves.
pub async fn link(visit: &mut Visit<'_>, server: &str, Addressee { alias }: Addressee) -> Result<Response> {
    let server = ResourceKind::Server.id_of(server);
    let service = visit
        .broker
        .sites(|sites| sites.get(&server))
        .and_then(|it| visit.broker.settings.services.get(it.service.as_ref()?));
    // An exchange needs tokens from the provider, which only a new sign-in brings.
    let session = visit
        .browser
        .session()
        .filter(|_| !service.is_some_and(|it| matches!(it.kind, ServiceKind::Exchange { .. })));
    let purpose = Purpose::Link { server, alias };
    match session {
        Some(session) => visit.go_to_connect(&Flow::new(purpose, Some(session.person), now())),
        None => visit.go_to_provider(purpose).await,
    }
}

pub fn check_groups(site: &Site, profile: &Profile) -> Result<()> {
    let refusal = || {
        Cause::Denied.saying(format!("You are signed in as {}, who is in no group that may use {}. Ask its owners to add one of your groups to spec.auth.signIn.groups", profile.name, site.name()))
    };
    site.admits(&profile.groups).then_some(()).ok_or_else(refusal)
}

/// The flow's person, if they may go on with it, and what they have to be asked about.
async fn pending(visit: &mut Visit<'_>, flow: &Flow) -> Result<(Person, Wants)> {
    let broker = visit.broker;
    visit.note(&flow.purpose);
    let person = broker.people.read(flow.person.as_ref().ok_or_else(expired)?, Payer::Browser).await?;
    person.profile().inspect(|it| visit.trail.person(it));
    let wants = match &flow.purpose {
        Purpose::Authorize(authorization) => {
            let site = visit.site(&authorization.server)?;
            check_groups(&site, &person.present()?)?;
            let mut wants = broker.sites(|sites| sites.wants(&site, &broker.settings));
            wants.retain(|service, servers| {
                person.connection(service).is_none_or(|it| !servers.is_subset(&it.servers))
            });
            wants
        }
        Purpose::Link { server, alias } => {
            if !person.ring.is_alias_of(alias, &person.id) {
                return Err(Cause::Denied.saying("This link was made for someone else. Use the one that your own program shows you, and sign in with the same account as there"));
            }
            let (site, profile) = (visit.site(server)?, person.present()?);
            let wants = broker.sites(|sites| {
                sites.is_reachable(&site, &profile.groups).then(|| sites.wants(&site, &broker.settings))
            });
            wants.filter(|it| !it.is_empty()).ok_or_else(|| {
                Cause::Denied
                    .saying(format!("You may not use {}, or it needs no account of yours", site.name()))
            })?
        }
        Purpose::Account => return Err(expired()),
    };
    Ok((person, wants))
}

pub async fn offer(visit: &mut Visit<'_>, flow: &str) -> Result<Response> {
    let flow = visit.browser.flow(flow)?;
    let (person, wants) = pending(visit, &flow).await?;
    if wants.is_empty() {
        return finish(visit, flow).await;
    }
    let title = if wants.len() == 1 { "Connect your account" } else { "Connect your accounts" };
    let content = html! {
        h1 { (title) }
        p { "You are signed in as " b { bdi { (person.spec.name) } } ". Tools use an account that you connect to act as you there." }
        @for (service, servers) in wants { (card(visit, &flow, &person, Approval { service, servers })) }
        @if matches!(flow.purpose, Purpose::Authorize(_)) {
            (visit.form(&Action::Skip { flow: flow.id.clone() }, html! { button { "Skip for now" } }))
        }
    };
    Ok(page(title, content))
}

fn card(visit: &mut Visit<'_>, flow: &Flow, person: &Person, approval: Approval) -> Markup {
    let service = &visit.broker.settings.services[&approval.service];
    // A link comes for a server that is already approved only if the credential does not work.
    let is_new =
        person.connection(&approval.service).is_none_or(|it| approval.servers.is_subset(&it.servers));
    let field = format!("key-{}", approval.service);
    let controls = match &service.kind {
        ServiceKind::Key { help_url } if is_new => html! {
            label for=(field) { "Your " (service.title) " key" }
            input id=(field) type="password" name="key" required autocomplete="off";
            button.main { "Save key" }
            @if let Some(url) = help_url { " " a href=(url) target="_blank" rel="noreferrer" { "Where do I get one?" } }
        },
        ServiceKind::Oauth(_) if is_new => html! { button.main { "Connect " (service.title) } },
        _ => html! { button.main { "Allow " (service.title) } },
    };
    html! {
        section {
            h2 { (service.title) }
            p {
                "For " (names(&approval.servers))
                @if !service.scopes().is_empty() { ", with the scopes " (names(service.scopes())) } "."
                @if !is_new { " You have connected this account before, for another server." }
            }
            (visit.form(&Action::Connect { flow: flow.id.clone(), approval, is_new }, controls))
        }
    }
}

/// With no `key`, not even an empty one, the person keeps the credential that they have.
pub async fn connect(
    visit: &mut Visit<'_>,
    flow: &str,
    approval: Approval,
    key: Option<&String>,
) -> Result<Response> {
    let (broker, flow) = (visit.broker, visit.browser.flow(flow)?);
    let credential = match (
        &broker.settings.services.get(&approval.service).ok_or_else(expired)?.kind,
        key.map(|it| it.trim()),
    ) {
        (_, None) => None,
        (ServiceKind::Exchange { .. }, _) => Some(Credential::Exchange),
        (ServiceKind::Key { .. }, Some(key)) if is_credential(key) => {
            Some(Credential::Key(Tokens { access: key.into(), refresh: None, issued: now(), expires: None }))
        }
        (ServiceKind::Key { .. }, _) => {
            return Err(Cause::InvalidRequest.saying(
                "A key is one line of plain characters, of at most 16 KiB. Go back, and paste it again",
            ));
        }
        (ServiceKind::Oauth(_), _) => {
            pending(visit, &flow).await?;
            let (url, trip) = broker
                .services
                .begin(&approval.service, &flow.id)
                .await
                .map_err(outage(&format!("The service {}", approval.service)))?;
            visit.browser.keep(&Flow { trip: Some(Trip { approval: Some(approval), ..trip }), ..flow })?;
            return Ok(see_other(url.as_str()));
        }
    };
    save(visit, flow, &approval, credential).await
}

pub async fn save(
    visit: &mut Visit<'_>,
    flow: Flow,
    approval: &Approval,
    credential: Option<Credential>,
) -> Result<Response> {
    let (person, _) = pending(visit, &flow).await?;
    let saved = visit.broker.people.change(&person.id, Payer::Browser, |person| {
        person.present()?;
        person.connect(&approval.service, &approval.servers, credential.clone())
    });
    saved.await?;
    visit.trail.service = Some(approval.service.clone());
    visit.trail.record("connection", &format!("For {}", itertools::join(&approval.servers, ", ")));
    if matches!(flow.purpose, Purpose::Authorize(_)) {
        visit.go_to_connect(&flow)
    } else {
        finish(visit, flow).await
    }
}

pub async fn skip(visit: &mut Visit<'_>, flow: &str) -> Result<Response> {
    let flow = visit.browser.flow(flow)?;
    pending(visit, &flow).await?;
    finish(visit, flow).await
}

async fn finish(visit: &mut Visit<'_>, flow: Flow) -> Result<Response> {
    let response = match (&flow.purpose, &flow.person) {
        (Purpose::Authorize(authorization), Some(person)) => grant(visit, authorization, person).await?,
        _ => message(
            "Connected",
            html! { "Go back to your program, and try again. You can disconnect it under " a href="/account" { "your connections" } "." },
        ),
    };
    visit.browser.end(&flow);
    Ok(response)
}

async fn grant(visit: &Visit<'_>, asked: &Authorization, person: &str) -> Result<Response> {
    let (id, Authorization { client, name, server, scopes, challenge, redirect, .. }) =
        (random_text::<12>(), asked.clone());
    let added = visit.broker.people.change(person, Payer::Browser, |person| {
        let (terms, now) = (person.terms(Some(&person.present()?)), Moment(person.now));
        let grant = Grant {
            id: id.clone(),
            client: name.clone(),
            server: server.clone(),
            generation: 0,
            created: now,
            refreshed: now,
        };
        terms.add(&mut person.spec.grants, grant);
        Ok(())
    });
    added.await?;
    visit.trail.record("grant", &format!("Scopes asked for: {}", itertools::join(&scopes, " ")));
    let code = Code {
        pass: Pass { person: person.into(), grant: id, generation: 0, issued: now(), client, server, scopes },
        challenge,
        redirect,
    };
    Ok(visit.go_to_client(asked, ("code", &visit.broker.ring().seal(&code, "", "", now()))))
}
