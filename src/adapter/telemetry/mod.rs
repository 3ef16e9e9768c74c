//! What the adapter tells of its work.
//!
//! Each HTTP request has one [`Record`]. When it has ended, each of its messages becomes an [`audit`]
//! line, counts in the [`metrics`] and ends its span of a [`trace`]. The [`call_stats`] are for rollouts,
//! and the [`activity`] for scaling and sleep.
//! Results, tokens and the server's error messages appear in none of them. Only a [`tap`] shows whole messages.

mod activity;
mod audit;
pub mod audit_export;
pub mod audit_log;
mod call_stats;
mod end;
mod metrics;
mod record;
pub(super) mod redact;
mod resource;
mod source;
mod stand_in;
mod tap;
pub mod trace;

pub use activity::{ActivityMeter, Use};
pub use call_stats::CallCounter;
pub use metrics::{Gauges, METRICS, MemberGauges};
pub use record::Record;
pub use source::{Routed, Source};
pub use stand_in::STAND_IN_METRICS;
pub use tap::Tap;
