//! What a legacy client sets after its handshake, and so cannot be in its session id.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::adapter::failure::Failure;
use crate::adapter::limits;
use crate::adapter::route::tokens::SessionId;
use crate::protocol::message::Invocation;
use crate::protocol::names::method;
use crate::protocol::translate::severity;

/// About what an entry, or one URI in it, takes beyond its text.
const OVERHEAD: usize = 64;

#[derive(Clone)]
pub enum Change {
    Subscribe(String),
    Unsubscribe(String),
    LogLevel(usize),
}

impl Change {
    pub fn asked_by(request: &Invocation) -> Option<Result<Self, Failure>> {
        let text = |key| request.params.read::<String>(key);
        let (change, help) = match request.method.as_str() {
            method::SUBSCRIBE => (text("uri").map(Self::Subscribe), "Set params.uri"),
            method::UNSUBSCRIBE => (text("uri").map(Self::Unsubscribe), "Set params.uri"),
            method::SET_LEVEL => (
                text("level").and_then(|level| severity(&level)).map(Self::LogLevel),
                "Set params.level, from debug to emergency",
            ),
            _ => return None,
        };
        Some(change.ok_or_else(|| Failure::invalid_params(help)))
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Notes {
    pub subscriptions: BTreeSet<String>,
    pub log_level: Option<usize>,
    /// The Unix time of the last change.
    written: u64,
}

impl Notes {
    fn size(&self) -> usize {
        OVERHEAD + self.subscriptions.iter().map(|uri| uri.len() + OVERHEAD).sum::<usize>()
    }
}

/// The notes of all sessions.
#[derive(Default)]
pub struct Notebook {
    pub pages: HashMap<SessionId, Notes>,
    size: usize,
}

impl Notebook {
    pub fn write(&mut self, session: SessionId, change: Change, now: u64) -> Result<(), Failure> {
        let mut notes = Notes { written: now, ..self.pages.get(&session).cloned().unwrap_or_default() };
        match change {
            Change::Subscribe(uri) => _ = notes.subscriptions.insert(uri),
            Change::Unsubscribe(uri) => _ = notes.subscriptions.remove(&uri),
            Change::LogLevel(level) => notes.log_level = Some(level),
        }
        if notes.size() > limits::SESSION_NOTES {
            return Err(Failure::invalid_params(
                "This session has too many subscriptions: unsubscribe from some",
            ));
        }
        self.put(session, notes, now);
        Ok(())
    }

    /// Makes room by dropping the older half, so that the cost of doing so is spread over many writes.
    pub fn put(&mut self, session: SessionId, notes: Notes, now: u64) {
        if self.size + notes.size() > limits::ALL_NOTES {
            let mut newest_first: Vec<_> = self.pages.drain().collect();
            newest_first.sort_by_key(|(_, notes)| std::cmp::Reverse(notes.written));
            self.size = 0;
            for (session, notes) in newest_first {
                if self.size < limits::ALL_NOTES / 2
                    && notes.written + limits::SESSION_LIFETIME.as_secs() > now
                {
                    self.size += notes.size();
                    self.pages.insert(session, notes);
                }
            }
        }
        self.size += notes.size();
        self.size -= self.pages.insert(session, notes).map_or(0, |replaced| replaced.size());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_notebook_stays_within_its_limit_and_keeps_the_newest() {
        let (mut notebook, long) =
            (Notebook::default(), || Change::Subscribe("x".repeat(limits::SESSION_NOTES / 2)));
        for session in 0..1000 {
            notebook.write(session, long(), session).unwrap();
            assert!(notebook.pages.values().map(Notes::size).sum::<usize>() <= limits::ALL_NOTES);
        }
        assert!(notebook.pages.contains_key(&900) && !notebook.pages.contains_key(&0));
        assert!(notebook.write(999, Change::Subscribe("y".repeat(limits::SESSION_NOTES / 2)), 1000).is_err());
        assert_eq!(notebook.pages[&999].subscriptions.len(), 1);
    }
}
