//! Carrying a client's request to the server, translated if their eras differ.

mod feed;
mod legacy_call;
mod listen;
mod modern_call;
mod parked;
mod questions;
mod rounds;
mod tasks;
mod watch;

pub use feed::{Feed, LinkFeed};
pub use legacy_call::{LegacyClient, legacy_call};
pub use listen::{Listening, acknowledgement, end_of_listen, filter_of};
pub use modern_call::{modern_call, modern_notification};
pub use parked::ParkedCalls;
pub use questions::{Asker, Questions};
pub use rounds::{Upstream, in_rounds};
pub use tasks::{Followed, task_replica};
pub use watch::watch;

use super::server::Server;
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::{Outbox, Outcome};
use crate::adapter::transport::{Call, Event};
use crate::protocol::message::{Id, Invocation};
use crate::protocol::translate::passes_log_level;

/// The two ends of one request, and the places where it waits for a client's answer.
#[derive(Clone, Copy)]
pub struct Bridge<'r> {
    pub context: &'r CallContext<'r>,
    pub outbox: &'r Outbox,
    pub server: &'r Server,
    pub parked: &'r ParkedCalls,
    pub questions: &'r Questions,
    /// Whether the answer is a page of tools, which is screened before any translation changes their digests.
    pub lists_tools: bool,
}

/// What stops a call's flow of notifications.
enum Pause {
    Question(Id, Invocation),
    Outcome(Outcome),
}

impl Bridge<'_> {
    /// Passes a call's notifications on, with logs from `log_level` up, until something else comes.
    async fn relay(&self, call: &mut Call, log_level: Option<usize>) -> Pause {
        loop {
            match call.next().await {
                Event::Notification(notification) if passes_log_level(&notification, log_level) => {
                    self.outbox.notify(&notification).await
                }
                Event::Notification(_) => {}
                Event::Question(id, question) => return Pause::Question(id, question),
                Event::Outcome(Ok(page)) if self.lists_tools => {
                    return Pause::Outcome(Ok(self.server.live_lists.screen(page)));
                }
                Event::Outcome(outcome) => return Pause::Outcome(outcome),
            }
        }
    }

    /// The same for a modern server, which asks only through results.
    async fn relay_to_end(&self, mut call: Call, log_level: Option<usize>) -> Outcome {
        match self.relay(&mut call, log_level).await {
            Pause::Outcome(outcome) => outcome,
            Pause::Question(..) => Err(Failure::InvalidResponse),
        }
    }
}
