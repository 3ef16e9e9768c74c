//! What `doctor` reads from the cluster. It changes nothing, and an error of one read spoils no other.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::api::{ApiResource, DynamicObject, ListParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use crate::api::{MCPServer, Reading, ResourceKind};
use crate::cli::cluster::{Cluster, plain};

const MANAGE: &str = "get list watch create patch delete";
/// What the operator needs wherever it watches: the group, the resources and the verbs.
const RIGHTS: [(&str, &str, &str); 11] = [
    ("mcp-operator.dev", "mcpservers mcpgateways", "list watch"),
    ("mcp-operator.dev", "mcpservers/status mcpgateways/status", "patch"),
    ("", "configmaps secrets serviceaccounts services", MANAGE),
    ("apps", "controllerrevisions deployments", MANAGE),
    ("autoscaling", "horizontalpodautoscalers", MANAGE),
    ("policy", "poddisruptionbudgets", MANAGE),
    ("networking.k8s.io", "ingresses networkpolicies", MANAGE),
    ("gateway.networking.k8s.io", "httproutes", MANAGE),
    ("", "pods", "list watch patch"),
    ("", "pods/log", "get"),
    ("events.k8s.io", "events", "create"),
];
const KEYS_PATHS: [&str; 2] = ["/.well-known/openid-configuration", "/openid/v1/jwks"];

/// An error says why the user could not read it.
pub type Read<T> = Result<T, String>;

pub struct Survey {
    /// Such as `v1.34.3-eks-1`.
    pub kubernetes: String,
    /// For each [`ResourceKind`].
    pub crds: [Read<Option<Value>>; 2],
    pub operators: Read<Vec<Operator>>,
    pub token_keys: Read<Value>,
    pub servers: Read<Vec<MCPServer>>,
    /// The kinds of the Prometheus Operator's API.
    pub monitoring_kinds: Vec<String>,
}

pub struct Operator {
    pub deployment: Deployment,
    /// The rights that its account lacks.
    pub denied: Read<Vec<String>>,
}

impl Operator {
    /// None of them stands for all.
    pub fn namespaces(deployment: &Deployment) -> Vec<&str> {
        let containers =
            deployment.spec.iter().flat_map(|it| &it.template.spec).flat_map(|it| &it.containers);
        let listed = containers
            .flat_map(|it| it.args.iter().flatten())
            .filter_map(|it| it.strip_prefix("--namespaces="));
        listed.flat_map(|names| names.split(',')).collect()
    }
}

/// With a `home`, only the operator in that namespace is looked at.
pub async fn take(Cluster(client): &Cluster, home: Option<&str>) -> Result<Survey> {
    let version = client.apiserver_version().await.map_err(plain).context("cannot reach the cluster")?;
    let operators = operators(client, home).await;
    let watched = operators.iter().flatten().map(|it| Operator::namespaces(&it.deployment));
    let watched =
        watched.reduce(|a, b| if a.is_empty() || b.is_empty() { Vec::new() } else { [a, b].concat() });
    let monitoring = client.list_api_group_resources("monitoring.coreos.com/v1").await;
    Ok(Survey {
        kubernetes: version.git_version,
        crds: [crd(client, ResourceKind::Server).await, crd(client, ResourceKind::Gateway).await],
        token_keys: get(client, KEYS_PATHS[1]).await.map_err(cause),
        servers: servers(client, &watched.unwrap_or_default()).await,
        operators,
        monitoring_kinds: monitoring.into_iter().flat_map(|it| it.resources).map(|it| it.kind).collect(),
    })
}

async fn crd(client: &Client, kind: ResourceKind) -> Read<Option<Value>> {
    let ApiResource { plural, group, .. } = kind.resource();
    match get(client, &format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.{group}"))
        .await
    {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
        read => read.map(Some).map_err(cause),
    }
}

fn cause(error: kube::Error) -> String {
    plain(error).to_string()
}

async fn get(client: &Client, path: &str) -> kube::Result<Value> {
    client.request(http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?).await
}

async fn operators(client: &Client, home: Option<&str>) -> Read<Vec<Operator>> {
    let api =
        home.map_or_else(|| Api::<Deployment>::all(client.clone()), |it| Api::namespaced(client.clone(), it));
    let mut found = Vec::new();
    for deployment in
        api.list(&ListParams::default().labels("app.kubernetes.io/name=mcp-operator")).await.map_err(cause)?
    {
        found.push(Operator { denied: denied(client, &deployment).await, deployment });
    }
    Ok(found)
}

async fn denied(client: &Client, operator: &Deployment) -> Read<Vec<String>> {
    let (home, pod) = (
        operator.namespace().unwrap_or_default(),
        operator.spec.as_ref().and_then(|it| it.template.spec.as_ref()),
    );
    let account = pod.and_then(|it| it.service_account_name.as_deref()).unwrap_or("default");
    let groups = [
        "system:authenticated".into(),
        "system:serviceaccounts".into(),
        format!("system:serviceaccounts:{home}"),
    ];
    let review = async |(right, mut spec): (String, Value)| {
        (spec["user"], spec["groups"]) =
            (format!("system:serviceaccount:{home}:{account}").into(), json!(groups));
        let asked = serde_json::from_value(json!({"spec": spec})).map_err(|error| error.to_string())?;
        let answer =
            Api::<SubjectAccessReview>::all(client.clone()).create(&PostParams::default(), &asked).await;
        Ok::<_, String>(answer.map_err(cause)?.status.is_none_or(|it| !it.allowed).then_some(right))
    };
    let on = |namespace: &str, group: &str, resource: &str, verb: &str, name: &str| {
        let (kind, part) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes = json!({"namespace": namespace, "group": group, "resource": kind, "subresource": part, "verb": verb, "name": name});
        let place = if namespace.is_empty() { String::new() } else { format!(" in {namespace}") };
        (format!("{verb} {resource}{place}"), json!({"resourceAttributes": attributes}))
    };
    let lease =
        ["get", "update"].map(|verb| on(&home, "coordination.k8s.io", "leases", verb, &operator.name_any()));
    let keys = KEYS_PATHS
        .map(|path| (format!("get {path}"), json!({"nonResourceAttributes": {"path": path, "verb": "get"}})));
    let mut batches = vec![Vec::from_iter(lease.into_iter().chain(keys))];
    for namespace in Some(Operator::namespaces(operator)).filter(|it| !it.is_empty()).unwrap_or(vec![""]) {
        for (group, resources, verbs) in RIGHTS {
            let pairs =
                resources.split(' ').flat_map(|resource| verbs.split(' ').map(move |verb| (resource, verb)));
            batches.push(pairs.map(|(resource, verb)| on(namespace, group, resource, verb, "")).collect());
        }
    }
    let mut denied = Vec::new();
    for batch in batches {
        denied.extend(try_join_all(batch.into_iter().map(&review)).await?.into_iter().flatten());
    }
    Ok(denied)
}

async fn servers(client: &Client, namespaces: &[&str]) -> Read<Vec<MCPServer>> {
    let kind = ResourceKind::Server.resource();
    let everywhere = namespaces.is_empty().then(|| Api::<DynamicObject>::all_with(client.clone(), &kind));
    let mut servers = Vec::new();
    for api in everywhere
        .into_iter()
        .chain(namespaces.iter().map(|it| Api::namespaced_with(client.clone(), it, &kind)))
    {
        let listed = api.list(&ListParams::default()).await.map_err(cause)?;
        servers.extend(listed.iter().filter_map(|it| Some(Reading::of(it).ok()?.server)));
    }
    Ok(servers)
}
