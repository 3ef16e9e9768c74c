//! Which servers a gateway has, under which prefixes.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};

use super::warnings;
use crate::api::conditions::{AVAILABLE, READY};
use crate::api::{MCPServer, MCPServerSpec, MemberEntry, MemberState, MemberStatus, SleepState};
use crate::contract::{CALL_TOOL, FIND_TOOLS, LONGEST_TOOL_NAME, MCP_PATH, Member, PEER_PORT};

const MOST_MEMBERS: usize = 256;
const MOST_WARNINGS: usize = 16;

#[derive(Default)]
pub struct Candidates {
    /// All that the entries may mean.
    pub servers: Vec<MCPServer>,
    /// The other gateways that those consent to.
    pub gateways: Vec<MCPServer>,
}

#[derive(Default)]
pub struct Roster {
    /// For the policy.
    pub members: Vec<Member>,
    /// As far as the servers' own objects tell.
    pub statuses: Vec<MemberStatus>,
    pub warnings: Vec<String>,
}

/// One server, as one entry would have it.
struct Claim<'s> {
    namespace: String,
    name: String,
    prefix: String,
    is_named: bool,
    server: Option<&'s MCPServer>,
}

type Refusal = (MemberState, String);

/// `last` has the members in force.
pub fn roster(
    gateway: &MCPServer,
    entries: &[MemberEntry],
    candidates: &Candidates,
    last: &[Member],
) -> Roster {
    let mut roster = Roster::default();
    let mut claims = claims(gateway, entries, &candidates.servers, &mut roster.warnings);
    let held =
        |claim: &Claim| last.iter().find(|it| it.prefix == claim.prefix && it.name == claim.full_name());
    // What cannot be used takes nothing from what can, or a typo would put a member out.
    claims.sort_by_cached_key(|claim| {
        let (is_held, is_usable) =
            (held(claim).is_some(), claim.usable(gateway, &candidates.gateways).is_ok());
        let age = claim.server.and_then(|it| it.metadata.creation_timestamp.clone());
        (
            Reverse((claim.is_named && is_usable, claim.is_named && is_held, is_usable, is_held)),
            age,
            claim.full_name(),
        )
    });
    if claims.len() > MOST_MEMBERS {
        let left_out = claims.split_off(MOST_MEMBERS);
        roster.warnings.push(format!(
            "A gateway has at most {MOST_MEMBERS} servers, so {} and {} more are left out: narrow spec.members, or add a gateway",
            left_out[0].full_name(),
            left_out.len() - 1
        ));
    }

    let mut holders = HashMap::new();
    for claim in &claims {
        let holder = holders.entry(&claim.prefix).or_insert(claim).full_name();
        let usable = claim.usable(gateway, &candidates.gateways).and_then(|server| {
            (holder == claim.full_name()).then_some(server).ok_or_else(|| claim.taken_by(&holder))
        });
        if holder == claim.full_name() {
            roster.members.push(claim.member(usable.as_ref().ok().copied(), held(claim)));
        }
        roster.warnings.extend(usable.as_ref().ok().and_then(|server| long_names(claim, server)));
        roster.statuses.push(claim.status(usable.and_then(|server| serves(gateway, server))));
    }
    if roster.statuses.iter().all(|it| it.state.is_well()) {
        roster.warnings.extend(idle_names(gateway, &claims).into_iter().flatten());
    }
    roster.members.sort_by(|a, b| a.prefix.cmp(&b.prefix));
    roster.statuses.sort_by_cached_key(|it| (it.prefix.clone(), it.namespace.clone(), it.name.clone()));
    roster.warnings = roster.warnings.into_iter().sorted().take(MOST_WARNINGS).collect();
    roster
}

/// One for each server: that of the first entry that names it, or else of the first that selects it.
fn claims<'s>(
    gateway: &MCPServer,
    entries: &[MemberEntry],
    servers: &'s [MCPServer],
    warnings: &mut Vec<String>,
) -> Vec<Claim<'s>> {
    let (own, mut all) = (gateway.namespace().unwrap_or_default(), Vec::new());
    for (index, entry) in entries.iter().enumerate().sorted_by_key(|(_, entry)| entry.name.is_none()) {
        let namespace = entry.namespace.as_ref().unwrap_or(&own);
        let mut within =
            servers.iter().filter(|it| namespace == "*" || it.metadata.namespace.as_ref() == Some(namespace));
        if let Some(name) = &entry.name {
            let (prefix, server) =
                (entry.prefix.as_ref().unwrap_or(name).clone(), within.find(|it| it.name_any() == *name));
            if all.iter().any(|it: &Claim| it.namespace == *namespace && it.name == *name) {
                warnings.push(format!(
                    "spec.members[{index}] names {namespace}/{name} again, and has no effect: remove it"
                ));
            }
            all.push(Claim {
                namespace: namespace.clone(),
                name: name.clone(),
                prefix,
                is_named: true,
                server,
            });
            continue;
        }
        let selector = match Selector::try_from(entry.selector.clone().unwrap_or_default()) {
            Ok(selector) => selector,
            Err(error) => {
                warnings.push(format!("spec.members[{index}].selector matches nothing ({error}): use the operators In, NotIn, Exists and DoesNotExist"));
                continue;
            }
        };
        let before = all.len();
        all.extend(
            within
                .filter(|it| selector.matches(it.labels()) && it.gateways().contains(&gateway.full_name()))
                .map(|server| {
                    let (namespace, name) = (server.namespace().unwrap_or_default(), server.name_any());
                    let prefix = entry.prefix.iter().chain([&name]).join("-");
                    Claim { namespace, name, prefix, is_named: false, server: Some(server) }
                }),
        );
        if all.len() == before {
            warnings.push(format!(
                "spec.members[{index}].selector matches no server that has {} in its spec.gateways",
                gateway.full_name()
            ));
        }
    }
    all.into_iter().unique_by(Claim::full_name).collect()
}

impl<'s> Claim<'s> {
    fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    fn usable(&self, gateway: &MCPServer, others: &[MCPServer]) -> Result<&'s MCPServer, Refusal> {
        let Some(server) = self.server else {
            let message = "There is no such MCPServer in a namespace that the operator watches: create it, or correct spec.members";
            return Err((MemberState::NotFound, message.into()));
        };
        if !server.gateways().contains(&gateway.full_name()) {
            return Err((
                MemberState::NoConsent,
                format!("Add {} to the server's spec.gateways", gateway.full_name()),
            ));
        }
        let age = |it: &MCPServer| (it.metadata.creation_timestamp.clone(), it.full_name());
        let older =
            others.iter().filter(|it| server.gateways().contains(&it.full_name()) && age(it) < age(gateway));
        let places = [(server, "there".into())]
            .into_iter()
            .chain(older.map(|it| (it, format!("at its other gateway, {}", it.full_name()))));
        let ours = providers(gateway);
        for (other, place) in places {
            let differs =
                |(name, source): &(&String, String)| ours.get(name).is_some_and(|own| own != source);
            if let Some((name, _)) = providers(other).into_iter().filter(differs).min() {
                let message = format!(
                    "The provider {name:?} is another issuer or Secret {place}, so its rules would take one person for another: rename one of the two"
                );
                return Err((MemberState::ProviderMismatch, message));
            }
        }
        Ok(server)
    }

    fn taken_by(&self, holder: &str) -> Refusal {
        (
            MemberState::PrefixTaken,
            format!(
                "{holder} has the prefix {:?}: name this server in spec.members with another",
                self.prefix
            ),
        )
    }

    /// One that is turned off goes from the lists at once. One that is down keeps its place in them for a while.
    fn member(&self, usable: Option<&MCPServer>, held: Option<&Member>) -> Member {
        let running = usable.filter(|it| !it.spec.disabled && it.spec.replicas > 0);
        let certificate = running.and_then(|it| {
            it.status.as_ref().and_then(|it| it.certificate.clone()).or_else(|| held?.certificate.clone())
        });
        let url = certificate
            .as_ref()
            .map(|_| format!("https://{}.{}.svc:{PEER_PORT}{MCP_PATH}", self.name, self.namespace));
        let is_untappable = self.server.is_some_and(|it| is_untappable(&it.spec));
        let is_personal = running.is_some_and(|it| it.spec.personal_credential.is_some());
        Member {
            name: self.full_name(),
            prefix: self.prefix.clone(),
            url,
            certificate,
            is_personal,
            is_untappable,
        }
    }

    fn status(&self, verdict: Result<MemberState, Refusal>) -> MemberStatus {
        let (state, message) =
            verdict.map_or_else(|(state, message)| (state, Some(message)), |state| (state, None));
        // A server that has not consented tells the gateway nothing but that it exists.
        let server = self.server.filter(|_| state != MemberState::NoConsent);
        let tools = server.and_then(|it| Some(it.status.as_ref()?.tools.as_ref()?.count));
        MemberStatus {
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            prefix: self.prefix.clone(),
            tools,
            state,
            message,
        }
    }
}

/// What each name that access rules can use stands for.
fn providers(server: &MCPServer) -> HashMap<&String, String> {
    let (auth, namespace) = (&server.spec.auth, server.namespace().unwrap_or_default());
    let issuers = auth.oidc.iter().flatten().map(|it| (&it.name, it.issuer.clone()));
    issuers
        .chain(auth.api_keys.iter().flatten().map(|it| (&it.secret_name, format!("a Secret in {namespace}"))))
        .collect()
}

fn serves(gateway: &MCPServer, server: &MCPServer) -> Result<MemberState, Refusal> {
    let status = server.status.clone().unwrap_or_default();
    let cause = if server.spec.disabled {
        "Its spec.disabled is set".into()
    } else if server.spec.replicas == 0 {
        "Its spec.replicas is 0".into()
    } else if !status.holds(AVAILABLE) {
        let reason = status.condition(READY).map_or("Starting", |it| &it.reason);
        format!("No replica answers ({reason}): see the server's own status")
    } else if !status.gateways.contains(&gateway.full_name()) {
        "Its consent has not reached its replicas yet".into()
    } else if gateway.spec.auth.anonymous && !server.spec.auth.anonymous {
        "It takes no anonymous callers, and the gateway has no others: give the gateway's spec.auth a way to sign in".into()
    } else if server.sleep_state() == SleepState::Asleep {
        return Ok(MemberState::Sleeping);
    } else {
        return Ok(MemberState::Serving);
    };
    Err((MemberState::Unavailable, cause))
}

/// As far as status has the names.
fn long_names(claim: &Claim, server: &MCPServer) -> Option<String> {
    let names = server.status.as_ref()?.tools.as_ref()?.names.iter().filter(|_| !claim.prefix.is_empty());
    let too_long = Vec::from_iter(
        names.filter(|name| claim.prefix.len() + 1 + name.chars().count() > LONGEST_TOOL_NAME),
    );
    Some(format!(
        "The prefix takes {} of the tools of {} past {LONGEST_TOOL_NAME} characters, such as {:?}, so they are not listed: give it a shorter one",
        too_long.len(),
        claim.full_name(),
        format!("{}_{}", claim.prefix, too_long.first()?),
    ))
}

/// The names in the gateway's own rules that match no tool, if status has all the tools.
fn idle_names(gateway: &MCPServer, claims: &[Claim]) -> Option<Vec<String>> {
    let has_search = gateway.spec.membership.as_ref()?.tool_search.is_some();
    let mut names =
        Vec::from_iter([FIND_TOOLS, CALL_TOOL].into_iter().filter(|_| has_search).map(String::from));
    for Claim { prefix, server, .. } in claims {
        let tools = (*server)?
            .status
            .as_ref()?
            .tools
            .as_ref()
            .filter(|it| it.names.len().try_into() == Ok(it.count))?;
        names.extend(
            tools.names.iter().map(|name| [prefix, name].iter().filter(|it| !it.is_empty()).join("_")),
        );
    }
    Some(warnings::of_tool_names(&gateway.spec, names.iter())).filter(|_| !claims.is_empty())
}

/// Its answer could quote a credential that only its own adapter knows, and so only that can take out.
fn is_untappable(spec: &MCPServerSpec) -> bool {
    let has_query = spec.remote.as_ref().is_some_and(|it| it.url.contains('?'));
    spec.audit.forbid_tap
        || spec.personal_credential.is_some()
        || !spec.http().headers.is_empty()
        || has_query
}
