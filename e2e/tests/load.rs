//! Steady calls while something happens to a server.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use serde_json::json;

use crate::support::clients::{Balancer, Session};
use crate::support::{Connections, Request, connections};

/// Bounds each client's loop, which is otherwise ended by the test.
const MOST_CALLS: usize = 20_000;
const PAUSE: Duration = Duration::from_millis(100);

/// Runs `change` under calls from a modern and a legacy client, each both with a kept connection and
/// with a new one for each call. Returns the failures.
pub async fn failed_calls(url: &str, change: impl Future<Output = ()>) -> Vec<String> {
    failed_calls_of(&Balancer::one(url), change).await
}

/// The same for a caller who may have a token.
pub async fn failed_calls_of(caller: &Balancer, change: impl Future<Output = ()>) -> Vec<String> {
    let (url, session) = (caller.pick(), Session::open(caller).await);
    let (done, failures) = (Cell::new(false), RefCell::new(Vec::new()));
    let client = async |(session, kept): (Option<&Session>, Option<Connections>)| {
        for calls in 0..MOST_CALLS {
            let arguments = json!({"steps": 1, "ms": 50, "tag": calls});
            let call = session
                .map_or(Request::tool("work", arguments.clone()), |session| session.tool("work", arguments));
            let response =
                match caller.authorize(call).send_on(&kept.clone().unwrap_or_else(connections), url).await {
                    Ok(reply) => reply.last().await,
                    Err(error) => json!(error),
                };
            if response["result"]["structuredContent"]["value"] != calls {
                failures.borrow_mut().push(response.to_string());
            }
            if done.get() {
                return calls + 1;
            }
            tokio::time::sleep(PAUSE).await;
        }
        panic!("the change never ended");
    };
    let kinds = [None, Some(&session)]
        .into_iter()
        .flat_map(|session| [(session, None), (session, Some(connections()))]);
    let change = async {
        change.await;
        done.set(true);
    };
    let (calls, ()) = tokio::join!(futures::future::join_all(kinds.map(client)), change);
    println!("{url}: {} of {} calls failed", failures.borrow().len(), calls.iter().sum::<usize>());
    failures.into_inner()
}

pub async fn without_a_failed_call(url: &str, change: impl Future<Output = ()>) {
    assert_eq!(failed_calls(url, change).await, [""; 0]);
}
