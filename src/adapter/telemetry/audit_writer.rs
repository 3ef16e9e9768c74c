//! Writing the audit lines to stdout in batches, on a thread of their own.

use std::io::Write;

use parking_lot::{Condvar, Mutex};
use serde::Serialize;

use crate::adapter::core::limits::{AUDIT_BACKLOG, AUDIT_PAUSE};

/// What one pause gathers at full speed.
const USUAL_BATCH: usize = 128 << 10;

static WAITING: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static NEWS: Condvar = Condvar::new();

/// Writes what is left when it is dropped.
pub struct AuditWriter(());

impl AuditWriter {
    pub fn start() -> Self {
        std::thread::spawn(|| {
            let mut spare = Vec::new();
            loop {
                NEWS.wait_while(&mut WAITING.lock(), |lines| lines.is_empty());
                flush(&mut spare);
                std::thread::sleep(AUDIT_PAUSE);
            }
        });
        Self(())
    }
}

impl Drop for AuditWriter {
    fn drop(&mut self) {
        flush(&mut Vec::new());
    }
}

/// No line is ever dropped: if stdout is not read, this blocks, and the adapter serves nothing.
pub(super) fn append(line: &impl Serialize) {
    let mut lines = WAITING.lock();
    _ = serde_json::to_writer(&mut *lines, line);
    lines.push(b'\n');
    let is_full = lines.len() > AUDIT_BACKLOG;
    drop(lines);
    if is_full { flush(&mut Vec::new()) } else { _ = NEWS.notify_one() }
}

/// Takes stdout first, which keeps the batches in order. The two buffers take turns, so neither grows anew.
fn flush(spare: &mut Vec<u8>) {
    let mut stdout = std::io::stdout().lock();
    std::mem::swap(&mut *WAITING.lock(), spare);
    _ = stdout.write_all(spare);
    spare.clear();
    spare.shrink_to(USUAL_BATCH);
}
