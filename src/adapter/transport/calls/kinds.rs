//! The kinds of call, of link and of event that decide where a message goes.

use crate::adapter::core::reply::Outcome;
use crate::protocol::message::{Id, Invocation};

/// Why a request is made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Call,
    /// A call whose client can be asked questions.
    Asking,
    /// A legacy session's GET stream, which is no request at all.
    Inbox,
    /// One listener for a legacy server's changes, which is no request either.
    Changes,
    /// Stays open without keeping the server busy.
    Listen,
    /// The adapter's own handshake or probe, which a server answers at once.
    Housekeeping,
    /// The adapter's own list or check, which may keep the server busy.
    OwnCall,
}

impl Purpose {
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Asking)
    }

    pub(super) fn keeps_server_busy(self) -> bool {
        self.is_call() || self == Self::OwnCall
    }
}

/// Who uses a link, which decides the fate of a message that names no call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    /// It could be for anyone, so it is for nobody.
    Everyone,
    /// One modern caller: it is for the only call that it can be about.
    Caller,
    /// One call at a time, of anonymous clients, who cannot be told apart. The link ends if a call is
    /// abandoned, or that call's late question would reach the next.
    OneCall,
    /// One legacy client: any of its streams will do.
    Session,
}

/// What a call hears from the server.
#[derive(Debug)]
pub enum Event {
    Notification(Invocation),
    /// A legacy server's request to the client.
    Question(Id, Invocation),
    Outcome(Outcome),
}
