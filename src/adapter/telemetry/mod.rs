//! What the adapter tells of its work.
//!
//! Each HTTP request has one [`Record`]. When it has ended, each of its messages becomes an [`audit`]
//! line, counts in the [`metrics`] and ends its span of a [`trace`]. The [`vitals`] are for rollouts.
//! Results, tokens and the server's error messages appear in none of them.

mod audit;
mod journal;
mod metrics;
mod record;
pub mod trace;
pub mod vitals;

pub use journal::Journal;
pub use metrics::METRICS;
pub use record::Record;
