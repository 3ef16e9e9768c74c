//! What a survey of the cluster says about the installation.

use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;

use super::survey::{Operator, Read, Survey};
use crate::api::conditions::{READY, UNREPORTED};
use crate::api::{MCPServer, ResourceKind, crd};

const OLDEST_MINOR: u32 = 32;
const VERSION: &str = env!("CARGO_PKG_VERSION");
const NAMES_SHOWN: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Grade {
    Passed,
    /// The user may not read what it takes, or there is nothing to go by.
    Unknown,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    #[serde(rename = "result")]
    pub grade: Grade,
    pub detail: String,
}

type Outcome = (Grade, String);

pub fn of(survey: &Survey) -> Vec<Finding> {
    let mut all = vec![
        ("Kubernetes", kubernetes(&survey.kubernetes)),
        ("CRD", if_read(&survey.crds[0], |it| definition(ResourceKind::Server, it.as_ref()))),
        ("Gateway CRD", if_read(&survey.crds[1], |it| definition(ResourceKind::Gateway, it.as_ref()))),
    ];
    match survey.operators.as_deref() {
        Ok([]) => all.push((
            "Operator",
            (Grade::Failed, "There is none: install the chart, or give its namespace with -n".into()),
        )),
        Err(cause) => {
            all.push(("Operator", (Grade::Unknown, format!("Give its namespace with -n: {cause}"))))
        }
        Ok(operators) => {
            let each = |it: &Operator| {
                [("Operator", operator(it, operators)), ("Rights", if_read(&it.denied, |it| rights(it)))]
            };
            all.extend(operators.iter().flat_map(each));
        }
    }
    all.extend([
        ("Token keys", if_read(&survey.token_keys, token_keys)),
        ("Adapters", if_read(&survey.servers, |it| adapters(it))),
        ("Prometheus", prometheus(&survey.monitoring_kinds)),
    ]);
    all.into_iter().map(|(check, (grade, detail))| Finding { check, grade, detail }).collect()
}

fn if_read<T>(read: &Read<T>, judge: impl Fn(&T) -> Outcome) -> Outcome {
    read.as_ref().map_or_else(|cause| (Grade::Unknown, cause.clone()), judge)
}

fn some_of(names: &[String]) -> String {
    let more = names.len().saturating_sub(NAMES_SHOWN);
    names[..names.len() - more].join(", ")
        + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

fn kubernetes(version: &str) -> Outcome {
    match version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok()) {
        Some(..OLDEST_MINOR) => {
            (Grade::Failed, format!("{version} is too old: upgrade to 1.{OLDEST_MINOR} or later"))
        }
        _ => (Grade::Passed, version.into()),
    }
}

/// Servers run without the CRD of gateways.
fn definition(kind: ResourceKind, installed: Option<&Value>) -> Outcome {
    let fix = format!("set the chart's crds.install, or apply crds/{}.yaml", kind.resource().plural);
    let grade = if kind == ResourceKind::Server { Grade::Failed } else { Grade::Warning };
    let Some(installed) = installed else { return (grade, format!("It is missing: {fix}")) };
    match &crd::fields_missing_from(kind, installed)[..] {
        [] => (Grade::Passed, "It has every field that this plugin knows".into()),
        missing => {
            (Grade::Warning, format!("It is older than this plugin, and lacks {}: {fix}", some_of(missing)))
        }
    }
}

fn operator(Operator { deployment, .. }: &Operator, all: &[Operator]) -> Outcome {
    let name = format!("{}/{}", deployment.namespace().unwrap_or_default(), deployment.name_any());
    let ready = deployment.status.as_ref().and_then(|it| it.ready_replicas).unwrap_or(0);
    let version =
        deployment.labels().get("app.kubernetes.io/version").map_or("of no known version", String::as_str);
    let own = Operator::namespaces(deployment);
    let overlaps = |other: &&Operator| {
        let theirs = Operator::namespaces(&other.deployment);
        own.is_empty() || theirs.is_empty() || theirs.iter().any(|it| own.contains(it))
    };
    if ready == 0 {
        (
            Grade::Failed,
            format!("{name} has no ready pod: see `kubectl describe` and `kubectl logs` of its pods"),
        )
    } else if all.iter().filter(overlaps).count() > 1 {
        (
            Grade::Failed,
            format!(
                "{name} watches a namespace that another operator does too: set the chart's watchNamespaces"
            ),
        )
    } else if version != VERSION {
        (Grade::Warning, format!("{name} is {version} and this plugin {VERSION}: upgrade the older one"))
    } else {
        (Grade::Passed, format!("{name} {version}, with {ready} ready"))
    }
}

fn rights(denied: &[String]) -> Outcome {
    if denied.is_empty() {
        return (Grade::Passed, "Its account has all that it needs".into());
    }
    let is_for_keys = denied.iter().all(|it| it.starts_with("get /"));
    let fix = if is_for_keys {
        "bind it to the ClusterRole system:service-account-issuer-discovery"
    } else {
        "run `helm upgrade` to restore its roles"
    };
    (Grade::Failed, format!("Its account may not {}: {fix}", some_of(denied)))
}

fn token_keys(keys: &Value) -> Outcome {
    match keys["keys"].as_array().map_or(0, Vec::len) {
        0 => (
            Grade::Failed,
            "The API server publishes none, so no service account can call: use apiKeys or oidc".into(),
        ),
        count => (Grade::Passed, format!("The API server publishes {count}")),
    }
}

fn adapters(servers: &[MCPServer]) -> Outcome {
    let names = |is_so: fn(&MCPServer) -> bool| {
        Vec::from_iter(
            servers
                .iter()
                .filter(|it| is_so(it))
                .map(|it| format!("{}/{}", it.namespace().unwrap_or_default(), it.name_any())),
        )
    };
    let silent = names(|it| {
        it.status.iter().filter_map(|it| it.condition(READY)).any(|it| it.message.contains(UNREPORTED))
    });
    let unseen = names(|it| it.status.as_ref().is_none_or(|it| it.conditions.is_empty()));
    let reporting =
        names(|it| it.status.as_ref().is_some_and(|it| it.server.is_some() && it.ready_replicas > 0));
    if !silent.is_empty() {
        (
            Grade::Failed,
            format!(
                "The operator gets no report from {}: let it reach their pods on port 7782",
                some_of(&silent)
            ),
        )
    } else if !unseen.is_empty() {
        (
            Grade::Warning,
            format!(
                "No operator has looked at {}: see its log, and the chart's watchNamespaces",
                some_of(&unseen)
            ),
        )
    } else if reporting.is_empty() {
        (Grade::Unknown, "No server runs yet: apply one, and ask again".into())
    } else {
        (Grade::Passed, format!("The operator reaches those of all {} running servers", reporting.len()))
    }
}

fn prometheus(kinds: &[String]) -> Outcome {
    if ["PodMonitor", "PrometheusRule"].iter().all(|kind| kinds.iter().any(|it| it == kind)) {
        (Grade::Passed, "Its kinds are there, so the chart's monitoring.enabled works".into())
    } else {
        (Grade::Warning, "There is no PodMonitor or PrometheusRule: install the Prometheus Operator, or load monitoring/rules.yaml".into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_old_cluster_an_old_crd_and_missing_keys_are_found() {
        assert_eq!(
            ["v1.31.9-gke.1", "v1.32.0", "v1.100.1"].map(|it| kubernetes(it).0),
            [Grade::Failed, Grade::Passed, Grade::Passed]
        );
        assert_eq!(
            [json!({"keys": []}), json!({"keys": [{}]})].map(|it| token_keys(&it).0),
            [Grade::Failed, Grade::Passed]
        );

        let mut installed = crd::definition(ResourceKind::Server);
        let definition = |it: Option<&Value>| definition(ResourceKind::Server, it);
        assert_eq!([definition(Some(&installed)).0, definition(None).0], [Grade::Passed, Grade::Failed]);
        installed["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["pod"]["properties"]["drainDelay"].take();
        assert!(definition(Some(&installed)).1.contains("lacks spec.pod.drainDelay:"));
    }

    #[test]
    fn two_operators_may_share_a_cluster_but_no_namespace() {
        let watching = |flag: &str| {
            let pod = json!({"containers": [{"name": "operator", "args": [flag]}]});
            let metadata = json!({"labels": {"app.kubernetes.io/version": VERSION}});
            let deployment = json!({"metadata": metadata, "spec": {"template": {"spec": pod}}, "status": {"readyReplicas": 1}});
            Operator { deployment: serde_json::from_value(deployment).unwrap(), denied: Ok(Vec::new()) }
        };
        for (other, grade) in
            [("--namespaces=c", Grade::Passed), ("--namespaces=c,b", Grade::Failed), ("", Grade::Failed)]
        {
            let all = ["--namespaces=a,b", other].map(watching);
            assert_eq!(operator(&all[0], &all).0, grade, "{other}");
        }
    }
}
