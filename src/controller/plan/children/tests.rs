use super::*;
use crate::testing::server;

fn installation_with(flags: &str) -> Installation {
    Installation::with_flags(&format!("--adapter-image=registry.example.com/mcp-operator:1 {flags}"))
}

fn installation() -> Installation {
    installation_with("")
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
fn a_package_is_installed_with_the_indexs_credentials_and_run_with_the_servers() {
    let spec = "{package: {pypi: a==1}, secrets: [{name: own, mountPath: /own, env: {A: b}}], envFrom: [{secretRef: {name: own}}],
        pod: {mountServiceAccountToken: true}}";
    let installation =
        installation_with("--pypi-secret=index --pypi-index=https://index.test --pypi-image=runtime");
    let deployment = preview(&server(spec), &installation)
        .into_iter()
        .find(|child| child.kind == Kind::Deployment)
        .unwrap();
    let pod = &deployment.object["spec"]["template"]["spec"];
    insta::assert_snapshot!(serde_yaml::to_string(&pod["initContainers"][1]).unwrap());
    assert_eq!(pod["containers"][0]["image"], "runtime");
    assert!(!pod["containers"].to_string().contains("index"));
}

#[test]
fn only_the_workload_makes_a_revision_or_a_template() {
    let of = |rest| {
        let server = server(&format!("{{image: i, command: [c], {rest}}}"));
        (server.spec.workload(), template(&server, &installation(), 1, ""))
    };
    let others = "replicas: 5, allowedOrigins: ['https://a.test'], auth: {anonymous: true}, limits: {timeout: 1s},
        legacyClients: {allow: false}, autoscaling: {maxReplicas: 9}, rollout: {soak: 1s, strategy: Recreate}";
    assert_eq!(of(""), of(others));
    assert!(of("").0 != of("args: [x]").0 && of("").1 != of("args: [x]").1);
}

#[test]
fn a_trial_pod_is_fenced_in_but_reached_by_no_client_and_known_to_no_sibling() {
    let server = server("{image: i, command: [c], replicas: 2}");
    let template = template(&server, &installation(), 1, "");
    let children = all(
        &server,
        &installation(),
        &template,
        Schemes::of(&template, [].into_iter()),
        Some(2),
        Some(trial(&server, &template, "1", 1)),
    );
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

#[test]
fn an_empty_list_in_network_admits_none_and_an_absent_one_admits_all() {
    let rules = |network: &str| {
        let policy = network::policy(&server(&format!("network: {{{network}}}")), &installation().network)
            .object["spec"]
            .take();
        let mcp = policy["ingress"]
            .as_array()
            .unwrap()
            .iter()
            .find(|rule| rule["ports"][0]["port"] == 7780)
            .cloned();
        (
            mcp.map(|rule| rule["from"].is_array()),
            policy["egress"].as_array().map(Vec::len),
            policy["policyTypes"].as_array().unwrap().len(),
        )
    };
    assert_eq!(rules(""), (Some(false), None, 1));
    assert_eq!(rules("ingressFrom: [], egressTo: []"), (None, Some(2), 2));
    assert_eq!(rules("ingressFrom: [{podSelector: {}}], egressTo: [{}]"), (Some(true), Some(3), 2));
}

#[test]
fn a_platform_that_assigns_users_is_given_none_and_pull_secrets_add_up() {
    let server = server("{image: i, command: [c], pod: {imagePullSecrets: [{name: own}, {name: both}]}}");
    let installation =
        installation_with("--platform-assigns-uids --adapter-pull-secret=both --adapter-pull-secret=ours");
    let deployment =
        preview(&server, &installation).into_iter().find(|child| child.kind == Kind::Deployment).unwrap();
    let pod = &deployment.object["spec"]["template"]["spec"];
    assert!(
        ["\"runAsUser\"", "\"runAsGroup\"", "\"fsGroup\""]
            .iter()
            .all(|field| !pod.to_string().contains(field)),
        "{pod}"
    );
    assert_eq!(pod["securityContext"]["runAsNonRoot"], true);
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "both"}, {"name": "ours"}, {"name": "own"}]));
}

fn child(spec: &str, flags: &str, kind: Kind) -> Option<Value> {
    preview(&server(spec), &installation_with(flags))
        .into_iter()
        .find(|it| it.kind == kind)
        .map(|it| it.object)
}

#[test]
fn the_installation_adds_to_the_network_policy_or_turns_it_off() {
    let flags =
        r#"--mesh-ports=4143 --ingress-from=[{"podSelector":{}}] --extra-egress=[{"ports":[{"port":4318}]}]"#;
    let policy = |spec| child(spec, flags, Kind::NetworkPolicy).unwrap()["spec"].take();
    let ports =
        |rule: &Value| json!(Vec::from_iter(rule["ports"].as_array().unwrap().iter().map(|it| &it["port"])));
    let rules = |list: &Value| {
        json!(Vec::from_iter(list.as_array().unwrap().iter().map(|it| (ports(it), it["from"].is_array()))))
    };
    let closed = policy("network: {egressTo: []}");
    assert_eq!(
        rules(&closed["ingress"]),
        json!([[[7780, 4143], true], [[7781, 7782], false], [[4143], true]])
    );
    assert_eq!(
        rules(&closed["egress"]),
        json!([[[53, 53, 5353, 5353], false], [[7782, 4143], false], [[4318], false]])
    );
    let own = policy("network: {ingressFrom: []}");
    assert_eq!((ports(&own["ingress"][0]), &own["egress"]), (json!([7781, 7782]), &Value::Null));
    assert_eq!(child("{}", "--no-network-policy", Kind::NetworkPolicy), None);
    assert!(child("network: {egressTo: []}", "--no-network-policy", Kind::NetworkPolicy).is_some());
}

#[test]
fn a_route_leaves_its_timeout_out_when_asked() {
    let timeouts = |fields| {
        let spec = format!("expose: {{host: h, parentRefs: [{{name: g}}], {fields}}}");
        child(&spec, "", Kind::HTTPRoute).unwrap()["spec"]["rules"][0]["timeouts"].take()
    };
    assert_eq!([timeouts(""), timeouts("timeouts: false")], [json!({"request": "0s"}), Value::Null]);
}

#[test]
fn every_container_can_meet_a_quota_and_the_installer_keeps_enough_memory() {
    let flags = r#"--server-resources={"limits":{"cpu":"2"}} --adapter-resources={"limits":{"cpu":"1"}}"#;
    for (resources, raised, expected) in [
        ("null", "", "1/512Mi 2/1Gi 2/ 1/512Mi"),
        ("{limits: {memory: 2Gi}}", "--install-memory=4Gi", "1/512Mi /4Gi /2Gi 1/512Mi"),
        ("{limits: {cpu: 5m, memory: 128Mi}}", "", "1/512Mi 5m/1Gi 5m/128Mi 1/512Mi"),
        ("{limits: {cpu: '3', memory: 512Mi}}", "", "1/512Mi 3/512Mi 3/512Mi 1/512Mi"),
        ("{requests: {memory: 2Gi}}", "", "1/512Mi /2Gi / 1/512Mi"),
    ] {
        let spec = format!("{{package: {{npm: a@1.0.0}}, resources: {resources}}}");
        let deployment = child(&spec, &format!("{flags} {raised}"), Kind::Deployment).unwrap();
        let pod = &deployment["spec"]["template"]["spec"];
        let containers =
            ["initContainers", "containers"].iter().flat_map(|list| pod[list].as_array().unwrap());
        let limits = containers.map(|it| {
            ["cpu", "memory"].map(|name| it["resources"]["limits"][name].as_str().unwrap_or("")).join("/")
        });
        assert_eq!(Vec::from_iter(limits).join(" "), expected);
    }
}

#[test]
fn a_users_list_in_an_annotation_is_added_to_and_any_other_value_replaces_ours() {
    let own =
        "{traffic.sidecar.istio.io/excludeOutboundPorts: '5432', sidecar.istio.io/nativeSidecar: 'false'}";
    let deployment = child(&format!("pod: {{annotations: {own}}}"), "", Kind::Deployment).unwrap();
    let all = &deployment["spec"]["template"]["metadata"]["annotations"];
    assert_eq!(
        [&all["traffic.sidecar.istio.io/excludeOutboundPorts"], &all["sidecar.istio.io/nativeSidecar"]],
        ["5432,7782", "false"]
    );
}
