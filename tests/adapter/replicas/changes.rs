//! What a client hears when replicas, or the policy, are not what they were.

use serde_json::json;

use super::SHARED;
use super::fleet::Fleet;
use crate::listen::listen;
use crate::support::Request;
use crate::support::clients::Session;

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

#[tokio::test]
async fn clients_of_both_eras_hear_when_a_policy_changes_their_tools() {
    for kind in ["--eras legacy", "--eras modern"] {
        let fleet = Fleet::start(kind, SHARED).await;
        let (replica, session) = (fleet.replica(0), Session::open(&fleet.balancer()).await);
        let mut streams =
            [replica.send(session.stream()).await, listen(replica, json!({"toolsListChanged": true})).await];
        fleet.add_to_policy(r#""disabledTools": ["echo"]"#);
        for stream in &mut streams {
            assert_eq!(stream.next().await.unwrap()["method"], TOOLS_CHANGED, "{kind}");
        }
    }
}

#[tokio::test]
async fn a_session_that_comes_to_a_replica_with_other_tools_is_told() {
    for kind in ["--eras legacy", "--eras modern"] {
        let mut fleet = Fleet::start(kind, SHARED).await;
        let session = Session::open(&fleet.balancer()).await;
        fleet.kind += " --tools fewer";
        fleet.seat(1).await;
        let mut stream = fleet.replica(1).send(session.stream()).await;
        assert_eq!(stream.next().await.unwrap()["method"], TOOLS_CHANGED, "{kind}");
    }
}

#[tokio::test]
async fn subscriptions_outlive_all_replicas_at_once() {
    for version in ["2025-11-25", "2025-06-18"] {
        let mut fleet = Fleet::start("--eras legacy", SHARED).await;
        let (replica, session) = (fleet.replica(0), Session::open_as(&fleet.balancer(), version).await);
        replica.send(session.request("resources/subscribe", json!({"uri": "a:"}))).await.result().await;
        let mut stream = replica.send(session.stream()).await;
        replica.send(Request::tool("announce", json!({}))).await.result().await;
        stream.next().await.unwrap();

        fleet.replicas.fill_with(|| None);
        fleet.seat(0).await;
        let replica = fleet.replica(0);
        let mut stream =
            replica.send(session.stream().header("last-event-id", &stream.last_event.unwrap())).await;
        replica.send(Request::tool("announce", json!({"uri": "a:"}))).await.result().await;
        while stream.next().await.unwrap()["params"]["uri"] != "a:" {}
    }
}
