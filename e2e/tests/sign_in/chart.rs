//! The chart's `signIn`.

use serde_json::{Value, json};

use super::authority::with;
use crate::chart::template;
use crate::cluster::Namespace;

async fn objects(sign_in: Value, more: Value) -> Result<Vec<Value>, String> {
    let needed = json!({"url": "https://Sign-In.example.com", "provider": {"issuer": "https://login.example.com", "clientId": "mcp"}});
    template(with(json!({"image": {"repository": "r"}, "signIn": with(needed, Some(&sign_in))}), Some(&more)))
        .await
}

#[tokio::test]
async fn while_it_is_off_there_is_no_pod_right_or_port_for_it() {
    let everything = json!({"image": {"repository": "r"}, "monitoring": {"enabled": true}, "networkPolicy": {"operator": true}});
    for object in template(everything).await.unwrap() {
        let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].to_string());
        let only_speaks_of_it = matches!(kind, "CustomResourceDefinition" | "PrometheusRule");
        let text = if only_speaks_of_it { name } else { object.to_string() };
        assert!(!text.contains("sign-in") && !text.contains("mcppeople") && kind != "Service", "{text}");
    }
}

#[tokio::test]
async fn its_objects_are_valid_and_its_rights_end_at_its_own_secret() {
    let namespace = Namespace::new("people-chart").await;
    let ingress = json!({"ingress": {"className": "a", "tlsSecretName": "b"}, "annotations": {"c": "d"}});
    let values = json!({"expose": ingress, "tls": {"secretName": "own"}, "replicas": 3, "provider": {"secretName": "login", "parameters": {"a": "$(HOME)"}}});
    let mut all = objects(values, json!({"networkPolicy": {"operator": true}, "crds": {"install": false}}))
        .await
        .unwrap();
    let own = |kind: &str| {
        all.iter()
            .find(|it| it["kind"] == kind && it["metadata"]["name"] == "a-mcp-operator-sign-in")
            .unwrap()
            .clone()
    };
    let (rule, deployment) = (own("Ingress")["spec"]["rules"][0].take(), own("Deployment"));
    assert!(
        rule["host"] == "sign-in.example.com"
            && rule["http"]["paths"][0]["backend"]["service"]["port"]["number"] == 443
    );
    assert!(
        own("Ingress")["metadata"]["annotations"]["c"] == "d"
            && own("NetworkPolicy").to_string().contains("7782")
    );
    assert!(
        deployment["spec"]["replicas"] == 3
            && ["--tls=/tls", "/secrets/login", "$$(HOME)"]
                .iter()
                .all(|it| deployment.to_string().contains(it))
    );
    for rule in own("Role")["rules"].as_array().unwrap() {
        assert!(rule["resources"] == json!(["mcppeople"]) || rule["resourceNames"].is_array(), "{rule}");
    }
    all.retain(|it| it["metadata"]["name"].to_string().contains("sign-in"));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": all})
        .to_string()
        .replace(r#""namespace":"default""#, &format!(r#""namespace":"{}""#, namespace.0));
    namespace.try_kubectl("apply --dry-run=server --warnings-as-errors -f -", &list).await.unwrap();

    let all = objects(
        json!({"expose": {"parentRefs": [{"name": "public"}]}}),
        json!({"monitoring": {"enabled": true}}),
    )
    .await
    .unwrap();
    let route = all.iter().find(|it| it["kind"] == "HTTPRoute").unwrap();
    assert_eq!(
        route["spec"]["rules"],
        json!([{"backendRefs": [{"name": "a-mcp-operator-sign-in", "port": 80}]}])
    );
    assert_eq!(
        ["PodMonitor", "CustomResourceDefinition"]
            .map(|kind| all.iter().filter(|it| it["kind"] == kind).count()),
        [3, 3]
    );
}

#[tokio::test]
async fn a_mistake_is_refused_before_anything_is_installed() {
    let service = |it: Value| json!({"services": {"a": with(json!({"servers": ["a/*"]}), Some(&it))}});
    for (values, help) in [
        (json!({"url": "https://example.com/sign-in"}), "url"),
        (json!({"provider": {"clientId": ""}}), "Set signIn.provider.clientId"),
        (json!({"expose": {"ingress": {"className": "a"}}}), "must not travel in the clear"),
        (json!({"expose": {"annotations": {"a": "b"}}}), "either parentRefs"),
        (json!({"services": {"a": {"key": {}}}}), "servers"),
        (service(json!({"key": {}, "exchange": {"audience": "a"}})), "services"),
        (service(json!({"oauth": {"clientId": "a"}})), "tokenUrl"),
        (service(json!({"oauth": {"resource": "http://example.com"}})), "resource"),
    ] {
        let error = objects(values, json!({})).await.unwrap_err();
        assert!(error.contains(help), "{error}");
    }
}
