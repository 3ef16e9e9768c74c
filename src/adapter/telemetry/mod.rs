//! What the adapter tells of its work.
//!
//! Each HTTP request has one [`Record`]. When it has ended, each of its messages becomes an [`audit`]
//! line, counts in the [`metrics`] and ends its span of a [`trace`]. The [`call_stats`] are for rollouts.
//! Results, tokens and the server's error messages appear in none of them.

mod audit;
pub mod audit_log;
mod call_stats;
mod end;
mod metrics;
mod record;
pub mod trace;

pub use call_stats::CallCounter;
pub use metrics::{Gauges, METRICS, MemberGauges};
pub use record::{Record, Source};
