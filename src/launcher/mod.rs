//! Runs a stdio server's processes for the adapter, from inside the server's own container.
//!
//! One connection to the launcher's socket is one process. The launcher hands each connection to a
//! [`reaper`], which reads a line with the process's own variables, starts the command, passes its pipes back, and later writes
//! how it ended. Closing the connection stops the process. Messages go straight through the pipes.

mod client;
mod descendants;
mod local;
mod private;
pub mod reaper;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::Permissions;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
pub use client::{Launcher, Process};
pub use local::LocalLauncher;
use private::{Folder, Folders};
pub use private::{Private, has_landlock};
use rustix::process::{Pid, WaitOptions, wait};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};

/// Serves `socket` until SIGTERM has come and the adapter has let go of every process.
pub async fn launch(socket: &Path, private: Private, command: &[OsString]) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut child_ended = signal(SignalKind::child())?;
    descendants::adopt_orphans()?;
    // In a pod nothing above us can die. On its own machine, this is how we learn that the adapter did.
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM))?;
    let folders = private.prepare(socket).context("cannot make a place for each process's own folders")?;
    let listener = listen(socket).with_context(|| format!("cannot listen on {}", socket.display()))?;

    let mut reapers = HashMap::new();
    let mut stopping = false;
    while !(stopping && reapers.is_empty()) {
        tokio::select! {
            connection = listener.accept() => match connection.and_then(|(stream, _)| start_reaper(stream, folders.as_ref(), command)) {
                Ok((reaper, folder)) => _ = reapers.insert(reaper, folder),
                Err(error) => tracing::error!(%error, "cannot start a process"),
            },
            _ = child_ended.recv() => reap(&mut reapers),
            _ = terminate.recv() => stopping = true,
        }
    }
    Ok(())
}

fn listen(socket: &Path) -> std::io::Result<UnixListener> {
    // A restarted container finds its predecessor's socket.
    _ = std::fs::remove_file(socket);
    let listener = UnixListener::bind(socket)?;
    // The adapter may run as another user. Only the two containers mount this folder.
    std::fs::set_permissions(socket, Permissions::from_mode(0o666))?;
    Ok(listener)
}

fn start_reaper(
    connection: UnixStream,
    folders: Option<&Folders>,
    command: &[OsString],
) -> std::io::Result<(Pid, Option<Folder>)> {
    let connection = connection.into_std()?;
    connection.set_nonblocking(false)?;
    let mut reaper = Command::new(std::env::current_exe()?);
    reaper.arg("keep");
    let folder = folders.map(|folders| folders.make_for(&mut reaper)).transpose()?;
    reaper.arg("--").args(command).stdin(OwnedFd::from(connection)).process_group(0);
    reaper.spawn().map(|child| (Pid::from_child(&child), folder))
}

fn reap(reapers: &mut HashMap<Pid, Option<Folder>>) {
    while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
        // A reaper cleans up after itself unless it is killed, which leaves its processes to us.
        if let Some(_folder) = reapers.remove(&child)
            && status.exit_status() != Some(0)
        {
            descendants::kill_all_but(&reapers.keys().copied().collect());
        }
    }
}

/// Copies this program into `folder`, so that a container of any image and any user can run it.
pub fn install(folder: &Path) -> Result<()> {
    let target = folder.join("mcp-adapter");
    let copy = || {
        std::fs::copy(std::env::current_exe()?, &target)?;
        std::fs::set_permissions(&target, Permissions::from_mode(0o755))
    };
    copy().with_context(|| format!("cannot write {}", target.display()))
}
