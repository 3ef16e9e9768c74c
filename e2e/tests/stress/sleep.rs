//! Calls at random moments around falling asleep.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use super::size;
use super::tally::Witness;
use crate::cluster::{HTTP, Namespace, OPEN, STDIO};
use crate::sleep::SLEEP;
use crate::support::clients::{Balancer, Session};
use crate::support::{Request, connections};

const CALLS: usize = 4;
/// A busy operator takes the pods later. So calls that came too soon for it are followed by later ones, and the reverse.
const STEP: Duration = Duration::from_secs(1);

/// When a cycle's calls begin, after `Dozing` was seen. The pods are asked to go at 10 s, and then take 5 s to stop.
fn moment(dice: &mut fastrand::Rng) -> Duration {
    Duration::from_millis(if dice.u8(..4) == 0 { dice.u64(..16_000) } else { dice.u64(9_000..12_000) })
}

#[tokio::test]
async fn no_call_fails_and_none_runs_twice() {
    let namespace = Namespace::new("cycles").await;
    let witness = Witness::start().await;
    let (by, cycles) = (witness.address(), size(1, 17));
    let kinds = [
        ("shared", STDIO.to_owned()),
        ("http", format!("{HTTP} replicas: 2,")),
        ("own", format!("{STDIO} args: [--eras, legacy], stdio: {{mode: PerCaller}},")),
    ];
    let run = async |(seed, (name, fields)): (usize, &(&str, String))| {
        let server = namespace.server(name, &format!("{fields} {OPEN} {SLEEP}")).await;
        server.serving().await;
        let session = Session::open(&Balancer::one(&server.url)).await;
        let (mut dice, kept, mut sleeps) = (fastrand::Rng::with_seed(seed as u64), connections(), 0);
        let (mut calls, mut lag) = (0, Duration::ZERO);
        while sleeps < cycles {
            assert!(calls < 4 * CALLS * (cycles + 4), "it hardly ever sleeps");
            server.until_sleep("Dozing").await;
            let (start, pods) = (moment(&mut dice) + lag, server.pods().await);
            let call = async |(number, delay): (usize, u64)| {
                sleep(start + Duration::from_millis(delay)).await;
                let arguments = json!({"tag": format!("{name}-{number}"), "by": by, "ms": delay});
                let request = if number % 2 == 0 {
                    session.tool("witnessed", arguments)
                } else {
                    Request::tool("witnessed", arguments)
                };
                let connections = if number % 4 < 2 { &kept } else { &connections() };
                let reply =
                    request.edit(|body| body["id"] = number.into()).send_on(connections, &server.url).await;
                assert_eq!(reply.unwrap().value().await, format!("{name}-{number}"));
            };
            join_all((calls..calls + CALLS).map(|number| (number, dice.u64(..400))).map(call)).await;
            server.until_sleep("Awake").await;
            calls += CALLS;
            let has_slept = server.pods().await[0].name() != pods[0].name();
            sleeps += usize::from(has_slept);
            lag = if has_slept { lag.saturating_sub(STEP) } else { lag + STEP };
        }
        (sleeps, calls)
    };
    let (done, ran) = witness.during(join_all(kinds.iter().enumerate().map(run))).await;
    let (sleeps, calls) = done.into_iter().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    println!(
        "0 of {calls} calls failed, in {} times of dozing, of which {sleeps} took the pods away",
        calls / CALLS
    );
    assert_eq!(ran.len(), calls);
}
