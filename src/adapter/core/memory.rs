//! Shedding load before the kernel kills the adapter.
//!
//! The heap itself is counted, so whatever holds memory is covered. Open streams are set aside first. What
//! callers' messages hold of the rest is in a ledger, so that the caller who holds most gives way.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use cap::Cap;
use mimalloc::MiMalloc;

use super::failure::Failure;
use super::limits::{self, SMALL_MESSAGE};
use super::shares::{Claimant, Ledger, Share};

/// A message up to this size is not worth an entry in the ledger.
const PETTY: usize = 4 << 10;

#[global_allocator]
static HEAP: Cap<MiMalloc> = Cap::new(MiMalloc, usize::MAX);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
static SET_ASIDE: AtomicUsize = AtomicUsize::new(0);
static MESSAGES: LazyLock<Ledger> = LazyLock::new(|| Ledger::new(Failure::MEMORY));

pub fn set_limit(mebibytes: usize) {
    LIMIT.store(mebibytes.saturating_mul(1 << 20), Ordering::Relaxed);
}

pub fn limit() -> usize {
    LIMIT.load(Ordering::Relaxed)
}

pub fn used() -> usize {
    HEAP.allocated()
}

/// How many streams of this size the memory carries, with a quarter left for calls.
pub fn stream_limit(each: usize) -> usize {
    limits::STREAMS.min(limit() / 4 * 3 / each)
}

/// How full the memory may be for each use, in eighths. The last two are for the program, the allocator's waste
/// and the sockets' buffers.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// The first to go: nothing has been done for it yet, and it may be answered at length.
    LargeRequestOrStream = 2,
    /// The same from a caller who holds little.
    Modest = 4,
    Response = 5,
    SmallRequest = 6,
}

/// By how much `more` bytes would pass the mark.
fn lacking(more: usize, purpose: Use) -> usize {
    let streams = SET_ASIDE.load(Ordering::Relaxed);
    let mark = streams + limit().saturating_sub(streams) / 8 * purpose as usize;
    used().saturating_add(more).saturating_sub(mark)
}

/// A caller who holds no more than this is not the cause of a shortage, and never gives way.
fn little() -> usize {
    limit() / 128
}

fn make_room(claimant: Option<&Claimant>, more: usize, purpose: Use) -> Result<(), Failure> {
    if lacking(more, purpose) == 0 {
        return Ok(());
    }
    let caller = claimant.map(Claimant::caller);
    let would_hold = more + caller.map_or(0, |it| MESSAGES.held_by(it));
    let is_modest = purpose == Use::LargeRequestOrStream && would_hold <= little();
    let lacking = lacking(more, if is_modest { Use::Modest } else { purpose });
    MESSAGES.make_room(caller, would_hold.max(little()), lacking)
}

/// If a port may not keep all of its idle connections just now: how many, and for how long any.
pub fn spared_connections() -> Option<(usize, Duration)> {
    if lacking(0, Use::LargeRequestOrStream) == 0 {
        None
    } else if lacking(0, Use::SmallRequest) == 0 {
        let most = limit() / 8 / (2 * limits::HEADER_BYTES);
        Some((limits::SPARED_CONNECTIONS.max(most), limits::NEW_CONNECTION))
    } else {
        Some((limits::SPARED_CONNECTIONS, Duration::ZERO))
    }
}

/// The memory of one message, as its size becomes known.
#[derive(Default)]
pub struct Claim(Option<Share>);

impl Claim {
    /// For bytes that are held already.
    pub fn of(claimant: &Claimant, size: usize) -> Self {
        Self((size > PETTY).then(|| MESSAGES.add(claimant, size)))
    }

    pub fn is_petty(&self) -> bool {
        self.0.is_none()
    }

    /// Makes room for a request of this size, which will be copied once.
    pub fn request(&mut self, claimant: &Claimant, size: usize) -> Result<(), Failure> {
        let purpose = if size > SMALL_MESSAGE { Use::LargeRequestOrStream } else { Use::SmallRequest };
        make_room(Some(claimant), size, purpose)?;
        *self = Self::of(claimant, 2 * size);
        Ok(())
    }

    /// Makes room for a message from the server, of which this much is held, to grow and be copied.
    /// Says whether there is any. Until its end, it is not known whose a line on stdio is.
    pub fn response(&mut self, claimant: Option<&Claimant>, held: usize) -> bool {
        *self = claimant.map(|it| Self::of(it, held)).unwrap_or_default();
        held <= SMALL_MESSAGE || make_room(claimant, held, Use::Response).is_ok()
    }

    /// For a notification that joins a backlog, which then has the size `waiting`. None if there is no room.
    pub fn notification(claimant: Option<&Claimant>, size: usize, waiting: usize) -> Option<Self> {
        if waiting > SMALL_MESSAGE {
            make_room(claimant, size, Use::Response).ok()?;
        }
        Some(Self(claimant.filter(|_| waiting > PETTY).map(|it| MESSAGES.add(it, size))))
    }
}

/// The memory of one open stream.
pub struct StreamClaim {
    set_aside: usize,
    _subscriptions: Share,
}

impl StreamClaim {
    /// `subscriptions` is the size of what it asks to hear of, which is kept in three places.
    pub fn new(claimant: &Claimant, set_aside: usize, subscriptions: usize) -> Result<Self, Failure> {
        let size = 3 * subscriptions.max(1);
        make_room(Some(claimant), size, Use::LargeRequestOrStream)?;
        SET_ASIDE.fetch_add(set_aside, Ordering::Relaxed);
        Ok(Self { set_aside, _subscriptions: MESSAGES.add(claimant, size) })
    }
}

impl Drop for StreamClaim {
    fn drop(&mut self) {
        SET_ASIDE.fetch_sub(self.set_aside, Ordering::Relaxed);
    }
}
