//! `/account`: the programs that a person has allowed, and the accounts that they have connected.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use maud::{Markup, html};

use super::browser::expired;
use super::page::{message, names, page};
use super::visit::Visit;
use crate::api::Moment;
use crate::broker::core::flow::{Action, Purpose};
use crate::broker::core::person::Person;
use crate::broker::core::refusal::Result;
use crate::broker::core::sites::name_in;
use crate::broker::endpoints::message::Response;
use crate::broker::store::Payer;

pub async fn show(visit: &mut Visit<'_>, notice: Option<String>) -> Result<Response> {
    let Some(session) = visit.browser.session() else { return visit.go_to_provider(Purpose::Account).await };
    let person = visit.broker.people.read(&session.person, Payer::Browser).await?;
    if person.spec.blocked {
        return Err(person.absence());
    }
    let unconnected = unconnected(visit, &person);
    let content = html! {
        h1 { "Your connections" }
        p { "You are signed in as " b { bdi { (session.name) } } "." }
        @if let Some(notice) = notice { p.notice role="status" { (notice) } }
        h2 { "Programs that can act as you" }
        ul.rows {
            @for grant in person.grants() {
                li {
                    div { b { bdi { (grant.client) } } small { code { (name_in(&grant.server)) } } small { "Allowed " (day(grant.created)) ", last active " (day(grant.refreshed)) } }
                    (visit.form(&Action::RemoveGrant { person: person.id.clone(), grant: grant.id.clone() }, button("Remove", &grant.client)))
                }
            }
        }
        @if person.grants().next().is_none() { p.none { "None. Paste a server's URL into your program to add one." } }
        h2 { "Accounts that tools use" }
        ul.rows {
            @for stored in &person.spec.credentials {
                @let title = title(&person, &stored.service);
                li {
                    div { b { (title) } small { "For " (names(&stored.servers)) } small { "Connected " (day(stored.connected)) } }
                    (visit.form(&Action::Disconnect { person: person.id.clone(), service: stored.service.clone() }, button("Disconnect", title)))
                }
            }
            @for (server, service) in &unconnected {
                li {
                    div { b { (title(&person, service)) } small { "Not connected for " code { (server) } } }
                    a.button href={ "/link/" (server) "?for=" (person.ring.alias(&person.id, person.now)) } aria-label={ "Connect for " (server) } { "Connect" }
                }
            }
        }
        @if person.spec.credentials.is_empty() && unconnected.is_empty() { p.none { "None." } }
        (visit.form(&Action::SignOut, html! { button { "Sign out of this page" } }))
    };
    Ok(page("Your connections", content))
}

/// The servers behind their grants that lack an account of theirs, each with its service.
fn unconnected(visit: &Visit<'_>, person: &Person) -> BTreeMap<String, String> {
    let wants = visit.broker.sites(|sites| {
        Vec::from_iter(
            person
                .grants()
                .filter_map(|grant| sites.get(&grant.server))
                .flat_map(|site| sites.wants(&site, &person.settings)),
        )
    });
    let lacking = wants.into_iter().flat_map(|(service, servers)| {
        let approved = person.connection(&service).map(|it| it.servers).unwrap_or_default();
        (&servers - &approved).into_iter().map(move |server| (server, service.clone()))
    });
    lacking.collect()
}

fn title<'p>(person: &'p Person, service: &'p str) -> &'p str {
    person.settings.services.get(service).map_or(service, |it| &it.title)
}

fn button(verb: &str, object: &str) -> Markup {
    html! { button aria-label={ (verb) " " (object) } { (verb) } }
}

fn day(moment: Moment) -> String {
    Time::from(moment).0.strftime("%-d %b %Y").to_string()
}

fn check_session(visit: &Visit<'_>, person: &str) -> Result<()> {
    visit.browser.session().filter(|it| it.person == person).map(drop).ok_or_else(expired)
}

pub async fn remove_grant(visit: &mut Visit<'_>, person: &str, grant: &str) -> Result<Response> {
    check_session(visit, person)?;
    visit.broker.end_grant(person, grant, &mut visit.trail, "The person removed it").await?;
    show(visit, Some("The program loses its access within 15 seconds.".into())).await
}

pub async fn disconnect(visit: &mut Visit<'_>, person: &str, service: &str) -> Result<Response> {
    check_session(visit, person)?;
    let is_revoked = visit.broker.disconnect(person, service, &mut visit.trail).await?;
    let advice =
        if is_revoked { "" } else { " To make the credential itself void, revoke it at that service too." };
    show(visit, Some(format!("Tools lose the account within 15 seconds.{advice}"))).await
}

pub fn sign_out(visit: &mut Visit<'_>) -> Response {
    visit.browser.set_session(None);
    message(
        "Signed out of this page",
        html! { "Your programs keep their access, and you are still signed in with your company's identity provider." },
    )
}
