//! `can-i`: whether a caller may use a tool, by the policy that the adapters have and the code that they run.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde_json::json;

use super::Verdict;
use super::client::admitted;
use super::cluster::{Cluster, Flags, plain};
use super::output::{Output, harmless, note};
use crate::api::{MCPServer, MemberStatus, names};
use crate::contract::access::{Ruling, Thing, Wanted, ruling};
use crate::contract::{ANONYMOUS, AuthMethod, CALL_TOOL, FIND_TOOLS, Identity, POLICY_FILE, Policy, scopes};
use crate::pattern::nearest;

const FORMS: &str = "write serviceAccount:[NAMESPACE/]NAME, apiKey:SECRET:NAME, oidc:PROVIDER:SUBJECT, signIn:SUBJECT or anonymous";

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME
    name: String,
    /// The tool
    tool: String,
    /// As in the audit log: serviceAccount:[NAMESPACE/]NAME, apiKey:SECRET:NAME, oidc:PROVIDER:SUBJECT, signIn:SUBJECT or
    /// anonymous [default: the account that `call` tries first]
    #[arg(long, value_name = "CALLER")]
    caller: Option<String>,
    /// A group of a person's. May be repeated
    #[arg(long, value_name = "GROUP")]
    group: Vec<String>,
    /// A scope in a person's token. May be repeated [default: for signIn, all that their groups may hold]
    #[arg(long, value_name = "SCOPE")]
    scope: Vec<String>,
    #[command(flatten)]
    output: Output,
}

/// What one server or gateway says.
#[derive(Serialize)]
struct Answer {
    server: String,
    allowed: bool,
    /// The index in `spec.access` that the reason is about.
    rule: Option<usize>,
    reason: String,
}

pub async fn run(kube: &Flags, options: Options) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&options.name).await?;
    let (policy, mut who) = (policy_of(&cluster, &server).await?, caller(&server, &options)?);
    let mut caveat = doubt(&server, &options.tool, &options.tool);
    let answers = match admit(&policy, &mut who) {
        Err(reason) => vec![Answer { server: server.full_name(), allowed: false, rule: None, reason }],
        Ok(()) => match member_with(&server, &options.tool)? {
            None => vec![answer(&server, &policy, &who, &options.tool, mark(&server, &options.tool))],
            Some((MemberStatus { namespace, name, state, .. }, _)) if !state.is_in_use() => {
                let reason = format!("The gateway does not use this member: {state:?}");
                vec![Answer { server: format!("{namespace}/{name}"), allowed: false, rule: None, reason }]
            }
            Some((member, own)) => {
                let member = cluster.member(&member.namespace, &member.name).await?;
                caveat = doubt(&member, &options.tool, &own);
                let (theirs, is_marked) = (policy_of(&cluster, &member).await?, mark(&member, &own));
                vec![
                    answer(&server, &policy, &who, &options.tool, is_marked),
                    answer(&member, &theirs, &who, &own, is_marked),
                ]
            }
        },
    };
    let is_allowed = answers.iter().all(|it| it.allowed);
    options.output.print(
        &json!({"allowed": is_allowed, "caller": who.caller(), "tool": options.tool, "answers": answers}),
        || {
            let (word, verb) = if is_allowed { ("yes", "may") } else { ("no", "may not") };
            let reasons =
                String::from_iter(answers.iter().map(|it| format!("{}: {}\n", it.server, it.reason)));
            harmless(&format!(
                "{word}: {} {verb} call {}{}\n{reasons}",
                who.caller(),
                options.tool,
                caveat.unwrap_or_default()
            ))
        },
    )?;
    Ok(is_allowed.into())
}

async fn policy_of(cluster: &Cluster, server: &MCPServer) -> Result<Policy> {
    let api = Api::<ConfigMap>::namespaced(cluster.0.clone(), &server.namespace().unwrap_or_default());
    let unreadable = || format!("cannot read the policy of {}", server.full_name());
    let stored = api.get(&names::policy(server)).await.map_err(plain).with_context(unreadable)?;
    if server.status.as_ref().is_none_or(|it| it.observed_generation != server.metadata.generation) {
        note(&format!("The operator has not seen the last change to {} yet", server.full_name()));
    }
    Policy::parse(&stored.data.unwrap_or_default().remove(POLICY_FILE).unwrap_or_default())
        .with_context(unreadable)
}

fn caller(server: &MCPServer, options: &Options) -> Result<Identity> {
    let usual = if server.spec.auth.anonymous {
        Some(ANONYMOUS.into())
    } else {
        admitted(server).first().map(|it| format!("serviceAccount:{it}"))
    };
    let written =
        options.caller.clone().or(usual).with_context(|| format!("say who calls with --caller: {FORMS}"))?;
    let mut who =
        Identity::of_caller(&written).with_context(|| format!("--caller has no known form: {FORMS}"))?;
    match who.method {
        AuthMethod::ServiceAccount if !who.subject.contains('/') => {
            who.subject = format!("{}/{}", server.namespace().unwrap_or_default(), who.subject);
        }
        AuthMethod::Oidc | AuthMethod::SignIn => {
            (who.groups, who.token_scopes) =
                (options.group.iter().cloned().collect(), options.scope.iter().cloned().collect());
        }
        _ => {}
    }
    let is_person = matches!(who.method, AuthMethod::Oidc | AuthMethod::SignIn);
    anyhow::ensure!(
        is_person || (options.group.is_empty() && options.scope.is_empty()),
        "--group and --scope are for an oidc or a signIn caller"
    );
    Ok(who)
}

/// Gives the caller what its credential would bring, or says why `spec.auth` turns it away.
fn admit(policy: &Policy, who: &mut Identity) -> Result<(), String> {
    let auth = &policy.auth;
    let is_admitted = match who.method {
        _ if policy.anonymous => {
            *who = Identity::default();
            true
        }
        AuthMethod::Anonymous => false,
        AuthMethod::ServiceAccount => auth.accounts.as_ref().is_some_and(|it| it.admits(&who.subject)),
        AuthMethod::Oidc => auth.oidc.iter().any(|it| it.name == who.provider),
        AuthMethod::ApiKey => {
            let key = auth.api_keys.iter().find(|it| it.provider == who.provider && it.name == who.subject);
            key.inspect(|it| who.token_scopes = it.scopes.iter().cloned().collect()).is_some()
        }
        AuthMethod::SignIn => policy.admits().is_some_and(|people| {
            let is_asked = |scope: &&String| who.token_scopes.is_empty() || who.token_scopes.contains(*scope);
            who.token_scopes = people
                .scopes
                .keys()
                .filter(is_asked)
                .filter(|it| people.may_hold(it, &who.groups))
                .cloned()
                .collect();
            people.admits(&who.groups)
        }),
    };
    is_admitted.then_some(()).ok_or("spec.auth does not admit this caller".into())
}

/// The member of a gateway that a name leads to, and the tool's name there.
fn member_with(gateway: &MCPServer, tool: &str) -> Result<Option<(MemberStatus, String)>> {
    let Some(membership) = &gateway.spec.membership else { return Ok(None) };
    if membership.tool_search.is_some() && [FIND_TOOLS, CALL_TOOL].contains(&tool) {
        return Ok(None);
    }
    let members = Vec::from_iter(gateway.status.iter().flat_map(|it| &it.members));
    let with_prefix =
        |prefix: &str| members.iter().filter(|it| it.prefix == prefix).min_by_key(|it| !it.state.is_in_use());
    let prefixed = tool
        .split_once('_')
        .filter(|it| !it.0.is_empty())
        .and_then(|(prefix, own)| Some((with_prefix(prefix)?, own)));
    let (member, own) = prefixed
        .or_else(|| Some((with_prefix("")?, tool)))
        .context("no member has that tool: give its name with the prefix, as `tools` lists it")?;
    Ok(Some(((*member).clone(), own.into())))
}

/// Whether the server marks the tool read-only. None if its status does not have the tool.
fn mark(server: &MCPServer, tool: &str) -> Option<bool> {
    let tools = server.status.as_ref()?.tools.as_ref()?;
    let [is_named, is_marked] =
        [&tools.names, &tools.read_only].map(|names| names.iter().any(|it| it == tool));
    (is_named || is_marked).then_some(is_marked)
}

/// The rules have an answer for any name, so a mistyped one must be pointed out.
fn doubt(server: &MCPServer, asked: &str, own: &str) -> Option<String> {
    let tools = server.status.as_ref()?.tools.as_ref().filter(|_| mark(server, own).is_none())?;
    let prefix = asked.strip_suffix(own)?;
    let guess = nearest(own, &Vec::from_iter(tools.names.iter().map(String::as_str)))
        .map(|it| format!(": is it \"{prefix}{it}\"?"));
    Some(format!(
        ". But the status of {} names no such tool{}",
        server.full_name(),
        guess.unwrap_or_default()
    ))
}

fn answer(server: &MCPServer, policy: &Policy, who: &Identity, tool: &str, mark: Option<bool>) -> Answer {
    let who = &Identity { scopes: scopes::held(policy, &who.token_scopes), ..who.clone() };
    let is_hidden =
        server.status.iter().flat_map(|it| &it.tools).any(|it| it.hidden.iter().any(|name| name == tool));
    let rules = policy.access.as_deref().unwrap_or_default();
    let (allowed, rule, reason) = match ruling(
        policy,
        who,
        Wanted { thing: Thing::Tool, name: tool, is_read_only: mark == Some(true) },
    ) {
        _ if policy.disabled => (false, None, "spec.disabled refuses every request".into()),
        _ if who.method == AuthMethod::Anonymous && !policy.anonymous => {
            (false, None, "It takes no anonymous callers".into())
        }
        Ruling::Open | Ruling::Granted(_) if is_hidden => {
            (false, None, "spec.rollout.toolDrift hides it until it is approved".into())
        }
        Ruling::Open => (true, None, "Every admitted caller may use it".into()),
        Ruling::Granted(index) if rules[index].read_only => (
            true,
            Some(index),
            format!("spec.access[{index}] grants it, since the server marks it read-only"),
        ),
        Ruling::Granted(index) => (true, Some(index), format!("spec.access[{index}] grants it")),
        Ruling::LacksScopes(index) => {
            let lacking = Vec::from_iter(
                rules[index].scopes.iter().map(|it| it.0.as_str()).filter(|it| !who.scopes.contains(*it)),
            );
            (
                false,
                Some(index),
                format!("spec.access[{index}] would grant it with the scopes {}", lacking.join(" ")),
            )
        }
        Ruling::Unmarked(index) if mark.is_none() && server.spec.personal_credential.is_some() => (
            false,
            Some(index),
            format!("spec.access[{index}] grants it only if the caller's own list has it, marked read-only"),
        ),
        Ruling::Unmarked(index) => (
            false,
            Some(index),
            format!("spec.access[{index}] grants only read-only tools, and the server does not mark it so"),
        ),
        Ruling::Ungranted => (false, None, "No rule in spec.access grants it".into()),
        Ruling::Banned(reason) => (false, None, reason.into()),
    };
    Answer { server: server.full_name(), allowed, rule, reason }
}
