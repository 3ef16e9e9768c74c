//! `kubectl mcp`, through kubectl.

mod access;
mod calls;
mod connect;
mod rollouts;
mod traffic;
mod trouble;

use std::path::Path;

use serde_json::Value;
use tokio::process::Command;

use crate::cluster::{Namespace, outcome};

pub const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-mcp");

/// kubectl, with the plugins in this folder.
fn kubectl(folder: &Path) -> Command {
    let mut kubectl = Command::new("kubectl");
    kubectl.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    kubectl
}

impl Namespace {
    /// Runs `kubectl mcp` with a shell's words, and expects this exit code.
    pub async fn mcp(&self, code: i32, line: &str) -> Printed {
        let mut kubectl = kubectl(Path::new(PLUGIN).parent().unwrap());
        kubectl.arg("mcp").args(shlex::split(line).unwrap()).args(["-n", &self.0]);
        let (exit, stdout, stderr) = outcome(&mut kubectl, "").await;
        assert_eq!(exit, Some(code), "{line}: {stdout}{stderr}");
        println!("$ kubectl mcp {line}\n{stderr}{stdout:.2000}");
        Printed { stdout, stderr }
    }
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    /// On either stream, however its columns are spaced.
    #[track_caller]
    pub fn says(&self, wanted: &str) -> &Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(Vec::from_iter(all.split_whitespace()).join(" ").contains(wanted), "no {wanted:?} in {all}");
        self
    }

    pub fn records(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
