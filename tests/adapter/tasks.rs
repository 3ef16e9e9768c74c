//! Tasks on a shared legacy server, and between the eras.

use serde_json::json;

use crate::auth::{EVERYTHING, guarded};
use crate::harness::Setup;
use crate::support::clients::{Balancer, Session};

#[tokio::test]
async fn a_legacy_task_on_a_shared_process_is_its_callers_alone() {
    let (adapter, issuer) = guarded("--eras legacy", "", EVERYTHING).await;
    let [owner, other] =
        ["a", "b"].map(|name| Balancer::one(&adapter.url).with_token(&issuer.token(json!({"sub": name}))));
    let (own, others) = (Session::open(&owner).await, Session::open(&other).await);
    let begin = own.request("tools/call", json!({"name": "only-as-task", "task": {}}));
    let id = owner.send(begin).await.result().await["task"]["taskId"].take();

    assert_eq!(
        owner.send(own.request("tasks/get", json!({"taskId": id}))).await.result().await["taskId"],
        id
    );
    assert_eq!(owner.send(own.request("tasks/result", json!({"taskId": id}))).await.value().await, "by task");
    let guess =
        adapter.log.line(|line| line["detail"]["method"] == "tasks/get").await["detail"]["params"]["taskId"]
            .take();
    for id in [id, guess] {
        let (.., message) =
            other.send(others.request("tasks/result", json!({"taskId": id}))).await.error().await;
        assert!(message.starts_with("This task id"), "{message}");
    }
}

#[tokio::test]
async fn a_tool_that_runs_only_as_a_task_answers_a_client_of_the_other_era() {
    for transport in ["", "--listen 127.0.0.1:0"] {
        let adapter = Setup::new(&format!("--eras legacy --tools tasks {transport}")).ready().await;
        assert_eq!(adapter.tool("only-as-task", json!({})).await, "by task");

        let adapter = Setup::new(&format!("--eras modern {transport}")).ready().await;
        let session = Session::open(&Balancer::one(&adapter.url)).await;
        assert_eq!(adapter.send(session.tool("only-as-task", json!({}))).await.value().await, "by task");
    }
}
