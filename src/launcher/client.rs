//! The adapter's end of the launcher's socket.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::contract::Fault;

const CONNECT_INTERVAL: Duration = Duration::from_millis(20);
const MAX_ENDING: u64 = 1024;

/// The launcher at a socket, with a bound on the processes that exist at once.
pub struct Launcher {
    socket: PathBuf,
    places: Arc<Semaphore>,
    /// Whether each process is kept from the others' memory and variables.
    is_apart: bool,
}

/// A running server process. Dropping it stops the process.
pub struct Process {
    connection: UnixStream,
    ending: Vec<u8>,
    _place: OwnedSemaphorePermit,
}

impl Process {
    /// Waits until the process has ended, and says how.
    pub async fn ended(&mut self) -> Fault {
        let mut rest = (&mut self.connection).take(MAX_ENDING);
        _ = rest.read_to_end(&mut self.ending).await;
        serde_json::from_slice(&self.ending).unwrap_or(Fault::LauncherGone)
    }

    /// Keeps its place until it is gone, with all that it started.
    pub async fn stop(mut self) {
        _ = self.connection.shutdown().await;
        self.ended().await;
    }
}

impl Launcher {
    pub fn new(socket: PathBuf, most_processes: usize, is_apart: bool) -> Self {
        Self { socket, is_apart, places: Arc::new(Semaphore::new(most_processes)) }
    }

    /// Starts a process, and returns it with its stdin, its stdout and its log. Waits for one that is ending to make
    /// room, and for as long as the launcher is not there, as when the server's container is still starting.
    pub async fn start(
        &self,
        variable: Option<(&str, &str)>,
    ) -> Result<(Process, pipe::Sender, pipe::Receiver, File), Fault> {
        let _place = self.places.clone().acquire_owned().await.map_err(|_| Fault::Stopped)?;
        let mut connection = loop {
            match UnixStream::connect(&self.socket).await {
                Ok(connection) => break connection,
                Err(_) => tokio::time::sleep(CONNECT_INTERVAL).await,
            }
        };
        let line = format!("{}\n", serde_json::json!([self.is_apart, variable.as_slice()]));
        connection.write_all(line.as_bytes()).await.map_err(|_| Fault::LauncherGone)?;
        let received = connection.async_io(Interest::READABLE, || receive_pipes(&connection)).await;
        let (first_byte, pipes) = received.map_err(|_| Fault::LauncherGone)?;
        let mut process = Process { connection, ending: vec![first_byte], _place };
        let Ok([stdin, stdout, log]) = <[OwnedFd; 3]>::try_from(pipes) else {
            return Err(process.ended().await);
        };
        let unusable = |error: io::Error| Fault::CannotStart(error.to_string());
        Ok((
            process,
            pipe::Sender::from_owned_fd(stdin).map_err(unusable)?,
            pipe::Receiver::from_owned_fd(stdout).map_err(unusable)?,
            File::from_std(log.into()),
        ))
    }
}

fn receive_pipes(connection: &UnixStream) -> io::Result<(u8, Vec<OwnedFd>)> {
    let mut byte = [0];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(connection, &mut [IoSliceMut::new(&mut byte)], &mut control, RecvFlags::empty())?;
    let mut pipes = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            pipes.extend(received);
        }
    }
    Ok((byte[0], pipes))
}
