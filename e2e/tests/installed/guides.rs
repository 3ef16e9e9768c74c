//! The guides, as a reader would type them. What each shows as output must be what comes.

use std::path::Path;

use itertools::Itertools;
use serde_json::json;
use tokio::process::Command;

use super::Release;
use super::index::{self, TOKEN};
use super::packages::from_index;
use crate::cluster::{ctr, outcome, tool};
use crate::plugin::PLUGIN;
use crate::support::markdown;

/// The guides' own.
const NAMESPACE: &str = "acme";
/// Lines whose number and content depend on timing.
const PASSING: [&str; 11] = [
    "Waiting for",
    "Starting:",
    "Trial:",
    "Rolling:",
    "Soaking:",
    "Scaling:",
    "Updating:",
    "ApplyingPolicy:",
    "Unavailable:",
    "Unlisted:",
    "Tapping",
];

/// Its words, but for those that differ from run to run: any with a digit, paths, the context and the day of the week.
fn lasting(text: &str) -> Vec<&str> {
    let lines = text.lines().filter(|line| !PASSING.iter().any(|it| line.trim_start().starts_with(it)));
    let words = lines.flat_map(|line| line.split([' ', '"', ',']));
    words
        .filter(|it| {
            !it.is_empty()
                && !it.contains(|c: char| c.is_ascii_digit())
                && !it.starts_with('/')
                && !it.starts_with("--context")
                && !it.ends_with("day")
        })
        .collect()
}

async fn follow(release: &Release, guide: &str, index: &str) {
    let (folder, own) = (tempfile::tempdir().unwrap(), &release.watched.0);
    std::os::unix::fs::symlink(Path::new("examples").canonicalize().unwrap(), folder.path().join("examples"))
        .unwrap();
    let kubeconfig = folder.path().join("kubeconfig");
    std::fs::write(&kubeconfig, release.watched.kubectl("config view --raw --flatten").await).unwrap();
    let npmrc = folder.path().join("npmrc");
    std::fs::write(
        &npmrc,
        format!("registry={index}/npm\n{}/:_authToken={TOKEN}", index.split_once(':').unwrap().1),
    )
    .unwrap();
    let programs =
        [Path::new(PLUGIN).parent().unwrap().into(), tool("resolver/bin"), tool("python/usr/local/bin")];
    let path =
        format!("{}:{}", programs.iter().map(|it| it.display()).join(":"), std::env::var("PATH").unwrap());
    let shell = async |script: &str, flags: &str| {
        let mut bash = Command::new("bash");
        bash.args([flags, &format!("exec 2>&1\n{script}")])
            .current_dir(&folder)
            .env("PATH", &path)
            .env("HOME", folder.path());
        bash.env("KUBECONFIG", &kubeconfig)
            .env("NPM_CONFIG_USERCONFIG", &npmrc)
            .env_remove("NPM_CONFIG_REGISTRY");
        bash.env("UV_DEFAULT_INDEX", format!("{}/simple", index.replace("//", &format!("//user:{TOKEN}@"))))
            .env("UV_NO_CONFIG", "1");
        let (code, printed, _) = outcome(&mut bash, "").await;
        (code, printed.replace(own, NAMESPACE))
    };
    shell(&format!("kubectl config set-context --current --namespace {own}"), "-ec").await;

    let text = std::fs::read_to_string(format!("docs/guides/{guide}.md")).unwrap();
    let blocks = markdown::blocks(&text);
    for (at, (_, script)) in blocks.iter().enumerate().filter(|(_, it)| it.0 == "sh") {
        let shown = blocks.get(at + 1).filter(|it| it.0 == "text").map(|it| it.1);
        // The release watches a namespace that is there already.
        let script =
            script.replace("kubectl create namespace", "kubectl get namespace").replace(NAMESPACE, own);
        // A command whose output is shown may be one that is meant to fail.
        let (code, printed) = shell(&script, if shown.is_some() { "-c" } else { "-ec" }).await;
        println!("=== {guide} {at}\n{printed}=== end");
        assert!(shown.is_some() || code == Some(0), "{script}{printed}");
        let mut words = lasting(&printed).into_iter();
        let lacking =
            lasting(shown.unwrap_or_default()).into_iter().find(|wanted| !words.any(|it| it == *wanted));
        assert_eq!(lacking, None, "{guide}: {script}");
    }
}

/// With what the guides take for granted: a way to Docker Hub and the indexes, and an Ingress controller's class and certificate.
async fn check(guide: &str) {
    let index = index::start(None).await;
    let (packages, secret) = from_index(&index.url);
    let values = json!({"replicas": 1, "packages": packages, "registries": {"allowed": []}});
    let release = Release::install(&format!("guide-{guide}"), values).await;
    static TAGGED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    TAGGED
        .get_or_init(|| {
            ctr("images tag --force localhost/python-servers:1 docker.io/library/python:3.13-slim")
        })
        .await;
    let identity = rcgen::generate_simple_self_signed(["mcp.example.com".into()]).unwrap();
    let pair = json!({"tls.crt": identity.cert.pem(), "tls.key": identity.signing_key.serialize_pem()});
    let certificate = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mcp-tls"}, "type": "kubernetes.io/tls", "stringData": pair});
    release.watched.apply(&format!("{secret}{certificate}")).await;
    follow(&release, guide, &index.url).await;
}

#[tokio::test]
async fn a_first_server() {
    check("first-server").await;
}

#[tokio::test]
async fn a_server_for_your_colleagues() {
    check("colleagues").await;
}

#[tokio::test]
async fn an_agent_in_the_cluster() {
    check("agent").await;
}

#[tokio::test]
async fn shipping_an_update_safely() {
    check("update").await;
}

#[tokio::test]
async fn finding_out_why_it_broke() {
    check("debugging").await;
}
