//! Looking people over: for old keys, for grants that have ended, and for those who are long gone.

use tokio::time::sleep;

use super::core::limits;
use super::state::Broker;
use super::store::Payer;
use super::telemetry::METRICS;

/// For ever. Every replica does it, each in an order of its own.
pub async fn sweep(broker: &Broker) {
    loop {
        let (people, mut ids) = (&broker.people, broker.people.ids());
        METRICS.people.set(ids.len().try_into().unwrap_or(i64::MAX));
        fastrand::shuffle(&mut ids);
        for id in ids {
            let mut person = people.watched(&id);
            let before = person.spec.clone();
            person.tidy();
            if person.is_forgotten() {
                _ = people.forget(&id).await;
            } else if person.spec != before {
                let tidy = people.change(&id, Payer::Nobody, |person| {
                    person.tidy();
                    Ok(())
                });
                _ = tidy.await;
            } else {
                tokio::task::yield_now().await;
                continue;
            }
            sleep(limits::SWEEP_PAUSE).await;
        }
        people.forget_rates();
        broker.forget_exchanged();
        broker.setbacks.lock().retain(|_, (until, _)| until.elapsed().is_zero());
        sleep(limits::SWEEP).await;
    }
}
