//! The CRD, as the API server enforces it.

use serde_json::json;
use tokio::process::Command;

use crate::cluster::{Namespace, run};
use crate::invalid;

#[tokio::test]
async fn a_bad_manifest_is_told_what_to_write_instead() {
    let namespace = Namespace::new("invalid").await;
    for (manifest, help) in invalid::manifests() {
        let error =
            namespace.try_kubectl("create --dry-run=server -f -", &manifest).await.expect_err(&manifest);
        assert!(error.contains(help), "{manifest}: {error}");
    }
}

#[tokio::test]
async fn the_crd_can_be_applied_client_side_and_explains_itself() {
    let namespace = Namespace::new("explain").await;
    namespace.kubectl("apply --dry-run=server -f crds").await;
    assert!(
        namespace
            .kubectl("explain mcpsrv.spec.http.forwardHeaders")
            .await
            .contains("Callers' headers to pass")
    );
}

#[tokio::test]
async fn the_examples_and_what_every_field_renders_to_are_accepted() {
    let namespace = Namespace::new("accepted").await;
    namespace.kubectl("apply --dry-run=server -f examples").await;

    let spec: serde_json::Value =
        serde_yaml::from_str(include_str!("../../src/controller/plan/children/every-field.yaml")).unwrap();
    let server = json!({"apiVersion": "mcp-operator.dev/v1alpha1", "kind": "MCPServer", "metadata": {"name": "full"}, "spec": spec}).to_string();
    let objects =
        run(Command::new(env!("CARGO_BIN_EXE_mcp-operator")).args(["render", "-"]), &server).await.unwrap();
    for manifests in [server, objects] {
        namespace.try_kubectl("create --dry-run=server --warnings-as-errors -f -", &manifests).await.unwrap();
    }
}
