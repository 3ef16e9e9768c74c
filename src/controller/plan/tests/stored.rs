//! What format 1 stored, as `tests/stored/1` has it.

use super::*;
use crate::api::Reading;
use crate::contract::Policy;
use crate::controller::plan::references::Referenced;
use crate::controller::plan::rollout::{gates, workload_digest};
use crate::testing::{stored, stored_keys, stored_object};

const SERVERS: [&str; 3] = ["rolled-back", "pinned", "private"];

fn reading(name: &str) -> Reading {
    Reading::of(&serde_json::from_value(stored_object("MCPServer", name)).unwrap()).unwrap()
}

#[test]
fn a_status_a_policy_and_a_report_read_back_whole() {
    for name in SERVERS {
        let reading = reading(name);
        assert!(reading.flaw.is_none() && reading.unknown_fields.is_empty());
        assert_eq!(json!(reading.server.status), stored_object("MCPServer", name)["status"]);
        let text = stored_object("ConfigMap", &names::policy(&reading.server))["data"]["policy.json"].take();
        assert_eq!(Policy::parse(text.as_str().unwrap()).unwrap().text(), text);
    }
    let mut report = stored("report");
    let read = Report::read(report.as_object().unwrap());
    (report["features"], report["vitals"]["usage"], report["auditFault"]) =
        (json!([]), json!([]), Value::Null);
    assert_eq!(json!(read), report);
}

/// Otherwise an upgrade would make a new revision, restart a server, or retry what was rejected.
#[test]
fn every_digest_comes_out_as_it_did() {
    let entries = serde_json::from_value(stored_object("Secret", "api")["data"].take()).unwrap();
    let referenced = Referenced::from([((Kind::Secret, "api".into()), entries)]);
    for name in SERVERS {
        let server = reading(name).server;
        let state = server.status.clone().unwrap().rollout;
        let good = state.good.as_ref().unwrap();
        assert_eq!(state.history.last().unwrap().written, workload_digest(&server.spec));
        assert_eq!(
            References::of(&server.spec).content(&referenced, &stored_keys(name).signer()).0,
            good.content
        );
        assert!(state.rejected.iter().all(|rejection| rejection.gates == gates(&server)));

        let mut store = RevisionStore::default();
        let mut load = |kind, digest: &str| {
            let object = stored_object("ControllerRevision", &names::stored(&server, kind, digest));
            assert_eq!(store.insert(kind, object["data"]["json"].as_str().unwrap()).as_deref(), Some(digest));
        };
        load(names::StoredKind::Template, &good.template);
        for revision in &state.history {
            load(names::StoredKind::Workload, &revision.workload);
            load(names::StoredKind::Tools, revision.tools.as_ref().unwrap());
        }
        for revision in &state.history {
            assert_eq!(workload_digest(&store.workload(&revision.workload).unwrap()), revision.workload);
        }
    }
}
