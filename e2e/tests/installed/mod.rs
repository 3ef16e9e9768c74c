//! Tests that install an operator of their own, from the packaged chart, so that they can upgrade,
//! stop and remove it. The cluster's shared operator must be gone, or it would take their servers.

mod alerts;
mod approval;
mod demo;
mod doctor;
mod drifting;
mod guides;
mod images;
mod index;
mod leader;
mod lifecycle;
mod outage;
mod outbound;
mod packages;
mod publishing;
mod registry;
mod remotes;
mod sign_in;
mod traces;
mod turmoil;
mod upgrade;

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::cluster::{Namespace, Pod, ctr, run, tool};
use crate::support::{eventually, metrics, require};

/// A release in a namespace of its own, which watches one other.
struct Release {
    home: Namespace,
    watched: Namespace,
    helm: &'static str,
    folder: TempDir,
}

impl Release {
    async fn install(name: &str, values: Value) -> Self {
        let release = Self::prepare(name, "cluster/bin/helm").await;
        release.deploy("install", values).await;
        release
    }

    async fn prepare(name: &str, helm: &'static str) -> Self {
        let (home, watched) = (Namespace::new(&format!("{name}-operator")).await, Namespace::new(name).await);
        let shared = home.get("deployment mcp-operator --namespace mcp-operator").await;
        assert!(shared.is_null(), "first run: helm uninstall mcp-operator --namespace mcp-operator");
        let release = Self { home, watched, helm, folder: tempfile::tempdir().unwrap() };
        let chart = Path::new("charts/mcp-operator").canonicalize().unwrap();
        release.helm(&format!("package {}", chart.display()), "").await;
        release
    }

    /// Runs outside the checkout.
    async fn helm(&self, arguments: &str, input: &str) -> String {
        let mut helm = Command::new(tool(self.helm));
        helm.args(["--namespace", &self.home.0]).args(arguments.split(' ')).current_dir(&self.folder);
        run(&mut helm, input).await.unwrap()
    }

    async fn deploy(&self, verb: &str, values: Value) -> String {
        self.deploy_chart(verb, concat!("mcp-operator-", env!("CARGO_PKG_VERSION"), ".tgz"), values).await
    }

    async fn deploy_chart(&self, verb: &str, chart: &str, mut values: Value) -> String {
        let mut all = json!({"image": {"repository": "localhost/mcp-operator", "tag": "dev"}, "crds": {"install": false}, "watchNamespaces": [self.watched.0]});
        all.as_object_mut().unwrap().append(values.as_object_mut().unwrap());
        self.helm(&format!("{verb} mcp-operator {chart} --wait --values -"), &all.to_string()).await
    }

    async fn pods(&self) -> Vec<Pod> {
        self.home.read("api/v1", "pods").await["items"].as_array().unwrap().iter().cloned().map(Pod).collect()
    }

    /// The one replica that says that it leads.
    async fn leader(&self) -> Pod {
        eventually(async || {
            let mut leaders = Vec::new();
            for pod in self.pods().await.into_iter().filter(|pod| pod.is_ready()) {
                let text = metrics::try_text(&pod.admin()).await?;
                leaders.extend((metrics::sum(&text, "mcp_operator_leader") == Some(1.0)).then_some(pod));
            }
            assert!(leaders.len() <= 1, "two replicas lead");
            require(!leaders.is_empty(), "no leader").map(|()| leaders.remove(0))
        })
        .await
    }
}
