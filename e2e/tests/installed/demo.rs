//! The quick start, with stand-ins for Docker and the cluster tools that lead to this cluster.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

use super::index;
use super::packages::from_index;
use crate::cluster::{outcome, run};
use crate::support::eventually;

/// Notes each call, and knows only the clusters that it made and one named `mine`.
const STAND_IN: &str = r#"#!/bin/sh
echo "${0##*/} $*" >>"$HOME/calls"
case "${0##*/} $*" in
  "docker image inspect"*) echo sha256:0123456789abcdef ;;
  "docker tag"*) ctr -n k8s.io images tag --force localhost/mcp-operator:dev "$3" ;;
  docker*) ;;
  *mistyped*) exit 1 ;;
  *kubeconfig*) cat "$CLUSTER" ;;
  *create* | *start* | *update-context*) cp "$CLUSTER" "$KUBECONFIG" ;;
esac
"#;

struct Laptop(TempDir);

impl Laptop {
    fn new(values: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        for name in ["docker", "kind", "k3d", "minikube"] {
            std::fs::write(home.path().join(name), STAND_IN).unwrap();
            std::fs::set_permissions(home.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        std::fs::write(home.path().join("values.json"), values).unwrap();
        std::fs::write(home.path().join("own-kubeconfig"), "not to be read").unwrap();
        Self(home)
    }

    /// What it printed, and the calls of the cluster tools, with `NAME` for a name that the demo chose.
    async fn demo(&self, code: i32, arguments: &str) -> (String, Vec<String>) {
        let (home, variable) = (self.0.path(), |name| std::env::var(name).unwrap());
        std::fs::write(home.join("calls"), "").unwrap();
        let mut demo = Command::new("e2e/demo");
        demo.args(arguments.split_whitespace())
            .env("PATH", format!("{}:{}", home.display(), variable("PATH")))
            .env("HOME", home)
            .env("CLUSTER", variable("KUBECONFIG"))
            .env("KUBECONFIG", home.join("own-kubeconfig"))
            .env("HELM_KUBECONTEXT", "production")
            .env("HELM_VALUES", home.join("values.json"))
            .env("DEMO_STATE", home.join("state"));
        let (exit, stdout, stderr) = outcome(&mut demo, "").await;
        assert_eq!(exit, Some(code), "{stdout}{stderr}");
        assert_eq!(std::fs::read_to_string(home.join("own-kubeconfig")).unwrap(), "not to be read");
        let calls = std::fs::read_to_string(home.join("calls")).unwrap();
        let calls = regex::Regex::new("mcp-demo-[0-9]+").unwrap().replace_all(&calls, "NAME");
        (stdout + &stderr, calls.lines().filter(|it| !it.starts_with("docker")).map(String::from).collect())
    }
}

async fn kubectl(arguments: &str, input: &str) -> Result<String, String> {
    run(Command::new("kubectl").args(["--namespace", "mcp-demo"]).args(arguments.split(' ')), input).await
}

#[tokio::test]
async fn it_ends_in_an_answer_and_removes_only_what_it_made() {
    let (packages, secret) = from_index(&index::start(None).await.url);
    let values = json!({"packages": packages, "crds": {"install": false}, "watchNamespaces": ["mcp-demo"]});
    let laptop = Laptop::new(&values.to_string());

    let give_secret = async {
        eventually(async || kubectl("get serviceaccount default", "").await).await;
        kubectl("apply -f -", &secret).await.unwrap();
    };
    let ((output, calls), ()) = tokio::join!(laptop.demo(0, ""), give_secret);
    assert!(output.contains("Echo: hello"), "{output}");
    let load = "kind load docker-image localhost/mcp-operator:0123456789ab --name NAME";
    assert_eq!(calls, ["kind create cluster --name NAME --wait 5m", "kind get kubeconfig --name NAME", load]);
    assert!(laptop.demo(1, "k3d").await.0.contains("first run e2e/demo down"));
    assert_eq!(laptop.demo(0, "down").await.1, ["kind delete cluster --name NAME"]);

    assert!(laptop.demo(0, "k3d").await.0.contains("Echo: hello"));
    assert_eq!(laptop.demo(0, "down").await.1, ["k3d cluster delete NAME"]);

    assert!(laptop.demo(1, "minikube mistyped").await.0.contains("no running cluster named mistyped"));
    let (output, calls) = laptop.demo(0, "minikube mine").await;
    assert!(output.contains("Echo: hello") && !calls.concat().contains("start"), "{output}{calls:?}");
    assert_eq!(laptop.demo(0, "down").await.1, ["minikube update-context --profile mine"]);
    assert!(kubectl("get namespace mcp-demo", "").await.unwrap_err().contains("NotFound"));
    kubectl("get crd mcpservers.mcp-operator.dev", "").await.unwrap();
    assert!(laptop.demo(0, "down").await.1.is_empty());
}
