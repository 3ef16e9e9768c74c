//! Reading the calls in flight beside the reconciles. Only a new number of replicas starts one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, stream};
use kube::ResourceExt;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::metrics::METRICS;
use crate::contract::ACTIVITY_PATH;
use crate::controller::context::{Owner, Shared};
use crate::controller::plan::scaling;

const INTERVAL: Duration = Duration::from_secs(2);
const SERVERS_AT_ONCE: usize = 64;

/// For ever.
pub async fn follow(shared: Arc<Shared>) {
    let mut ticks = interval(INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let all = Vec::from_iter(shared.loads.0.lock().keys().cloned());
        stream::iter(all)
            .for_each_concurrent(SERVERS_AT_ONCE, async |uid| _ = read(&shared, &uid).await)
            .await;
        METRICS.calls_in_flight.reset();
        for (scaled, load) in shared.loads.0.lock().values() {
            let labels = [scaled.server.namespace().unwrap_or_default(), scaled.server.name_any()];
            METRICS.calls_in_flight.with_label_values(&labels).set(load.demand().mean.round() as i64);
        }
    }
}

async fn read(shared: &Shared, uid: &str) -> Option<()> {
    let asked = shared.loads.0.lock().get(uid)?.0.clone();
    let readings = join_all(asked.pods.iter().map(async |(pod, address)| {
        let answer = timeout(INTERVAL, asked.tls.ask(*address, ACTIVITY_PATH, 1024)).await;
        (pod.clone(), answer.ok().and_then(Result::ok))
    }))
    .await;
    let mut all = shared.loads.0.lock();
    let (scaled, load) = all.get_mut(uid)?;
    let server = &scaled.server;
    load.record(server.spec.active_autoscaling()?, readings, Instant::now());
    let current = server.status.as_ref()?.desired_replicas?;
    if scaling::desired(server, scaled.pods.len(), load.demand())? != current {
        shared.wake(Owner::of(server));
    }
    Some(())
}
