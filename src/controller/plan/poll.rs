//! How soon a server is looked at again. What is looked at sooner than a stalled one goes before routine passes.

use std::time::Duration;

pub const POLL_UNDERWAY: Duration = Duration::from_secs(1);
pub const POLL_MEMBERS: Duration = Duration::from_secs(2);
pub const POLL_STALLED: Duration = Duration::from_secs(10);
pub const POLL_SETTLED: Duration = Duration::from_secs(60);
