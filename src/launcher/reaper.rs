//! The parent of one server process, and of everything that it starts.
//!
//! A process group is not enough to clean up after a server, because browsers and daemons leave
//! theirs. Whatever is orphaned below a reaper becomes its child, so it knows exactly what to end.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::io::retry_on_intr;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};

use super::{descendants, private};
use crate::contract::Fault;

/// How long a process has to exit after the end of its input, and again after SIGTERM.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

const MAX_VARIABLES: u64 = 64 << 10;

/// Runs `command` for the connection that is our standard input. `apart` is a folder of its own, beside those of others.
pub fn keep(apart: Option<&Path>, command: &[OsString]) -> Result<()> {
    let mut connection = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    descendants::adopt_orphans()?;
    let (program, arguments) = command.split_first().context("no command was given")?;
    let (is_apart, variables) = read_order(&connection)?;
    if apart.is_some() || is_apart {
        private::close_siblings(apart).context("cannot keep this process apart from the others")?;
    }
    let kills = oom_kills();
    // The pipes are made here, as the server's user, so that the server can reopen /dev/stdin.
    let started = Command::new(program)
        .args(arguments)
        .envs(variables)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn();
    let ending = match started {
        Ok(mut child) => {
            let pid = Pid::from_child(&child);
            send_pipes(
                &connection,
                child.stdin.take().context("no stdin")?,
                child.stdout.take().context("no stdout")?,
            )?;
            let watched = connection.try_clone()?;
            std::thread::spawn(move || stop_when_closed(watched, pid));
            match wait_for(pid)? {
                // A shell reports its child's signal so.
                Fault::Killed(9) | Fault::Exited(137) if oom_kills() > kills => Fault::OutOfMemory,
                ending => ending,
            }
        }
        Err(error) => {
            // Only to its own log, since a variable may have put a credential in the name.
            eprintln!("cannot start {}: {error}", program.display());
            Fault::CannotStart(error.to_string())
        }
    };
    // The adapter may have left first.
    _ = connection.write_all(&serde_json::to_vec(&ending)?);
    descendants::kill_all_but(&HashSet::new());
    Ok(())
}

/// How many processes of this container the kernel has killed for lack of memory, by cgroup v2 or v1.
fn oom_kills() -> Option<u64> {
    let files = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];
    let text = files.into_iter().find_map(|file| std::fs::read_to_string(file).ok())?;
    text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

/// Whether the process is to be kept apart, and its own variables. Those are no arguments, which any process could read.
/// The parser's own error could quote one.
fn read_order(connection: &UnixStream) -> Result<(bool, Vec<(String, String)>)> {
    let mut line = Vec::new();
    BufReader::new(connection.take(MAX_VARIABLES)).read_until(b'\n', &mut line)?;
    serde_json::from_slice(&line).ok().context("the adapter left before the process was started")
}

/// The third is the server's own log. They travel with one byte of white space, so the whole stream reads as one JSON value.
fn send_pipes(connection: &UnixStream, stdin: impl AsFd, stdout: impl AsFd) -> io::Result<()> {
    let log = io::stderr();
    let pipes = [stdin.as_fd(), stdout.as_fd(), log.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&pipes));
    sendmsg(connection, &[IoSlice::new(b" ")], &mut control, SendFlags::empty())?;
    Ok(())
}

fn stop_when_closed(mut connection: UnixStream, group: Pid) {
    _ = io::copy(&mut connection, &mut io::sink());
    for signal in [Signal::TERM, Signal::KILL] {
        std::thread::sleep(EXIT_TIMEOUT);
        _ = kill_process_group(group, signal);
    }
}

/// Reaps every child until `server` has ended.
fn wait_for(server: Pid) -> io::Result<Fault> {
    loop {
        if let Some((child, status)) = retry_on_intr(|| wait(WaitOptions::empty()))?
            && child == server
        {
            let killed = || Fault::Killed(status.terminating_signal().unwrap_or_default());
            return Ok(status.exit_status().map_or_else(killed, Fault::Exited));
        }
    }
}
