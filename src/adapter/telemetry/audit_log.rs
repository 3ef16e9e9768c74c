//! Writing the audit lines to stdout in batches, on a thread of their own. No line is ever dropped: while stdout
//! takes none, they are kept, and requests are refused.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Condvar, Mutex};
use rustix::io::Errno;
use serde::Serialize;
use serde_json::json;

use super::{METRICS, audit_export};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits::{AUDIT_BACKLOG, AUDIT_PAUSE, AUDIT_STALL, FIRST_BACKOFF};
use crate::contract::outcome::UNAUDITED;

/// What one pause gathers at full speed.
const USUAL_BATCH: usize = 128 << 10;
/// A write returns only when all of it is taken, so a slow reader shows its progress in small ones.
const ONE_WRITE: usize = 16 << 10;

struct Log {
    waiting: Vec<u8>,
    /// While a batch is being written, when stdout last took some of it.
    progress: Option<Instant>,
    error: Option<Errno>,
    /// Requests that were turned away for it. They get one line between them, or they would fill the memory.
    refused: u64,
}

static LOG: Mutex<Log> = Mutex::new(Log { waiting: Vec::new(), progress: None, error: None, refused: 0 });
static NEWS: Condvar = Condvar::new();

impl Log {
    fn is_stuck(&self) -> bool {
        self.error.is_some() || self.progress.is_some_and(|last| last.elapsed() > AUDIT_STALL)
    }

    fn push(&mut self, line: &impl Serialize) {
        let start = self.waiting.len();
        _ = serde_json::to_writer(&mut self.waiting, line);
        audit_export::send(&self.waiting[start..]);
        self.waiting.push(b'\n');
    }
}

pub(super) fn append(line: &impl Serialize) {
    LOG.lock().push(line);
    NEWS.notify_all();
}

/// Why no line can be written just now. It completes "The audit log cannot be written: ...".
pub fn fault() -> Option<String> {
    let log = LOG.lock();
    log.is_stuck().then(|| log.error.map_or("stdout is not being read".into(), |error| error.to_string()))
}

pub fn is_keeping_up() -> bool {
    let log = LOG.lock();
    log.waiting.len() <= AUDIT_BACKLOG && !log.is_stuck()
}

/// Holds a request back while stdout is slow, and refuses it if that has stopped.
pub async fn catch_up() -> Result<(), Failure> {
    while !is_keeping_up() {
        if let Some(cause) = fault() {
            METRICS.count_refusal(UNAUDITED);
            let mut log = LOG.lock();
            log.refused += 1;
            if log.refused == 1 {
                // Nobody may be reading stderr either, and this thread must go on answering the probes.
                thread::spawn(move || {
                    tracing::error!("cannot write the audit log, so requests are refused: {cause}")
                });
            }
            return Err(Failure::Unaudited);
        }
        tokio::time::sleep(AUDIT_PAUSE).await;
    }
    Ok(())
}

/// When it is dropped, it waits so long for the last lines to be written.
pub struct AuditWriter(Duration);

impl AuditWriter {
    pub fn start(patience: Duration) -> Self {
        thread::spawn(|| {
            // The two buffers take turns, so neither grows anew.
            let mut batch = Vec::new();
            loop {
                take_batch(&mut batch);
                write(&batch);
                batch.clear();
                batch.shrink_to(USUAL_BATCH);
                end_batch();
                thread::sleep(AUDIT_PAUSE);
            }
        });
        Self(patience)
    }
}

impl Drop for AuditWriter {
    fn drop(&mut self) {
        let is_done = |log: &Log| log.waiting.is_empty() && log.progress.is_none();
        let mut log = LOG.lock();
        NEWS.wait_while_for(&mut log, |log| !is_done(log) && log.error != Some(Errno::PIPE), self.0);
        if !is_done(&log) {
            tracing::error!("stopping with audit lines that could not be written");
        }
    }
}

fn take_batch(batch: &mut Vec<u8>) {
    let mut log = LOG.lock();
    NEWS.wait_while(&mut log, |log| log.waiting.is_empty());
    std::mem::swap(&mut log.waiting, batch);
    log.progress = Some(Instant::now());
}

/// Returns once every byte is written, however long that takes. Each write ends with a line, if it can.
fn write(mut rest: &[u8]) {
    while !rest.is_empty() {
        let line_end = rest.get(ONE_WRITE..).and_then(|beyond| memchr::memchr(b'\n', beyond));
        match rustix::io::write(
            std::io::stdout(),
            &rest[..line_end.map_or(rest.len(), |at| ONE_WRITE + at + 1)],
        ) {
            Ok(written) => {
                rest = &rest[written..];
                let mut log = LOG.lock();
                (log.progress, log.error) = (Some(Instant::now()), None);
            }
            Err(Errno::AGAIN | Errno::INTR) => thread::sleep(AUDIT_PAUSE),
            Err(error) => {
                LOG.lock().error = Some(error);
                NEWS.notify_all();
                thread::sleep(FIRST_BACKOFF);
            }
        }
    }
}

fn end_batch() {
    let mut log = LOG.lock();
    log.progress = None;
    let count = std::mem::take(&mut log.refused);
    if count > 0 {
        let timestamp = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        log.push(&json!({"audit": true, "timestamp": timestamp, "decision": "deny", "outcome": UNAUDITED, "count": count}));
        thread::spawn(move || tracing::info!(refused = count, "the audit log is being written again"));
    }
    NEWS.notify_all();
}
