//! Published servers, directly and through the adapter. Run by `e2e/corpus/run`.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod client;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use client::{Client, Era};
use futures::{StreamExt, stream};
use serde::Deserialize;
use support::program::{ADAPTER, Log, Program};
use tempfile::TempDir;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Server {
    package: String,
    #[serde(default)]
    with: Vec<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    credentials: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let (verb, words) = (std::env::args().nth(1).unwrap(), Vec::from_iter(std::env::args().skip(2)));
    let mut servers: Vec<Server> = serde_yaml::from_str(include_str!("servers.yaml")).unwrap();
    servers.retain(|server| words.is_empty() || words.iter().any(|word| server.package.contains(word)));
    if verb == "install" {
        stream::iter(&servers).for_each_concurrent(3, Server::install).await;
        return ExitCode::SUCCESS;
    }
    let interfaces = std::fs::read_to_string("/proc/self/net/dev").unwrap();
    assert!(
        !interfaces.contains("eth"),
        "run this with e2e/corpus/run, which leaves the servers only loopback"
    );
    println!(
        "| Server | Speaks | Tools, prompts, resources | Legacy client | Modern client |\n|---|---|---|---|---|"
    );
    let mut differing = 0;
    for server in &servers {
        let (cells, is_same) = server.compare().await;
        println!(
            "| `{}` | {cells} |",
            [std::slice::from_ref(&server.package), &server.with].concat().join("` with `")
        );
        differing += usize::from(!is_same);
    }
    println!("\n{} passed, {differing} failed", servers.len() - differing);
    ExitCode::from(u8::from(differing > 0))
}

impl Server {
    fn folder(&self) -> PathBuf {
        let name = [std::slice::from_ref(&self.package), &self.with].concat().join("+");
        let tools = std::env::var("E2E_TOOLS").expect("run this with e2e/corpus/run");
        PathBuf::from(tools).join("corpus").join(name.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
    }

    /// As a pod's init container does it.
    async fn install(&self) {
        let folder = self.folder();
        if folder.join("installed.json").exists() {
            return;
        }
        eprintln!("Installing {}", self.package);
        std::fs::create_dir_all(&folder).unwrap();
        let index = if self.package.contains("==") { "pypi" } else { "npm" };
        let mut installer = tokio::process::Command::new(ADAPTER);
        installer.arg("install-package").arg(&folder).args([index, &self.package]);
        installer
            .args(self.with.iter().map(|it| format!("--with={it}")))
            .arg("--report")
            .arg(folder.join("report"));
        installer.stdout(Stdio::null()).stderr(Stdio::null()).status().await.unwrap();
    }

    /// `adapter` goes in front of the server. It has a home of its own, and none of this machine's variables.
    fn command(&self, adapter: &[&str], home: &TempDir) -> Command {
        let mut command = Command::new(ADAPTER);
        command.args(adapter).arg("run-package").arg(self.folder()).arg("--").args(&self.args);
        command
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .env("HOME", home.path())
            .current_dir(home);
        // Or Python would put the members of a set in another order on each start.
        command.env("PYTHONHASHSEED", "0");
        command.envs(&self.env).envs(self.credentials.iter().map(|name| (name, "dummy")));
        command
    }

    /// The table's cells, and whether the adapter changed nothing.
    async fn compare(&self) -> (String, bool) {
        if !self.folder().join("installed.json").exists() {
            let cause = std::fs::read_to_string(self.folder().join("report")).unwrap_or_default();
            return (format!("Cannot be installed: {cause} | | |"), true);
        }
        let (home, log) = (tempfile::tempdir().unwrap(), Log::default());
        let directly = async |era| Client::stdio(era, self.command(&[], &home)).answers().await;
        let (legacy, modern) = (directly(Era::Legacy).await, directly(Era::Modern).await);
        let speaks =
            Vec::from_iter([&modern, &legacy].into_iter().flatten().map(|it| it.version.as_str())).join(", ");
        // An official client falls back to the era that the server has.
        let (Ok(for_legacy), Ok(for_modern)) =
            (legacy.as_ref().or(modern.as_ref()), modern.as_ref().or(legacy.as_ref()))
        else {
            return (format!("Does not start by itself: {} | | |", legacy.unwrap_err()), true);
        };
        let _adapter =
            Program::start(&mut self.command(&["serve", "--listen=127.0.0.1:0", "--", ADAPTER], &home), &log);
        let url = log.url("serving MCP").await;
        log.line(|line| line["message"].as_str().is_some_and(|it| it.starts_with("the server "))).await;
        let mut verdicts = Vec::new();
        for (era, expected) in [(Era::Legacy, for_legacy), (Era::Modern, for_modern)] {
            let answers = Client::http(era, &url).answers().await;
            verdicts.push(answers.and_then(|answers| answers.same_as(expected)).map(|()| "same".to_owned()));
        }
        let is_same = verdicts.iter().all(Result::is_ok);
        let verdicts =
            Vec::from_iter(verdicts.into_iter().map(|it| it.unwrap_or_else(|why| format!("**{why}**"))));
        (format!("{speaks} | {} | {}", for_legacy.counts(), verdicts.join(" | ")), is_same)
    }
}
