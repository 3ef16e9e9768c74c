//! What the adapter tells of its work.
//!
//! Each HTTP request has one [`Record`]. When it has ended, each of its messages becomes an [`audit`]
//! line, counts in the [`metrics`] and ends its span of a [`trace`]. The [`call_stats`] are for rollouts.
//! Results, tokens and the server's error messages appear in none of them.

mod audit;
mod audit_writer;
mod call_stats;
mod end;
mod metrics;
mod record;
pub mod trace;

pub use audit_writer::AuditWriter;
pub use call_stats::CallCounter;
pub use metrics::{Gauges, METRICS};
pub use record::{Record, Source};
