//! The policy to write, given the spec, the policy in force, and the adapters that must read it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::children::{self, Child};
use super::consent::Sighting;
use super::credentials::{CredentialSources, credentials};
use super::members::Candidates;
use super::pods::Replica;
use super::problem::Problem;
use super::rollout::canary;
use super::sign_in::{BrokerSighting, sign_in};
use super::{consent, members, warnings};
use crate::api::{MCPServer, MemberStatus, Reading, names};
use crate::contract::{Approved, FIRST_FIELDS, GUARDED_FIELDS, Policy, REQUIRES, Remotes, Signer, digest};
use crate::skew;

#[derive(Default)]
pub struct PolicyObserved {
    pub sources: CredentialSources,
    /// The text that the ConfigMap has now.
    pub stored: Option<Arc<str>>,
    /// For each pod, the features that it last reported.
    pub features: Vec<Vec<String>>,
    /// The pods outside the Service.
    pub trial: Vec<Replica>,
    pub remotes: Remotes,
    pub broker: BrokerSighting,
    /// For a gateway, once the servers are listed.
    pub candidates: Option<Candidates>,
    /// Those that a server consents to.
    pub gateways: BTreeMap<String, Sighting>,
    /// Under `toolDrift: Hide`, the revisions that serve or are about to, each with its tools if those could be read.
    pub approved: BTreeMap<u32, Option<Approved>>,
}

pub struct PolicyPlan {
    pub child: Child,
    pub text: Arc<str>,
    pub digest: String,
    pub problem: Option<Problem>,
    /// The fields that are left out until every pod has an adapter that knows them.
    pub withheld: Vec<String>,
    pub warnings: Vec<String>,
    /// By revision, the digest of the tools that it lets be shown.
    pub approved: BTreeMap<u32, String>,
    /// Those that it admits.
    pub gateways: Vec<String>,
    /// A gateway's, once they are known.
    pub members: Option<Vec<MemberStatus>>,
}

/// With no `signer`, the server has no keys, and no API key can be checked.
pub fn policy(reading: &Reading, observed: &PolicyObserved, signer: Option<&Signer>) -> PolicyPlan {
    let server = &reading.server;
    let stored: Value =
        observed.stored.as_ref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let (last, later) = Policy::read(&stored).unwrap_or_else(|_| (admits_nobody(), Vec::new()));
    let (credentials, lack) = credentials(server, &observed.sources, signer, &last);

    let (sign_in, absence) = sign_in(server, &observed.broker, last.sign_in.as_ref());
    let (mut wanted, lack) = (Policy { sign_in, ..Policy::of(server, credentials) }, lack.or(absence));
    wanted.remotes = may_run_a_remote(server, &last).then(|| observed.remotes.clone());
    wanted.approved_tools = wanted.approved_tools.map(|_| approved_tools(server, observed, &last));
    wanted.canary = canary::split(server, &observed.trial);
    wanted.gateways = consent::consents(&observed.gateways, &last.gateways);
    let before = last.group.clone().unwrap_or_default().members;
    let entries = server.spec.membership.as_ref().zip(observed.candidates.as_ref());
    let roster = entries.map(|(it, candidates)| members::roster(server, &it.members, candidates, &before));
    if let Some(group) = &mut wanted.group {
        group.members = roster.as_ref().map_or(before, |it| it.members.clone());
    }
    grant_nothing_new(&mut wanted, &last, &reading.unknown_fields);
    let mut fields = json!(wanted);
    keep_restrictions(&mut fields, &stored, &last, &later);
    let withheld = withhold(&mut fields, &stored, &observed.features);

    // The struct's own order of fields is the one that every release writes.
    let text = if fields == json!(wanted) { wanted.text() } else { format!("{fields:#}") };
    let kept = (!later.is_empty()).then(|| {
        let message = format!(
            "The policy has restrictions of a later release, which stay in force: {}. Upgrade the operator again or, to drop them, delete ConfigMap {:?}",
            later.join(", "),
            names::policy(server)
        );
        Problem::new("UnknownField", message)
    });
    // With credentials missing, or with callers whom a gateway signs in, rules would seem idle that are not.
    let knows_all_callers = signer.is_some() && lack.is_none() && server.spec.gateways.is_empty();
    let mut warnings = if knows_all_callers { warnings::of_rules(&wanted) } else { Vec::new() };
    warnings.extend(
        consent::warnings(&observed.gateways).chain(roster.iter().flat_map(|it| it.warnings.clone())),
    );
    PolicyPlan {
        child: children::policy(server, &text),
        digest: digest(text.as_bytes()),
        text: text.into(),
        warnings,
        gateways: wanted
            .gateways
            .into_iter()
            .map(|it| it.name)
            .filter(|_| !fields["gateways"].is_null())
            .collect(),
        members: roster.map(|it| it.statuses),
        approved: (wanted.approved_tools.into_iter().flatten())
            .filter_map(|(revision, approved)| Some((revision.parse().ok()?, approved.digest)))
            .collect(),
        problem: lack.or(kept),
        withheld,
    }
}

/// Any revision in history can be gone back to.
fn may_run_a_remote(server: &MCPServer, last: &Policy) -> bool {
    let history = server.status.as_ref().map_or(&[][..], |status| &status.rollout.history);
    server.spec.remote.is_some()
        || history.iter().any(|revision| revision.remote.is_some())
        || (history.is_empty() && last.remotes.is_some())
}

/// What cannot be read just now, or was lost with the status, stays as it was.
fn approved_tools(
    server: &MCPServer,
    observed: &PolicyObserved,
    last: &Policy,
) -> BTreeMap<String, Approved> {
    let before = last.approved_tools.clone().unwrap_or_default();
    if !server.status.as_ref().is_some_and(|status| status.rollout.is_whole()) {
        return before;
    }
    let entry = |(revision, read): (&u32, &Option<Approved>)| {
        let revision = revision.to_string();
        Some((revision.clone(), read.as_ref().or(before.get(&revision))?.clone()))
    };
    observed.approved.iter().filter_map(entry).collect()
}

fn admits_nobody() -> Policy {
    Policy { access: Some(Vec::new()), ..Policy::default() }
}

/// An unknown field in the spec's `auth` or `access` may narrow what stands beside it. So that part can
/// still revoke, but it grants only what the `last` policy did.
fn grant_nothing_new(wanted: &mut Policy, last: &Policy, unknown_fields: &[String]) {
    let [in_auth, in_access] =
        GUARDED_FIELDS.map(|field| unknown_fields.iter().any(|it| skew::is_inside(it, field)));
    if in_auth {
        let (auth, before) = (&mut wanted.auth, &last.auth);
        wanted.anonymous &= last.anonymous;
        wanted.gateways.retain(|consent| last.gateways.contains(consent));
        if let Some(own) = &mut wanted.sign_in {
            own.admits.take_if(|it| Some(&*it) != last.admits());
        }
        auth.api_keys.retain(|key| before.api_keys.contains(key));
        auth.oidc.retain(|provider| before.oidc.contains(provider));
        auth.scope_implies.retain(|scope, implied| before.scope_implies.get(scope) == Some(implied));
        if let Some(accounts) = &mut auth.accounts {
            accounts.allowed.retain(|pattern| before.accounts.iter().any(|it| it.allowed.contains(pattern)));
        }
    }
    if let (true, Some(rules), Some(before)) = (in_access, &mut wanted.access, &last.access) {
        rules.retain(|rule| before.contains(rule));
    }
}

/// Carries over the `later` restrictions, which a later release wrote. An adapter of this release refuses
/// them, so it fails its trial and the pods that enforce them stay.
fn keep_restrictions(fields: &mut Value, stored: &Value, last: &Policy, later: &[String]) {
    for field in GUARDED_FIELDS {
        if later.iter().any(|path| skew::is_inside(path, field)) && !fields[field].is_null() {
            fields[field] = skew::keeping_unknown(&stored[field], &json!(last)[field], &fields[field]);
        }
    }
    for field in last.requires.iter().filter(|field| later.contains(field)) {
        fields[field] = stored[field].clone();
        fields[REQUIRES] =
            fields[REQUIRES].as_array().into_iter().flatten().cloned().chain([json!(field)]).collect();
    }
}

/// Takes out, and returns, the fields that are not in force yet and that some adapter may refuse.
fn withhold(fields: &mut Value, stored: &Value, features: &[Vec<String>]) -> Vec<String> {
    let Some(members) = fields.as_object_mut() else { return Vec::new() };
    let is_safe = |field: &String| {
        FIRST_FIELDS.contains(&field.as_str())
            || stored.get(field).is_some()
            || features.iter().all(|known| known.contains(field))
    };
    let mut withheld = Vec::from_iter(members.keys().filter(|field| !is_safe(field)).cloned());
    members.retain(|field, _| !withheld.contains(field));
    if let Some(Value::Array(required)) = members.get_mut(REQUIRES) {
        required.retain(|field| !withheld.iter().any(|it| it == field));
    }
    withheld.retain(|field| field != REQUIRES);
    withheld
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_field_is_first_written_once_every_adapter_knows_it() {
        let wanted = json!({"disabled": true, "new": 1, "requires": ["new"]});
        let (first, between, newest) = (&[][..], &["requires"][..], &["requires", "new"][..]);
        for (stored, pods, expected) in [
            (json!({}), &[][..], &wanted),
            (json!({}), &[newest, newest], &wanted),
            (json!({}), &[newest, between], &json!({"disabled": true, "requires": []})),
            (json!({}), &[newest, first], &json!({"disabled": true})),
            // A pod that has not reported yet must not lift a restriction that is in force.
            (wanted.clone(), &[newest, first], &wanted),
        ] {
            let features = Vec::from_iter(pods.iter().map(|pod| pod.iter().map(|it| (*it).into()).collect()));
            let mut fields = wanted.clone();
            let withheld = withhold(&mut fields, &stored, &features);
            assert_eq!((&fields, withheld == ["new"]), (expected, *expected != wanted), "{pods:?}");
        }
    }
}
