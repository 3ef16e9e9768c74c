//! Shedding load before the kernel kills the adapter.
//!
//! The heap itself is counted, so whatever holds memory is covered: a body that waits for the server, a
//! response that waits for its client, a backlog, a connection.

use std::sync::atomic::{AtomicUsize, Ordering};

use cap::Cap;
use mimalloc::MiMalloc;

use super::limits::SMALL_MESSAGE;

#[global_allocator]
static HEAP: Cap<MiMalloc> = Cap::new(MiMalloc, usize::MAX);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

pub fn set_limit(mebibytes: usize) {
    LIMIT.store(mebibytes.saturating_mul(1 << 20), Ordering::Relaxed);
}

pub fn limit() -> usize {
    LIMIT.load(Ordering::Relaxed)
}

pub fn used() -> usize {
    HEAP.allocated()
}

/// Large requests are the first to go: nothing has been done for them yet, and each will be copied once
/// and may be answered at length. That leaves room for the small ones.
pub fn takes_request(size: usize) -> bool {
    fits(size, if size > SMALL_MESSAGE { 2 } else { 6 })
}

/// Whether even the smallest request is refused.
pub fn is_short() -> bool {
    !takes_request(0)
}

/// Whether a message from the server, of which this much is held, may grow and be copied.
pub fn takes_response(held: usize) -> bool {
    held <= SMALL_MESSAGE || fits(held, 5)
}

/// The last eighths are for the program, the allocator's waste and the sockets' buffers.
fn fits(more: usize, eighths: usize) -> bool {
    used().saturating_add(more) <= limit() / 8 * eighths
}
