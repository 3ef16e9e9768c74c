//! Noticing that a link's server has died or hangs. Any answer shows life, be it an error.

use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::handshake::fault_of;
use super::link::Link;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::transport::{CallTable, Transport};
use crate::contract::Fault;
use crate::protocol::json::Object;

/// Checks the server every `interval`, or once `hurry` ends, until it fails. `busy_before` says whether the server may be
/// working on a call that was sent before the given number.
pub async fn watch<F: Future>(
    link: &Link,
    transport: &Transport,
    interval: Duration,
    hurry: impl Fn() -> F,
    busy_before: impl Fn(u64) -> bool,
) -> Fault {
    let calls = &link.channel.calls;
    let probing = async {
        let mut quiet = (Instant::now(), calls.answers());
        let (mut asked, mut answers) = quiet;
        loop {
            let is_costly = link.ignores_ping.load(Ordering::Relaxed);
            _ = timeout(
                if is_costly { interval.max(limits::LIST_PROBE_INTERVAL) } else { interval },
                hurry(),
            )
            .await;
            // Clients need every request that such a server allows, so it is asked only when their calls hang or fail.
            if transport.is_rate_limited() && !transport.is_failing() {
                let takes_connections = match reach(transport).await {
                    Ok(takes) => takes,
                    Err(fault) => return fault,
                };
                if quiet.1 != calls.answers() || !busy_before(u64::MAX) {
                    quiet = (Instant::now(), calls.answers());
                }
                if takes_connections && quiet.0.elapsed() < limits::SPARING_INTERVAL.min(calls.timeout() / 2)
                {
                    continue;
                }
            }
            // A server beside the adapter logs each request. That it takes connections will do, unless it keeps a call waiting.
            if transport.carries_headers() && transport.remote().is_none() && !transport.is_failing() {
                let takes_connections = match reach(transport).await {
                    Ok(takes) => takes,
                    Err(fault) => return fault,
                };
                let has_answered = std::mem::replace(&mut answers, calls.answers()) != answers;
                let is_well = takes_connections && (has_answered || !busy_before(u64::MAX));
                if is_well && asked.elapsed() < limits::QUIET_PROBE_INTERVAL {
                    continue;
                }
            }
            if let Err(fault) = check(link, &busy_before).await {
                return fault;
            }
            (asked, answers) = (Instant::now(), calls.answers());
        }
    };
    let fault = tokio::select! {
        fault = calls.closed() => fault,
        fault = probing => fault,
    };
    // A process is ours to end. An HTTP server's other requests may yet succeed.
    if transport.owns_process() {
        calls.close(fault.clone());
    }
    fault
}

/// False for a server in the pod whose queue of connections is full, as a frozen one's soon is.
async fn reach(transport: &Transport) -> Result<bool, Fault> {
    let patience = transport.remote().map_or(limits::PROBE_INTERVAL, |_| Duration::MAX);
    timeout(patience, transport.reach()).await.map_or(Ok(false), |reached| reached.map(|()| true))
}

/// Waits for a sign of life. A server that gives none to the probe is asked for a list, as a client would.
pub async fn check(link: &Link, busy_before: impl Fn(u64) -> bool) -> Result<(), Fault> {
    let (sent, last_fault) = (CallTable::next_number(), Mutex::new(Fault::Hung));
    let (probe, list) = (link.probe(), link.some_list().method());
    let second_opinion = async {
        sleep(limits::PROBE_INTERVAL).await;
        until_answered(link, list, &last_fault).await?;
        link.ignores_ping.store(true, Ordering::Relaxed);
        Ok(())
    };
    let patience = limits::PROBE_INTERVAL + limits::ANSWER_TIMEOUT + *link.page_time.lock();
    tokio::select! {
        biased;
        verdict = until_answered(link, probe, &last_fault) => verdict,
        verdict = second_opinion, if probe != list => verdict,
        () = overdue(|| busy_before(sent), || link.channel.calls.answers(), patience) => Err(last_fault.lock().clone()),
    }
}

/// Asks again after a failure that a busy server could have, and notes it.
async fn until_answered(link: &Link, method: &str, last_fault: &Mutex<Fault>) -> Result<(), Fault> {
    loop {
        let fault = match link.ask(method, Object::default()).await {
            Ok(_) | Err(Failure::Rpc(_) | Failure::ResponseTooLarge(_) | Failure::NoMemory) => return Ok(()),
            Err(failure) => fault_of(&failure),
        };
        match link.channel.calls.fault() {
            Some(end) => return Err(end),
            None if fault == Fault::HttpStatus(429) => return Ok(()),
            None if fault.is_out_of_reach() => return Err(fault),
            None => *last_fault.lock() = fault,
        }
        sleep(limits::PROBE_INTERVAL).await;
    }
}

/// A server that does one thing at a time cannot answer a probe before the calls ahead of it, and
/// those end at their timeout at the latest. Calls behind the probe are no excuse.
async fn overdue(busy: impl Fn() -> bool, answers: impl Fn() -> u64, patience: Duration) {
    loop {
        let (was_busy, answered) = (busy(), answers());
        sleep(patience).await;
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
        overdue(|| start.elapsed() < 5 * limits::ANSWER_TIMEOUT, || 0, limits::ANSWER_TIMEOUT).await;
        assert_eq!(start.elapsed(), 6 * limits::ANSWER_TIMEOUT);
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_answers_others_is_not_hung() {
        let start = Instant::now();
        overdue(
            || false,
            || start.elapsed().min(3 * limits::ANSWER_TIMEOUT).as_secs(),
            limits::ANSWER_TIMEOUT,
        )
        .await;
        assert_eq!(start.elapsed(), 4 * limits::ANSWER_TIMEOUT);
    }
}
