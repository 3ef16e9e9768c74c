//! Noticing that a link's server has died or hangs.

use std::time::Duration;

use tokio::time::sleep;

use super::connect::fault_of;
use super::link::Link;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::transport::CallTable;
use crate::contract::Fault;
use crate::protocol::Era;
use crate::protocol::json::Object;
use crate::protocol::names::method;

/// Probes the server every `interval` until it fails. `busy_before` says whether the server has a
/// call in flight that was sent before the given number.
pub async fn watch(
    link: &Link,
    interval: Duration,
    owns_process: bool,
    busy_before: impl Fn(u64) -> bool,
) -> Fault {
    let calls = &link.channel.calls;
    let probe = if link.profile.era == Era::Modern { method::DISCOVER } else { method::PING };
    let probing = async {
        loop {
            sleep(interval).await;
            let sent = CallTable::next_number();
            tokio::select! {
                outcome = link.ask(probe, Object::default()) => match outcome {
                    Ok(_) | Err(Failure::Rpc(_) | Failure::ResponseTooLarge(_) | Failure::NoMemory) => {}
                    Err(failure) => return fault_of(&failure),
                },
                () = overdue(|| busy_before(sent), || calls.answers()) => return Fault::Hung,
            }
        }
    };
    let fault = tokio::select! {
        fault = calls.closed() => fault,
        fault = probing => fault,
    };
    // A process is ours to end. An HTTP server's other requests may yet succeed.
    if owns_process {
        calls.close(fault.clone());
    }
    fault
}

/// A server that does one thing at a time cannot answer a probe before the calls ahead of it, and
/// those end at their timeout at the latest. Calls behind the probe are no excuse.
async fn overdue(busy: impl Fn() -> bool, answers: impl Fn() -> u64) {
    loop {
        let (was_busy, answered) = (busy(), answers());
        sleep(limits::ANSWER_TIMEOUT).await;
        if !was_busy && answers() == answered {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_server_gets_its_full_patience_after_the_calls_ahead_of_the_probe() {
        let start = Instant::now();
        overdue(|| start.elapsed() < 5 * limits::ANSWER_TIMEOUT, || 0).await;
        assert_eq!(start.elapsed(), 6 * limits::ANSWER_TIMEOUT);
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_answers_others_is_not_hung() {
        let start = Instant::now();
        overdue(|| false, || start.elapsed().min(3 * limits::ANSWER_TIMEOUT).as_secs()).await;
        assert_eq!(start.elapsed(), 4 * limits::ANSWER_TIMEOUT);
    }
}
