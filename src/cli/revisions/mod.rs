//! The verbs that read a server's [`stored`] revisions: [`history`] and [`diff`].

mod changes;
pub mod diff;
pub mod history;
mod stored;
