//! The Helm chart.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionSpec;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::cluster::{Namespace, run};

pub async fn template(values: Value) -> Result<Vec<Value>, String> {
    let text = run(
        Command::new("helm").args(["template", "a", "charts/mcp-operator", "-f", "-"]),
        &values.to_string(),
    )
    .await?;
    Ok(serde_yaml::Deserializer::from_str(&text)
        .map(|document| Value::deserialize(document).unwrap())
        .collect())
}

fn find<'o>(objects: &'o [Value], kind: &str) -> Option<&'o Value> {
    objects.iter().find(|object| object["kind"] == kind)
}

#[tokio::test]
async fn every_value_has_its_effect() {
    let placement = json!({"imagePullSecrets": [{"name": "pull"}], "nodeSelector": {"a": "b", "kubernetes.io/os": "linux"}, "tolerations": [{"key": "c"}], "affinity": {"podAffinity": {}}, "priorityClassName": "d"});
    let mut values = placement.clone();
    values["image"] =
        json!({"repository": "example.com/operator", "tag": 20_260_728, "pullPolicy": "Always"});
    values["resources"] = json!({"limits": {"memory": "1Gi"}});
    values["crds"] = json!({"install": false});
    values["podLabels"] = json!({"e": "f"});
    values["podAnnotations"] = json!({"g": "h"});
    values["packages"] = json!({"installMemory": "2Gi"});
    let objects = template(values).await.unwrap();

    assert!(find(&objects, "CustomResourceDefinition").is_none());
    let pod = &find(&objects, "Deployment").unwrap()["spec"]["template"]["spec"];
    let metadata = &find(&objects, "Deployment").unwrap()["spec"]["template"]["metadata"];
    assert_eq!([&metadata["labels"]["e"], &metadata["annotations"]["g"]], ["f", "h"]);
    assert!(find(&objects, "PodDisruptionBudget").is_some() && find(&objects, "PodMonitor").is_none());
    placement.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&pod[field], value));
    let container = &pod["containers"][0];
    assert_eq!(
        container["args"].as_array().unwrap()[3..],
        [
            "--adapter-image=example.com/operator:20260728",
            "--adapter-pull-policy=Always",
            "--adapter-pull-secret=pull",
            "--allowed-registries=*",
            "--allowed-remotes=*",
            "--npm-image=docker.io/library/node:22-slim",
            "--pypi-image=docker.io/library/python:3.13-slim",
            "--install-memory=2Gi",
        ]
    );
    assert_eq!(
        [&container["image"], &container["imagePullPolicy"], &container["resources"]["limits"]["memory"]],
        ["example.com/operator:20260728", "Always", "1Gi"]
    );
}

#[tokio::test]
async fn values_that_are_reused_from_the_first_release_give_the_defaults() {
    let later = [
        "proxy",
        "ca",
        "approval",
        "networkPolicy",
        "servers",
        "extraEnv",
        "extraVolumes",
        "extraVolumeMounts",
    ];
    let usual = json!({"image": {"repository": "r"}});
    let mut reused = usual.clone();
    for name in later.into_iter().chain(["podAnnotations", "nodeSelector"]) {
        reused[name] = Value::Null;
    }
    (reused["registries"], reused["adapter"]) =
        (json!({"mirrors": null, "pullSecret": null}), json!({"resources": null}));
    assert_eq!(template(reused).await.unwrap(), template(usual).await.unwrap());
}

#[tokio::test]
async fn the_values_for_a_platform_reach_the_operator() {
    let policy = json!({"enabled": false, "meshPorts": [4143], "ingressFrom": [], "extraEgress": [{"to": []}], "operator": true});
    let values = json!({
        "image": {"repository": "r"}, "networkPolicy": policy, "servers": {"resources": {"limits": {"cpu": 1}}},
        "extraEnv": [{"name": "A"}], "extraVolumes": [{"name": "b"}], "extraVolumeMounts": [{"name": "b"}],
    });
    let objects = template(values).await.unwrap();
    let pod = &find(&objects, "Deployment").unwrap()["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    let flags =
        Vec::from_iter(container["args"].as_array().unwrap()[10..].iter().map(|it| it.as_str().unwrap()));
    let expected = [
        "--no-network-policy",
        "--mesh-ports=4143",
        r#"--extra-egress=[{"to":[]}]"#,
        r#"--server-resources={"limits":{"cpu":1}}"#,
        "--ingress-from=[]",
    ];
    assert_eq!(flags, expected);
    let server = crate::invalid::manifest("a", "image: i");
    run(Command::new(env!("CARGO_BIN_EXE_mcp-operator")).args(["render", "-"]).args(flags), &server)
        .await
        .unwrap();
    assert_eq!(
        [&container["env"][1]["name"], &pod["volumes"][0]["name"], &container["volumeMounts"][0]["name"]],
        ["A", "b", "b"]
    );
    assert_eq!(find(&objects, "NetworkPolicy").unwrap()["spec"]["ingress"][0]["ports"][1]["port"], 4143);
}

#[tokio::test]
async fn the_crd_is_a_template_that_an_uninstall_keeps() {
    let objects = template(json!({"image": {"repository": "r"}})).await.unwrap();
    let spec = |crd: &Value| CustomResourceDefinitionSpec::deserialize(&crd["spec"]).unwrap();
    for generated in [include_str!("../../crds/mcpservers.yaml"), include_str!("../../crds/mcpgateways.yaml")]
    {
        let generated: Value = serde_yaml::from_str(generated).unwrap();
        let crd = objects.iter().find(|it| it["metadata"]["name"] == generated["metadata"]["name"]).unwrap();
        assert!(
            crd["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
                && spec(crd) == spec(&generated)
        );
    }
}

#[tokio::test]
async fn a_missing_image_and_a_mistyped_value_are_refused() {
    assert!(template(json!({})).await.unwrap_err().contains("Set image.repository"));
    assert!(template(json!({"image": {"repository": "r", "tags": "1"}})).await.unwrap_err().contains("tags"));
}

#[tokio::test]
async fn the_operator_cannot_write_a_spec_or_run_a_command_in_a_pod() {
    for (action, allowed) in [
        ("patch mcpservers --subresource status", true),
        ("patch mcpservers", false),
        ("patch mcpgateways", false),
        ("create pods --subresource exec", false),
        ("create rolebindings", false),
    ] {
        let mut check = Command::new("kubectl");
        check
            .args(["auth", "can-i", "--as", "system:serviceaccount:mcp-operator:mcp-operator"])
            .args(action.split(' '));
        assert_eq!(run(&mut check, "").await.is_ok(), allowed, "{action}");
    }
}

#[tokio::test]
async fn on_openshift_no_user_is_named_and_a_digest_reaches_the_adapters() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let mut helm = Command::new("helm");
    helm.args([
        "template",
        "charts/mcp-operator",
        "--api-versions",
        "security.openshift.io/v1",
        "--show-only",
        "templates/deployment.yaml",
    ]);
    let text = run(helm.arg(format!("--set=image.repository=r,image.tag=1,image.digest={digest}")), "")
        .await
        .unwrap();
    assert!(text.contains("--platform-assigns-uids") && !text.contains("runAsUser"), "{text}");
    assert!(text.contains(&format!("--adapter-image=r:1@{digest}")));
}

#[tokio::test]
async fn the_view_and_edit_roles_cover_servers_and_gateways() {
    let namespace = Namespace::new("roles").await;
    for (role, verbs) in
        [("view", [true, false, false]), ("edit", [true, true, false]), ("admin", [true, true, false])]
    {
        namespace.kubectl(&format!("create rolebinding {role} --clusterrole {role} --user {role}")).await;
        for (action, allowed) in [
            "list mcpservers",
            "patch mcpservers --subresource scale",
            "patch mcpservers --subresource status",
            "list mcpgateways",
            "patch mcpgateways",
            "patch mcpgateways --subresource status",
        ]
        .iter()
        .zip(verbs.into_iter().cycle())
        {
            assert_eq!(
                namespace.try_kubectl(&format!("auth can-i {action} --as {role}"), "").await.is_ok(),
                allowed,
                "{role} {action}"
            );
        }
    }
}
