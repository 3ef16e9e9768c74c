use super::*;
use crate::testing::server;

fn installation() -> Installation {
    Installation {
        adapter_image: "registry.example.com/mcp-operator:1".into(),
        adapter_pull_policy: "IfNotPresent".into(),
    }
}

fn rendered(spec: &str) -> String {
    let children = preview(&server(spec), &installation()).into_iter();
    children.map(|child| serde_yaml::to_string(&child.object).unwrap()).collect::<Vec<_>>().join("---\n")
}

#[test]
fn the_least_stdio_server() {
    insta::assert_snapshot!(rendered("{image: inventory:1, command: [inventory]}"));
}

#[test]
fn an_http_server_with_every_field() {
    insta::assert_snapshot!(rendered(include_str!("every-field.yaml")));
}

#[test]
fn only_the_workload_makes_a_revision_or_a_template() {
    let of = |rest| {
        let server = server(&format!("{{image: i, command: [c], {rest}}}"));
        (server.spec.workload(), template(&server, &installation(), ""))
    };
    let others = "replicas: 5, allowedOrigins: ['https://a.test'], auth: {anonymous: true}, limits: {timeout: 1s},
        legacyClients: {allow: false}, autoscaling: {maxReplicas: 9}, rollout: {soak: 1s, strategy: Recreate}";
    assert_eq!(of(""), of(others));
    assert!(of("").0 != of("args: [x]").0 && of("").1 != of("args: [x]").1);
}

#[test]
fn a_trial_pod_is_fenced_in_but_reached_by_no_client_and_known_to_no_sibling() {
    let server = server("{image: i, command: [c], replicas: 2}");
    let template = template(&server, &installation(), "");
    let children = all(&server, &template, Some(2), Some(trial(&server, &template, "1")));
    let (trial, others) = children.split_last().unwrap();
    let pod = &trial.object["spec"]["template"];
    for child in others.iter().filter(|child| child.kind != Kind::ServiceAccount) {
        let paths = ["/spec/podSelector/matchLabels", "/spec/selector/matchLabels", "/spec/selector"];
        let selector = paths.iter().find_map(|path| child.object.pointer(path)?.as_object()).unwrap();
        let selects = selector.iter().all(|(key, value)| pod["metadata"]["labels"][key] == *value);
        assert_eq!(selects, child.kind == Kind::NetworkPolicy, "{:?}", child.kind);
    }
    assert!(template.to_string().contains("--peers") && !pod.to_string().contains("--peers"));
}
