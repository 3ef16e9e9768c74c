//! One request of a browser's, and the ways in which it can be sent on.

use std::sync::Arc;

use maud::{Markup, html};
use reqwest::Url;

use super::browser::Browser;
use crate::broker::core::flow::{Action, Authorization, Flow, Purpose};
use crate::broker::core::refusal::{Cause, Result, outage};
use crate::broker::core::sites::Site;
use crate::broker::endpoints::message::{Response, see_other};
use crate::broker::renewal::THE_PROVIDER;
use crate::broker::state::Broker;
use crate::broker::telemetry::Trail;
use crate::system::now;

pub struct Visit<'v> {
    pub broker: &'v Broker,
    pub browser: Browser,
    pub trail: Trail,
}

impl Visit<'_> {
    pub fn note(&mut self, purpose: &Purpose) {
        match purpose {
            Purpose::Authorize(it) => {
                (self.trail.client_id, self.trail.client_name) =
                    (Some(it.client.clone()), Some(it.name.clone()));
                self.trail.server = Some(it.server.clone());
            }
            Purpose::Link { server, .. } => self.trail.server = Some(server.clone()),
            Purpose::Account => {}
        }
    }

    pub fn site(&self, id: &str) -> Result<Arc<Site>> {
        self.broker
            .sites(|sites| sites.get(id))
            .ok_or_else(|| Cause::InvalidTarget.saying("That server is gone. Check its URL in your program"))
    }

    pub fn form(&mut self, action: &Action, content: Markup) -> Markup {
        html! { form method="post" action="/submit" { input type="hidden" name="action" value=(self.browser.form(action)); (content) } }
    }

    pub async fn go_to_provider(&mut self, purpose: Purpose) -> Result<Response> {
        let flow = Flow::new(purpose, None, now());
        let (url, trip) = self.broker.provider.begin(&flow.id).await.map_err(outage(THE_PROVIDER))?;
        self.browser.keep(&Flow { trip: Some(trip), ..flow })?;
        Ok(see_other(url.as_str()))
    }

    pub fn go_to_connect(&mut self, flow: &Flow) -> Result<Response> {
        self.browser.keep(flow)?;
        Ok(see_other(&format!("/connect/{}", flow.id)))
    }

    /// Every answer names the issuer, so that a client cannot take it for another's.
    pub fn go_to_client(&self, to: &Authorization, answer: (&str, &str)) -> Response {
        let mut url: Url = to.redirect.parse().expect("it was checked before it was sealed");
        url.query_pairs_mut()
            .extend_pairs([answer, ("iss", &self.broker.settings.url)])
            .extend_pairs(to.state.iter().map(|it| ("state", it)));
        see_other(url.as_str())
    }
}
