//! A launcher of the adapter's own, for serving a command with no cluster.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, Command};

const SOCKET: &str = "launcher.sock";

pub struct LocalLauncher {
    launcher: Child,
    folder: TempDir,
}

impl LocalLauncher {
    pub fn start(command: &[OsString]) -> Result<Self> {
        // Whoever can reach the socket can run the command, so its folder is this user's alone.
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .permissions(private)
            .tempdir()
            .context("cannot make a temporary folder")?;
        let mut launch = Command::new(std::env::current_exe()?);
        launch.args(["launch", "--socket"]).arg(folder.path().join(SOCKET)).arg("--").args(command);
        // In a group of its own, Ctrl-C does not reach it before the calls have finished.
        let launcher =
            launch.stdin(Stdio::null()).process_group(0).spawn().context("cannot start the launcher")?;
        Ok(Self { launcher, folder })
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
