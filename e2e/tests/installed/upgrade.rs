//! From the last release to this one, and back. Run by `e2e/upgrade`, which builds the last release.

use futures::future::join_all;
use serde_json::{Value, json};

use super::Release;
use super::outage::gated;
use crate::cluster::{HTTP, OPEN, STDIO, Server};
use crate::load::{failed_calls_of, without_a_failed_call};
use crate::rollouts::{Transport, canary, version};
use crate::sleep::SLEEP;
use crate::stored::{self, KEY};
use crate::support::clients::{Balancer, Session};
use crate::support::{Request, eventually, require};

const SOAK: &str = "rollout: {soak: 1s},";
const KEYED: &str =
    "auth: {apiKeys: [{secretName: callers}]}, access: [{provider: callers, tools: ['*'], resources: ['*']}],
    secrets: [{name: api, env: {TOKEN: token}}],";

struct Fleet<'r> {
    release: &'r Release,
    /// Revisions 1 and 2 passed, and 3 failed. It takes an API key.
    rolled_back: Server<'r>,
    /// Pinned to the first of two revisions.
    pinned: Server<'r>,
    /// Kept on its adapter for a while, so that an operator of the other release has to work with that.
    held: Server<'r>,
    /// Has a process for each caller, which no new pod can keep.
    private: Server<'r>,
}

#[tokio::test]
#[ignore = "needs the last release: run e2e/upgrade"]
async fn an_upgrade_and_a_rollback_fail_no_call_and_lose_nothing() {
    let previous = std::env::var("PREVIOUS_RELEASE").expect("run this test with e2e/upgrade");
    let values = |tag| json!({"crds": {"install": true}, "image": {"repository": "localhost/mcp-operator", "tag": tag}});
    let release = Release::prepare("upgrade", "cluster/bin/helm").await;
    release.deploy_chart("install", &format!("{previous}/charts/mcp-operator"), values("previous")).await;
    let fleet = Fleet::create(&release).await;
    stored::save(&fleet.pinned, &fleet.private).await;

    let caller = Balancer::one(&fleet.rolled_back.url).with_token(KEY);
    let session = Session::open(&caller).await;
    caller.send(session.request("resources/subscribe", json!({"uri": "a:"}))).await.result().await;
    let before = fleet.records().await;
    let changes = async {
        fleet.move_to("dev", "previous", release.deploy("upgrade", values("dev"))).await;
        let history = fleet.pinned.status().await.0["history"].take();
        assert!(
            history[1]["takenBack"] == true && history[0]["restarts"][0]["cause"] == "Upgrade",
            "{history}"
        );
        assert_eq!(fleet.records().await, before);
        fleet.check_served(&session).await;

        let (tried, sleeper) = in_the_middle(&release).await;
        let rollback =
            Box::pin(fleet.move_to("previous", "dev", release.helm("rollback mcp-operator --wait", "")));
        without_a_failed_call(&tried.url, rollback).await;
        check_good_revision_serves(&tried).await;
        until_on(&sleeper, "previous").await;
        assert_eq!(sleeper.serving().await.0["readyReplicas"], 1);
        assert_eq!(fleet.records().await, before);
        fleet.check_served(&session).await;
    };
    let changes = Box::pin(without_a_failed_call(&fleet.held.url, Box::pin(changes)));
    let changes = Box::pin(without_a_failed_call(&fleet.pinned.url, changes));
    assert_eq!(failed_calls_of(&caller, changes).await, [""; 0]);
}

/// A server whose canary takes calls, and one that is asleep.
async fn in_the_middle(release: &Release) -> (Server<'_>, Server<'_>) {
    let namespace = &release.watched;
    let sleeper = namespace.server("sleeper", &format!("{STDIO} {OPEN} {SOAK} {SLEEP}")).await;
    let tried = namespace.server("tried", &format!("{STDIO} {OPEN} {SOAK}")).await;
    tried.serving().await;
    // Only the canary's pod is let through the gate, so the trial that the last release then makes never ends.
    let mut update = gated(Transport::Stdio);
    update["rollout"] = json!({"canary": {"steps": [{"weight": 50, "duration": "1h"}]}, "deadline": "1h"});
    tried.patch(update).await;
    eventually(async || {
        _ = namespace
            .try_kubectl("annotate --overwrite pods -l mcp-operator.dev/server=tried open=yes", "")
            .await;
        require(tried.status().await.0["candidate"]["canary"].is_object(), "no canary")
    })
    .await;
    canary::until_drawn(&tried).await;
    sleeper.asleep().await;
    (tried, sleeper)
}

async fn check_good_revision_serves(server: &Server<'_>) {
    let status = server.until("Trial").await;
    assert!(
        status.0["good"]["revision"] == 1 && status.history() == ["1 Passed", "2 Pending"],
        "{}",
        status.0
    );
    for _ in 0..40 {
        assert_eq!(server.tool("variable", json!({"name": "VERSION"})).await, Value::Null);
    }
}

impl<'r> Fleet<'r> {
    async fn create(release: &'r Release) -> Self {
        let namespace = &release.watched;
        namespace.kubectl(&format!("create secret generic callers --from-literal app={KEY}")).await;
        namespace.kubectl("create secret generic api --from-literal token=first").await;
        let private = format!("{STDIO} {OPEN} {SOAK} args: [--eras, legacy], stdio: {{mode: PerCaller}}");
        let fleet = Self {
            release,
            rolled_back: namespace
                .server("rolled-back", &format!("{STDIO} {KEYED} {SOAK} replicas: 2"))
                .await,
            pinned: namespace.server("pinned", &format!("{HTTP} {OPEN} {SOAK}")).await,
            held: namespace.server("held", &format!("{STDIO} {OPEN} {SOAK}")).await,
            private: namespace.server("private", &private).await,
        };
        join_all(fleet.all().map(Server::serving)).await;
        for server in [&fleet.rolled_back, &fleet.pinned] {
            server.patch(version("2")).await;
            server.until("Serving").await;
        }
        let check = json!([{"tool": "variable", "arguments": {"name": "VERSION"}, "contains": "2"}]);
        fleet.rolled_back.patch(json!({"env": version("3")["env"], "rollout": {"checks": check}})).await;
        fleet.pinned.patch(json!({"rollout": {"pinRevision": 1}})).await;
        tokio::join!(fleet.rolled_back.until("CheckFailed"), fleet.pinned.until("Pinned"));
        fleet
    }

    fn all(&self) -> [&Server<'r>; 4] {
        [&self.rolled_back, &self.pinned, &self.held, &self.private]
    }

    /// Has `helm` change the operator, and waits until every adapter has followed.
    async fn move_to(&self, new: &str, old: &str, helm: impl Future<Output = String>) {
        self.held.patch(json!({"rollout": {"checks": [{"tool": "absent"}]}})).await;
        self.held.until("Serving").await;
        helm.await;

        self.held.until("CheckFailed").await;
        for (disabled, expected) in [(json!(["echo"]), 403), (Value::Null, 200)] {
            self.held.patch(json!({"disabledTools": disabled})).await;
            eventually(async || {
                let status = self.held.until("CheckFailed").await.0;
                require(status["replicasAwaitingPolicy"] == 0 && status["readyReplicas"] == 1, status)
            })
            .await;
            assert_eq!(Request::tool("echo", json!({})).send(&self.held.url).await.status, expected);
        }
        until_on(&self.held, old).await;
        self.held.patch(json!({"rollout": {"checks": null}})).await;
        join_all(self.all().map(|server| until_on(server, new))).await;
    }

    /// What must be the same under either release.
    async fn records(&self) -> Vec<Value> {
        let record = async |server: &Server<'_>| {
            let status = server.status().await;
            let keys =
                self.release.watched.get(&format!("secret {}-mcp-keys", server.name)).await["data"].take();
            // A later release adds these, which the first one has no fields for.
            let mut history = status.0["history"].clone();
            for revision in history.as_array_mut().unwrap() {
                revision
                    .as_object_mut()
                    .unwrap()
                    .retain(|field, _| field != "takenBack" && field != "restarts");
            }
            json!([status.condition("Ready")["reason"], status.0["good"]["revision"], history, keys])
        };
        join_all(self.all().map(record)).await
    }

    /// The same revisions answer, and the session has kept its subscription.
    async fn check_served(&self, session: &Session) {
        let variable = json!({"name": "VERSION"});
        assert_eq!(self.pinned.tool("variable", variable.clone()).await, Value::Null);
        for pod in self.rolled_back.pods().await {
            let replica = Balancer::one(&pod.url()).with_token(KEY);
            assert_eq!(replica.send(session.tool("variable", variable.clone())).await.value().await, "2");
            let mut stream = replica.send(session.stream()).await;
            replica.send(session.tool("announce", json!({"uri": "a:"}))).await.value().await;
            while stream.next().await.unwrap()["params"]["uri"] != "a:" {}
        }
    }
}

/// Waits until the server is at rest, with the adapter of this tag in every pod.
async fn until_on(server: &Server<'_>, tag: &str) {
    eventually(async || {
        let (pods, status) = (server.pods().await, server.status().await);
        let images = Vec::from_iter(pods.iter().map(|pod| &pod.0["spec"]["containers"][1]["image"]));
        let is_at_rest = status.0["candidate"].is_null() && !status.holds("Reconciling");
        let has_moved = images.iter().all(|image| **image == format!("localhost/mcp-operator:{tag}"));
        require(is_at_rest && has_moved, (&server.name, &images, status.message()))
    })
    .await;
}
