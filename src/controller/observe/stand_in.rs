//! What the namespace's stand-in says of a server.

use std::time::Duration;

use kube::ResourceExt;
use tokio::time::timeout;

use crate::controller::context::{Cluster, Seen};
use crate::controller::plan::StandIn;

/// A new leader must not take a stand-in that it has yet to ask for one that is down.
const FIRST_POLL: Duration = Duration::from_secs(3);

/// `policy` is the digest of the one that it should have.
pub async fn stand_in(cluster: Cluster<'_>, policy: &str) -> StandIn {
    let link =
        cluster.server.active_sleep().and_then(|_| cluster.context.stand_ins.get(&cluster.namespace()));
    let Some(mut seen) = link.map(|link| link.seen.subscribe()) else { return StandIn::default() };
    _ = timeout(FIRST_POLL, async { _ = seen.wait_for(Seen::is_settled).await }).await;
    StandIn { policy: policy.into(), ..seen.borrow().of(&cluster.server.name_any()) }
}
