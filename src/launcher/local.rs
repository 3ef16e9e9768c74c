//! A launcher of the adapter's own, for serving a command with no cluster.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, Command};

const SOCKET: &str = "launcher.sock";
/// A process that is kept apart cannot make files directly in the folders above its own, so that is not `/tmp`.
const PRIVATE_IN: &str = "/var/tmp";

pub struct LocalLauncher {
    launcher: Child,
    folder: TempDir,
    _private_in: Option<TempDir>,
}

impl LocalLauncher {
    /// `private` has the variables that name a folder of each process's own.
    pub fn start(command: &[OsString], private: &[&str]) -> Result<Self> {
        // Whoever can reach the socket can run the command, so its folder is this user's alone.
        let mut closed = tempfile::Builder::new();
        closed.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = closed.tempdir().context("cannot make a temporary folder")?;
        let private_in = (!private.is_empty()).then(|| closed.tempdir_in(PRIVATE_IN)).transpose();
        let private_in = private_in.with_context(|| format!("cannot make a folder in {PRIVATE_IN}"))?;
        let mut launch = Command::new(std::env::current_exe()?);
        launch.args(["launch", "--socket"]).arg(folder.path().join(SOCKET));
        if let Some(folder) = &private_in {
            launch.args(["--private", &private.join(","), "--private-in"]).arg(folder.path());
        }
        launch.arg("--").args(command);
        // In a group of its own, Ctrl-C does not reach it before the calls have finished.
        let launcher =
            launch.stdin(Stdio::null()).process_group(0).spawn().context("cannot start the launcher")?;
        Ok(Self { launcher, folder, _private_in: private_in })
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join(SOCKET)
    }

    /// Waits until every process has ended. They must have been let go of.
    pub async fn stop(mut self) {
        if let Some(pid) = self.launcher.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            _ = kill_process(pid, Signal::TERM);
        }
        _ = self.launcher.wait().await;
    }
}
