//! The pipes of one server process.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufWriter};
use tokio::net::unix::pipe;
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc};
use tokio::time::timeout;

use super::calls::CallTable;
use super::early_output::EarlyOutput;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::memory::Claim;
use crate::adapter::core::people::Credential;
use crate::adapter::telemetry::METRICS;
use crate::contract::Fault;
use crate::launcher::{Launcher, Process};
use crate::protocol::lines::{Line, Lines};
use crate::protocol::message::Message;
use crate::protocol::outline::Outline;

const READ_SIZE: usize = 16 << 10;
/// How far apart the end of a process and the end of its output may be.
const EXIT_OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);

/// The way into a process's standard input.
#[derive(Clone)]
pub struct Stdin {
    queue: mpsc::Sender<Queued>,
    /// What is queued outlives its request and so is nobody's, and only one large message may be.
    large: Arc<Mutex<()>>,
}

type Queued = (Vec<u8>, Option<OwnedMutexGuard<()>>);

impl Stdin {
    /// Says whether there was room.
    pub fn try_send(&self, message: Vec<u8>) -> bool {
        self.queue.try_send((message, None)).is_ok()
    }

    pub async fn send(&self, message: Vec<u8>) -> Result<(), Fault> {
        let is_large = message.len() > limits::SMALL_MESSAGE;
        let turn = if is_large { Some(Box::pin(self.large.clone().lock_owned()).await) } else { None };
        self.queue.send((message, turn)).await.map_err(|_| Fault::Stopped)
    }
}

pub async fn spawn(
    launcher: &Launcher,
    credential: Option<&Credential>,
    calls: Arc<CallTable>,
) -> Result<Stdin, Fault> {
    let (mut process, stdin, stdout, log) = launcher
        .start(credential.and_then(Credential::variable))
        .await
        .inspect_err(|_| METRICS.server_failures.inc())?;
    METRICS.process_starts.inc();
    let (sender, queue) = mpsc::channel(limits::STDIN_QUEUE);
    let input = Stdin { queue: sender, large: Arc::default() };
    let reader = Reader { calls, stdin: input.clone() };
    // A person's own process could print their credential.
    let early = EarlyOutput::to(credential.is_none().then_some(log));
    tokio::spawn(async move {
        tokio::select! {
            fault = reader.until_end(&mut process, stdout, early) => reader.calls.close(fault),
            () = write(stdin, queue) => {}
            _ = reader.calls.closed() => {}
        }
        METRICS.count_exit(&reader.calls.fault().unwrap_or(Fault::Stopped));
        process.stop().await;
    });
    Ok(input)
}

/// Goes on after a write fails, because it is the reader that learns why.
async fn write(stdin: pipe::Sender, mut queue: mpsc::Receiver<Queued>) {
    let mut stdin = BufWriter::new(stdin);
    while let Some((mut message, _turn)) = queue.recv().await {
        message.push(b'\n');
        if stdin.write_all(&message).await.is_ok() && queue.is_empty() {
            _ = stdin.flush().await;
        }
    }
}

struct Reader {
    calls: Arc<CallTable>,
    stdin: Stdin,
}

impl Reader {
    /// An answer that was written just before the process ended is still delivered.
    async fn until_end(&self, process: &mut Process, stdout: pipe::Receiver, early: EarlyOutput) -> Fault {
        let mut reading = std::pin::pin!(self.read(stdout, early));
        tokio::select! {
            () = &mut reading => timeout(EXIT_OUTPUT_TIMEOUT, process.ended()).await.unwrap_or(Fault::ClosedOutput),
            fault = process.ended() => {
                _ = timeout(EXIT_OUTPUT_TIMEOUT, reading).await;
                fault
            }
        }
    }

    async fn read(&self, mut stdout: pipe::Receiver, mut early: EarlyOutput) {
        let (mut lines, mut buffer) = (Lines::default(), BytesMut::new());
        loop {
            buffer.reserve(READ_SIZE);
            if !matches!(stdout.read_buf(&mut buffer).await, Ok(1..)) {
                return early.write(&buffer).await;
            }
            let limit = self.calls.shared.policy.response_size();
            let room = if Claim::default().response(None, buffer.len()) {
                limit
            } else {
                limit.min(limits::SMALL_MESSAGE)
            };
            while let Some(line) = lines.next(&mut buffer, room) {
                match line {
                    Line::Whole(text) if text.trim_ascii().is_empty() => {}
                    Line::Whole(text) => match Message::parse(&text) {
                        Ok(message) => {
                            if matches!(message, Message::Response(..)) {
                                early.close();
                            }
                            self.deliver(message);
                        }
                        Err(_) => {
                            self.salvage(&text);
                            if self.calls.answers() > 0 {
                                early.close();
                            }
                            early.write(&text).await;
                        }
                    },
                    Line::TooLong(outline) if outline.length() <= limit => {
                        self.drop_line(outline, Failure::NoMemory)
                    }
                    Line::TooLong(outline) => self.drop_line(outline, Failure::ResponseTooLarge(limit)),
                }
            }
            // Or the memory of the largest message so far would be kept for the life of the process.
            if buffer.is_empty() && buffer.try_reclaim(16 * READ_SIZE) {
                buffer = BytesMut::new();
            }
        }
    }

    /// Waiting for room in the input here could deadlock with a server that is waiting to write.
    fn deliver(&self, message: Message) {
        if let Some(response) = self.calls.deliver(message, None) {
            self.stdin.try_send(response);
        }
    }

    /// A banner that ends in no line feed shares its line with the first answer. A later such line may be
    /// a log that quotes some other response, whose id could be another caller's.
    fn salvage(&self, text: &Bytes) {
        let messages = Message::salvage(text);
        if !messages.is_empty() {
            return messages.into_iter().for_each(|message| self.deliver(message));
        }
        let rest = text.slice(memchr::memchr(b'{', text).unwrap_or(0)..);
        match Message::parse(&rest) {
            Ok(message @ Message::Response(..)) if self.calls.answers() == 0 => {
                self.drop_line(Outline::default(), Failure::InvalidResponse);
                self.deliver(message);
            }
            _ => self.drop_line(Outline::of(text), Failure::InvalidResponse),
        }
    }

    /// The line itself is not logged: it may hold a credential.
    fn drop_line(&self, outline: Outline, failure: Failure) {
        if let Some(number) = outline.answers().and_then(|id| id.number()) {
            return self.calls.finish(number, Err(failure));
        }
        METRICS.stray_lines.inc();
        let count = METRICS.stray_lines.get();
        if count.is_power_of_two() {
            tracing::warn!(
                count,
                "dropped a line on the server's stdout that is not MCP: servers must log to stderr"
            );
        }
    }
}
