//! The servers and gateways, as far as they concern people.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use reqwest::Url;

use super::refusal::{Cause, Result};
use super::settings::Settings;
use crate::api::{MCPServer, ResourceKind, SIGN_IN, SignIn};

/// A server or a gateway.
pub struct Site {
    /// `KIND/NAMESPACE/NAME`.
    pub id: String,
    /// The URL at which people may sign in to it, and who may.
    pub entrance: Option<(String, SignIn)>,
    /// Those that its spec names. A token has no others.
    groups: BTreeSet<String>,
    pub service: Option<String>,
    /// Each as `NAMESPACE/NAME`.
    pub gateways: BTreeSet<String>,
    members: Vec<String>,
    pub certificate: Option<String>,
}

/// For each service, the servers that want it, as `NAMESPACE/NAME`.
pub type Wants = BTreeMap<String, BTreeSet<String>>;

impl Site {
    pub fn of(server: &MCPServer) -> Self {
        let (spec, status) = (&server.spec, server.status.as_ref());
        let rules = spec.access.iter().flatten().filter(|rule| rule.provider.as_deref() == Some(SIGN_IN));
        let own = spec.auth.sign_in.iter().flat_map(|it| it.scopes.values().chain([&it.groups]));
        let members = status.iter().flat_map(|it| &it.members).filter(|it| it.state.is_in_use());
        Self {
            id: server.id(),
            entrance: server.oauth_resource().zip(spec.auth.sign_in.clone()),
            groups: own.chain(rules.flat_map(|rule| &rule.groups)).flatten().cloned().collect(),
            service: spec.personal_credential.as_ref().map(|it| it.service.clone()),
            gateways: server.gateways(),
            members: members.map(|it| format!("{}/{}", it.namespace, it.name)).collect(),
            certificate: status.and_then(|it| it.certificate.clone()),
        }
    }

    /// `NAMESPACE/NAME`.
    pub fn name(&self) -> &str {
        name_in(&self.id)
    }

    pub fn admits(&self, groups: &BTreeSet<String>) -> bool {
        self.entrance.as_ref().is_some_and(|(_, it)| it.admits(groups))
    }

    /// Clients differ in a final slash, and in the case of the host.
    pub fn is_at(&self, resource: &str) -> bool {
        let canonical =
            |text: &str| Some(text.parse::<Url>().ok()?.as_str().trim_end_matches('/').to_owned());
        self.entrance
            .as_ref()
            .and_then(|(own, _)| canonical(own))
            .is_some_and(|own| Some(own) == canonical(resource))
    }
}

pub fn name_in(id: &str) -> &str {
    id.split_once('/').map_or(id, |(_, name)| name)
}

/// All of them, by id.
pub struct Sites<'s>(pub &'s BTreeMap<String, Arc<Site>>);

impl Sites<'_> {
    pub fn get(&self, id: &str) -> Option<Arc<Site>> {
        self.0.get(id).cloned()
    }

    /// The resource is never guessed, or a token could be made for a server that the person did not mean.
    pub fn at(&self, resource: &str) -> Result<Arc<Site>> {
        let help = match &Vec::from_iter(self.0.values().filter(|site| site.is_at(resource)))[..] {
            [site] => return Ok((*site).clone()),
            [] => "No server with spec.auth.signIn is at this URL. Check it in the program, or have an administrator compare it with the server's status.publicUrl".into(),
            [first, second, ..] => format!("Both {} and {} claim this URL. An administrator must change spec.expose or spec.auth.resource on one", first.id, second.id),
        };
        Err(Cause::InvalidTarget.saying(format!("The program asks for {resource:.200}. {help}")))
    }

    /// The member with this name, if it consents to the gateway.
    pub fn member(&self, gateway: &Site, name: &str) -> Option<Arc<Site>> {
        let is_listed = gateway.members.iter().any(|it| it == name);
        self.get(&ResourceKind::Server.id_of(name))
            .filter(|it| is_listed && it.gateways.contains(gateway.name()))
    }

    /// The site, and any members.
    fn behind(&self, site: &Arc<Site>) -> Vec<Arc<Site>> {
        site.members.iter().filter_map(|name| self.member(site, name)).chain([site.clone()]).collect()
    }

    /// Those of a person's groups that the site or a member has any use for.
    pub fn relevant(&self, site: &Arc<Site>, groups: &BTreeSet<String>) -> BTreeSet<String> {
        self.behind(site).iter().flat_map(|it| it.groups.intersection(groups).cloned()).collect()
    }

    pub fn wants(&self, site: &Arc<Site>, settings: &Settings) -> Wants {
        let mut wants = Wants::new();
        for server in self.behind(site) {
            if let Some(service) =
                server.service.as_ref().filter(|it| settings.service_for(it, server.name()).is_some())
            {
                wants.entry(service.clone()).or_default().insert(server.name().into());
            }
        }
        wants
    }

    /// Whether someone in these groups can call the server, directly or through a gateway.
    pub fn is_reachable(&self, server: &Site, groups: &BTreeSet<String>) -> bool {
        let mut gateways =
            server.gateways.iter().filter_map(|name| self.get(&ResourceKind::Gateway.id_of(name)));
        server.admits(groups)
            || gateways.any(|it| it.admits(groups) && self.member(&it, server.name()).is_some())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::server;

    #[test]
    fn a_member_counts_while_it_sleeps_or_is_down() {
        let members = ["Serving", "Sleeping", "Unavailable", "NoConsent"]
            .map(|it| json!({"namespace": "a", "name": it, "prefix": "", "state": it}));
        let gateway = MCPServer {
            status: serde_json::from_value(json!({"members": members})).unwrap(),
            ..server("{}")
        };
        assert_eq!(Site::of(&gateway).members, ["a/Serving", "a/Sleeping", "a/Unavailable"]);
    }
}
