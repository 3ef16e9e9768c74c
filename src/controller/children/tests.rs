use super::*;
use crate::testing::server;

fn installation() -> Installation {
    Installation {
        adapter_image: "registry.example.com/mcp-operator:1".into(),
        adapter_pull_policy: "IfNotPresent".into(),
    }
}

fn rendered(spec: &str) -> String {
    let server = server(spec);
    let children = std::iter::once(policy(&server)).chain(workload(&server, &installation()));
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
fn policy_and_scale_restart_nothing() {
    let digest =
        |rest| template_digest(&server(&format!("{{image: i, command: [c], {rest}}}")), &installation());
    assert_eq!(
        digest(""),
        digest(
            "replicas: 5, allowedOrigins: ['https://a.test'], auth: {anonymous: true}, limits: {timeout: 1s}"
        )
    );
    assert_ne!(digest(""), digest("args: [x]"));
}
