//! A replica that sends a share of its calls to a canary.

use serde_json::{Value, json};

use crate::mounted::Mounted;
use crate::replicas::fleet::Fleet;
use crate::support::clients::{Balancer, Session, asking, converse, final_value};
use crate::support::{Request, eventually, require};

const CANARY: usize = 5;

/// One old replica, and a canary that no DNS name leads to.
struct Rig {
    fleet: Fleet,
    old: Balancer,
}

impl Rig {
    async fn start(kind: &str, mode: &'static str, weight: u32) -> Self {
        let mut fleet = Fleet::with(kind, mode, Mounted::new(json!({})), 1).await;
        fleet.replicas.resize_with(CANARY + 1, || None);
        let old = fleet.balancer();
        fleet.seat(CANARY).await;
        let rig = Self { fleet, old };
        rig.set_weight(weight).await;
        rig
    }

    async fn set_weight(&self, weight: u32) {
        let before = self.report(0).await["policy"].take();
        let pods = [self.fleet.peer_address(CANARY)];
        self.fleet.settings.set(json!({"canary": {"revision": 2, "weight": weight, "pods": pods, "spared": ["locate"], "period": weight}}));
        for seat in [0, CANARY] {
            eventually(async || require(self.report(seat).await["policy"] != before, "the old policy")).await;
        }
    }

    async fn report(&self, seat: usize) -> Value {
        self.fleet.settings.ask(&self.fleet.peer_address(seat), "/report", Value::Null).await
    }

    async fn seat_of(&self, call: Request) -> usize {
        self.fleet.seat_of(&self.old.send(call).await.value().await["pid"]).await
    }
}

#[tokio::test]
async fn one_replica_splits_by_the_weight_and_both_sides_count_like_calls() {
    let rig = Rig::start("--quiet", "Shared", 10).await;
    let session = Session::open(&rig.old).await;
    for call in 0..1000 {
        let arguments = json!({"mistake": call % 2 == 0});
        let request =
            if call % 4 < 2 { session.tool("echo", arguments) } else { Request::tool("echo", arguments) };
        rig.old.send(request).await.result().await;
    }
    let (old, canary) = (rig.report(0).await["split"].take(), rig.report(CANARY).await["split"].take());
    let sum = |field: &str| old[field].as_u64().unwrap() + canary[field].as_u64().unwrap();
    assert_eq!([sum("calls"), sum("failures"), sum("faults")], [1000, 500, 0]);
    // Chance leaves this range once in ten million runs.
    assert!((50..=155).contains(&canary["calls"].as_u64().unwrap()), "{canary}");
}

#[tokio::test]
async fn lists_and_spared_tools_stay_and_questions_find_their_way_back() {
    let rig = Rig::start("", "Shared", 100).await;
    let session = Session::open(&rig.old).await;
    for request in [
        Request::modern("tools/list", json!({})),
        Request::tool("locate", json!({})),
        session.tool("locate", json!({})),
    ] {
        rig.old.send(request).await.result().await;
    }
    assert_eq!(rig.fleet.replica(CANARY).counter("mcp_adapter_call_duration_seconds_count").await, 0);
    let arguments = json!({"tag": "x", "times": 2});
    assert_eq!(final_value(&converse(&rig.old, asking("ask", arguments.clone())).await), &json!(["x", "x"]));
    assert_eq!(
        final_value(&session.converse(&rig.old, session.tool("ask", arguments)).await),
        &json!(["x", "x"])
    );
    assert!(
        rig.fleet
            .replica(0)
            .received("tools/call")
            .iter()
            .all(|it| it["detail"]["params"]["name"] == "locate")
    );
}

#[tokio::test]
async fn a_session_and_a_callers_process_are_drawn_once() {
    let rig = Rig::start("--eras legacy", "PerCaller", 0).await;
    let (before, inspect) = (Session::open(&rig.old).await, Request::tool("inspect", json!({})));
    rig.set_weight(100).await;
    let during = Session::open(&rig.old).await;
    for weight in [1, 99] {
        assert_eq!(rig.seat_of(inspect.clone()).await, CANARY);
        assert_eq!(rig.seat_of(before.tool("inspect", json!({}))).await, 0);
        assert_eq!(rig.seat_of(during.tool("inspect", json!({}))).await, CANARY);
        rig.set_weight(weight).await;
    }
}

#[tokio::test]
async fn a_canary_that_is_gone_or_that_nobody_judges_costs_no_call() {
    let mut rig = Rig::start("", "Shared", 100).await;
    let inspect = Request::tool("inspect", json!({}));
    assert_eq!(rig.seat_of(inspect.clone()).await, CANARY);
    rig.fleet.seat(CANARY).await;
    assert_eq!(rig.seat_of(inspect.clone()).await, 0);
    rig.fleet.replicas[CANARY] = None;
    assert_eq!(rig.seat_of(inspect).await, 0);
}
