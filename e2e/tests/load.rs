//! Steady calls while something happens to a server.

use std::cell::Cell;
use std::time::Duration;

use serde_json::json;

use crate::support::{Connections, Request, connections};

/// Bounds each client's loop, which is otherwise ended by the test.
const MOST_CALLS: usize = 20_000;

/// Runs `change` while two clients keep their connections alive and two open one for each call.
/// Panics if any call fails.
pub async fn without_a_failed_call(url: &str, change: impl Future<Output = ()>) {
    let done = Cell::new(false);
    let client = async |kept: Option<Connections>| {
        for calls in 0..MOST_CALLS {
            let call = Request::tool("work", json!({"steps": 1, "ms": 20, "tag": calls}));
            let reply =
                call.send_on(&kept.clone().unwrap_or_else(connections), url).await.expect("a call failed");
            assert_eq!(reply.value().await, calls);
            if done.get() {
                return calls + 1;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("the change never ended");
    };
    let clients =
        futures::future::join_all([Some(connections()), Some(connections()), None, None].map(client));
    let change = async {
        change.await;
        done.set(true);
    };
    let (calls, ()) = tokio::join!(clients, change);
    println!("{} calls, none failed", calls.iter().sum::<usize>());
}
