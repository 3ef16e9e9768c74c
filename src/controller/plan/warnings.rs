//! What should be fixed in a server that works: settings that do nothing, or more than their writer may think.

use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::json;

use super::rollout::lacks_digest;
use crate::api::{AccessRule, MCPServerSpec, PullPolicy, SIGN_IN, Strategy, quantity};
use crate::contract::{Policy, Report};
use crate::pattern::{matches_pattern, nearest, shortened};

/// No program runs in fewer bytes.
const LEAST_SIZE: f64 = 1e6;
/// Of one kind. A spec may name thousands of tools.
const MOST_WARNINGS: usize = 8;

pub const OUT_OF_MEMORY: &str = "OutOfMemory: a process of the server was killed for lack of memory, so raise spec.resources.limits.memory";

/// Those that need nothing but the spec.
pub fn of_spec(spec: &MCPServerSpec) -> impl Iterator<Item = String> {
    let most = spec.active_autoscaling().map_or(spec.replicas, |it| it.max_replicas);
    let shared = (spec.rollout.strategy == Strategy::Recreate && most > 1).then(|| {
        format!("spec.rollout.strategy: Recreate is for one pod that owns its data, but {most} may run at once and write to the same files: set replicas: 1, or use Rolling")
    });
    let open = spec.expose.as_ref().filter(|_| spec.auth.anonymous).map(|expose| {
        format!("Anyone who can reach {} may call the server with no sign-in: remove spec.auth.anonymous, unless that is meant", expose.host)
    });
    let sizes = sizes(spec).filter_map(|(field, size)| too_small(&field, size));
    shared.into_iter().chain(open).chain(locked_out_gateway(spec)).chain(sizes.take(MOST_WARNINGS))
}

/// The labels of a gateway's pods are not known here, so any peer that hints at one counts as admitting it.
fn locked_out_gateway(spec: &MCPServerSpec) -> Option<String> {
    let (expose, peers) = (spec.expose.as_ref()?, json!(spec.network.ingress_from.as_ref()?).to_string());
    let parents = expose.parent_refs.iter().flat_map(|it| it.namespace.iter().chain([&it.name]));
    let named = parents.chain(expose.ingress.iter().flat_map(|it| &it.class_name)).map(String::as_str);
    let mut hints = named.chain(["gateway", "ingress", "ipBlock", r#""namespaceSelector":{}"#]);
    (!hints.any(|hint| peers.contains(hint))).then(|| {
        "spec.network.ingressFrom does not seem to admit the gateway that spec.expose routes through: add the namespace of its pods".into()
    })
}

pub fn of_image(good: &MCPServerSpec) -> Option<String> {
    (lacks_digest(&good.image) && good.image_pull_policy != Some(PullPolicy::Never)).then(|| {
        format!("The digest of {} is not known, so a moved tag would change what new pods and a rollback run: write the image with its digest or, if it is loaded onto the nodes, set imagePullPolicy: Never", good.image)
    })
}

pub fn tiny_memory_limit(spec: &MCPServerSpec) -> Option<String> {
    sizes(spec)
        .filter(|(field, _)| field.ends_with("limits.memory"))
        .find_map(|(field, it)| too_small(&field, it))
}

/// Each quantity of bytes, with its path.
fn sizes(spec: &MCPServerSpec) -> impl Iterator<Item = (String, &Quantity)> {
    let containers =
        [("initContainers", &spec.pod.init_containers), ("extraContainers", &spec.pod.extra_containers)];
    let others = containers.into_iter().flat_map(|(list, all)| {
        all.iter()
            .enumerate()
            .map(move |(index, it)| (format!("pod.{list}[{index}].resources"), &it.resources))
    });
    let own =
        [("resources".into(), &spec.resources), ("pod.adapterResources".into(), &spec.pod.adapter_resources)];
    let volumes = spec.volumes.iter().enumerate().filter_map(|(index, volume)| {
        Some((
            format!("volumes[{index}].emptyDir.sizeLimit"),
            volume.empty_dir.as_ref()?.size_limit.as_ref()?,
        ))
    });
    let resources =
        own.into_iter().chain(others).filter_map(|(path, it)| Some(sizes_in(&path, it.as_ref()?)));
    resources.flatten().chain(volumes)
}

fn sizes_in<'r>(path: &str, resources: &'r ResourceRequirements) -> Vec<(String, &'r Quantity)> {
    let lists = [("limits", &resources.limits), ("requests", &resources.requests)].into_iter();
    let all = lists.flat_map(|(list, all)| all.iter().flatten().map(move |(name, size)| (list, name, size)));
    all.filter(|(_, name, _)| ["memory", "ephemeral-storage"].contains(&name.as_str()))
        .map(|(list, name, size)| (format!("{path}.{list}.{name}"), size))
        .collect()
}

fn too_small(field: &str, Quantity(size): &Quantity) -> Option<String> {
    let bytes = quantity::amount(size).filter(|bytes| *bytes > 0.0 && *bytes < LEAST_SIZE)?;
    let number = size.trim_end_matches(char::is_alphabetic);
    Some(format!("spec.{field}: {size} means {bytes} bytes: for mebibytes, write {number}Mi"))
}

/// The names in the policy that match none of the server's `tools`.
pub fn of_tool_names<'t>(spec: &MCPServerSpec, tools: impl Iterator<Item = &'t String>) -> Vec<String> {
    let tools = &Vec::from_iter(tools.map(String::as_str));
    let granted = spec
        .access
        .iter()
        .flatten()
        .enumerate()
        .flat_map(|(index, rule)| rule.tools.iter().map(move |pattern| (Some(index), pattern)));
    let named = spec.disabled_tools.iter().map(|pattern| (None, pattern)).chain(granted);
    let is_idle = |pattern: &str| pattern != "*" && !tools.iter().any(|tool| matches_pattern(pattern, tool));
    let warning = |(rule, pattern): (Option<usize>, &String)| {
        let (field, effect) = match rule {
            Some(index) => (format!("access[{index}].tools"), "grants"),
            None => ("disabledTools".into(), "turns off"),
        };
        let fix = nearest(pattern, tools)
            .map_or("`kubectl mcp tools` lists them".into(), |it| format!("is it {it:?}?"));
        format!("{:?} in spec.{field} matches no tool, so it {effect} nothing: {fix}", shortened(pattern))
    };
    named.filter(|(_, pattern)| is_idle(pattern)).take(MOST_WARNINGS).map(warning).collect()
}

/// The `readOnly` rules that name none of the tools which are `marked` so.
pub fn of_read_only(spec: &MCPServerSpec, marked: &[String]) -> Vec<String> {
    let is_idle =
        |rule: &AccessRule| !rule.tools.iter().any(|it| marked.iter().any(|tool| matches_pattern(it, tool)));
    let idle = spec.access.iter().flatten().enumerate().filter(|(_, rule)| rule.read_only && is_idle(rule));
    let warning = |(index, _)| {
        format!(
            "spec.access[{index}] grants no tool, since the server marks none of them read-only: list them by name, without readOnly"
        )
    };
    idle.take(MOST_WARNINGS).map(warning).collect()
}

/// The access rules that no admitted caller can meet, in whole or in part.
pub fn of_rules(policy: &Policy) -> Vec<String> {
    let rules = policy.access.iter().flatten().enumerate();
    let warning = |(index, rule)| Some(format!("spec.access[{index}] {}", unmet(rule, policy)?));
    rules.filter_map(warning).take(MOST_WARNINGS).collect()
}

/// The rest of a sentence about the rule.
fn unmet(rule: &AccessRule, policy: &Policy) -> Option<String> {
    let auth = &policy.auth;
    let nobody = |cause: &str| Some(format!("matches no caller: {cause}"));
    let lengths = [&rule.subjects, &rule.groups].map(|list| list.as_ref().map(Vec::len));
    if lengths.contains(&Some(0)) || rule.service_accounts.as_ref().is_some_and(Vec::is_empty) {
        return nobody("one of its lists is empty, so fill that in or leave it out");
    }
    if let Some(patterns) = &rule.service_accounts {
        if rule.provider.is_some() || !rule.scopes.is_empty() {
            return nobody("a service account has no provider and no scopes, so give it a rule of its own");
        }
        // Two patterns may overlap in ways that are not worth working out.
        let may_overlap = |a: &str, b: &str| {
            matches_pattern(a, b) || matches_pattern(b, a) || (a.contains('*') && b.contains('*'))
        };
        let admitted = auth.accounts.as_ref().map_or(&[][..], |accounts| &accounts.allowed);
        let idle = patterns.iter().find(|it| !admitted.iter().any(|other| may_overlap(&it.0, other)))?;
        return Some(format!(
            "names {:?}, which is not admitted: add it to spec.auth.serviceAccounts",
            idle.0
        ));
    }
    let is_named = |provider: &String| rule.provider.as_ref().is_none_or(|name| name == provider);
    if auth.oidc.iter().any(|provider| is_named(&provider.name)) {
        return None;
    }
    if let Some(people) = policy.admits().filter(|_| is_named(&SIGN_IN.into())) {
        let may_be_held = |scope: &String| {
            people.scopes.contains_key(scope) || auth.scope_implies.values().flatten().any(|it| it == scope)
        };
        let idle = rule.scopes.iter().find(|scope| !may_be_held(&scope.0))?;
        if rule.provider.is_some() || auth.api_keys.is_empty() {
            return nobody(&format!(
                "nobody has the scope {:?}, so give it in spec.auth.signIn.scopes",
                idle.0
            ));
        }
    }
    let keys = Vec::from_iter(auth.api_keys.iter().filter(|key| is_named(&key.provider)));
    if let Some(provider) = rule.provider.as_ref().filter(|_| keys.is_empty()) {
        let all = auth.oidc.iter().map(|it| &it.name).chain(auth.api_keys.iter().map(|it| &it.provider));
        let known = std::collections::BTreeSet::from_iter(
            all.map(String::as_str).chain(policy.admits().map(|_| SIGN_IN)),
        );
        return nobody(&format!("the provider {:?} has none, so use one of {known:?}", shortened(provider)));
    }
    if rule.groups.is_some() {
        return nobody("an API key is in no group, so name its subjects instead");
    }
    if let Some(idle) = rule.subjects.iter().flatten().find(|name| keys.iter().all(|key| key.name != **name))
    {
        return Some(format!(
            "names {:?}, who has no key in that Secret: add one, or correct the name",
            shortened(idle)
        ));
    }
    let may_be_held = |scope: &String| {
        keys.iter().any(|key| key.scopes.contains(scope))
            || auth.scope_implies.values().flatten().any(|it| it == scope)
    };
    let idle = rule.scopes.iter().find(|scope| !may_be_held(&scope.0))?;
    nobody(&format!("nobody has the scope {:?}, so give it in spec.auth.apiKeys", idle.0))
}

/// What to fix on a pod that works. A sibling that does not answer the operator either may just have gone.
pub fn of_pod(spec: &MCPServerSpec, report: &Report, do_all_answer: bool) -> impl Iterator<Item = String> {
    let stray = (report.stray_lines > 0).then(|| {
        "The server writes lines that are not MCP to stdout, and they are dropped: make it log to stderr"
            .to_owned()
    });
    let port = spec.http().port;
    let open = report.listeners.iter().any(|listener| i32::from(listener.port) == port && !listener.loopback);
    let exposed = (spec.has_container() && !spec.is_stdio() && open).then(|| {
        format!("The server listens on the pod's address at port {port}, where only the NetworkPolicy stands in front of it: make it listen on 127.0.0.1")
    });
    let fix = "so legacy sessions and callers' processes are lost between replicas: under a default-deny policy, set spec.network.egressTo";
    let cut_off = [
        (report.unreachable_siblings > 0 && do_all_answer, "reach a sibling on port 7782"),
        (report.lacks_dns, "look up its siblings in DNS"),
    ];
    let cut_off =
        cut_off.into_iter().filter(|it| it.0).map(move |(_, what)| format!("A replica cannot {what}, {fix}"));
    let unconfined = report.lacks_landlock.then(|| "One person's process can read another's personalCredential.env, since a node has no Landlock: use nodes with Linux 5.19 or later that have it on".to_owned());
    let evicted = (report.evictions > 0).then(|| {
        let fix =
            if spec.is_stdio() { "raise spec.stdio.maxProcesses, or add replicas" } else { "add replicas" };
        format!("A caller's idle process or session was closed to make room, and its state was lost: {fix}")
    });
    stray.into_iter().chain(evicted).chain(unconfined).chain(exposed).chain(cut_off)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::{ApiKey, Credentials};
    use crate::testing::server;

    /// The one warning has these words, or there is none.
    fn check(rows: &[(&str, &str)], warnings: impl Fn(&str) -> Vec<String>) {
        for (spec, words) in rows {
            let seen = warnings(spec);
            assert!(
                seen.len() == usize::from(!words.is_empty()) && seen.concat().contains(words),
                "{spec}: {seen:?}"
            );
        }
    }

    #[test]
    fn a_risky_pair_of_settings_and_a_wrong_unit_are_named() {
        let rows = [
            ("rollout: {strategy: Recreate}", ""),
            ("{rollout: {strategy: Recreate}, replicas: 2}", "2 may run at once"),
            ("{rollout: {strategy: Recreate}, autoscaling: {maxReplicas: 3}}", "3 may run at once"),
            ("expose: {host: a.test}", ""),
            ("{expose: {host: a.test}, auth: {anonymous: true}}", "Anyone who can reach a.test"),
            ("{expose: {host: a.test}, network: {ingressFrom: [{podSelector: {}}]}}", "admit the gateway"),
            (
                "{expose: {host: a.test, parentRefs: [{name: public, namespace: infra}]},
                  network: {ingressFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: infra}}}]}}",
                "",
            ),
            ("resources: {limits: {memory: 512Mi, cpu: 500m}, requests: {memory: 1181116006400m}}", ""),
            (
                "resources: {limits: {memory: 512m}}",
                "limits.memory: 512m means 0.512 bytes: for mebibytes, write 512Mi",
            ),
            ("pod: {extraContainers: [{name: a, resources: {requests: {memory: '64'}}}]}", "write 64Mi"),
            ("volumes: [{name: a, emptyDir: {sizeLimit: 100m}}]", "spec.volumes[0].emptyDir.sizeLimit"),
        ];
        check(&rows, |spec| of_spec(&server(spec).spec).collect());
    }

    #[test]
    fn a_name_that_matches_no_tool_is_named_with_the_nearest() {
        let rows = [
            ("{disabledTools: [ticket_delete, '*_get'], access: [{everyone: true, tools: ['*']}]}", ""),
            ("disabledTools: [ticket_delte]", r#"turns off nothing: is it "ticket_delete"?"#),
            ("access: [{everyone: true, tools: ['user_*']}]", "spec.access[0].tools matches no tool"),
        ];
        check(&rows, |spec| {
            of_tool_names(&server(spec).spec, ["ticket_get", "ticket_delete"].map(String::from).iter())
        });
    }

    #[test]
    fn a_rule_that_nobody_can_meet_is_named() {
        let rows = [
            ("{everyone: true}", ""),
            ("{provider: people, groups: [any], scopes: [any]}", ""),
            ("{provider: peple}", r#""peple" has none, so use one of {"keys", "people"}"#),
            ("{provider: keys, subjects: [ada], scopes: [read]}", ""),
            ("{provider: keys, subjects: [ada, bob]}", r#""bob", who has no key"#),
            ("{provider: people, groups: []}", "one of its lists is empty"),
            ("{provider: keys, groups: [staff]}", "an API key is in no group"),
            ("{provider: keys, scopes: [write]}", r#"nobody has the scope "write""#),
            ("{serviceAccounts: [batch/job, '*/job']}", ""),
            ("{serviceAccounts: [bath/job]}", r#""bath/job", which is not admitted"#),
            ("{serviceAccounts: [batch/job], scopes: [read]}", "a rule of its own"),
        ];
        check(&rows, |rule| {
            let auth = "{serviceAccounts: ['batch/*'], oidc: [{name: people, issuer: i, audiences: [a]}]}";
            let key = ApiKey {
                provider: "keys".into(),
                name: "ada".into(),
                digest: "".into(),
                scopes: vec!["read".into()],
            };
            let credentials = Credentials { cluster: Some(Default::default()), api_keys: vec![key] };
            of_rules(&Policy::of(&server(&format!("{{auth: {auth}, access: [{rule}]}}")), credentials))
        });
    }
}
