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
    let placement = json!({"imagePullSecrets": [{"name": "pull"}], "nodeSelector": {"a": "b"}, "tolerations": [{"key": "c"}], "affinity": {"podAffinity": {}}, "priorityClassName": "d"});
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
async fn the_crd_is_a_template_that_an_uninstall_keeps() {
    let objects = template(json!({"image": {"repository": "r"}})).await.unwrap();
    let (crd, generated) =
        (find(&objects, "CustomResourceDefinition").unwrap(), include_str!("../../crds/mcpservers.yaml"));
    assert_eq!(crd["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    let spec = |crd: &Value| CustomResourceDefinitionSpec::deserialize(&crd["spec"]).unwrap();
    assert!(spec(crd) == spec(&serde_yaml::from_str(generated).unwrap()));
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
async fn the_view_and_edit_roles_cover_servers() {
    let namespace = Namespace::new("roles").await;
    for (role, verbs) in
        [("view", [true, false, false]), ("edit", [true, true, false]), ("admin", [true, true, false])]
    {
        namespace.kubectl(&format!("create rolebinding {role} --clusterrole {role} --user {role}")).await;
        for (action, allowed) in [
            "list mcpservers",
            "patch mcpservers --subresource scale",
            "patch mcpservers --subresource status",
        ]
        .iter()
        .zip(verbs)
        {
            assert_eq!(
                namespace.try_kubectl(&format!("auth can-i {action} --as {role}"), "").await.is_ok(),
                allowed,
                "{role} {action}"
            );
        }
    }
}
