//! Each write of each reconcile of an edit fails in turn, for as long as it is asked for.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::*;
use crate::testing::seeded;

const CAUSE: &str = "the cause of this failure";
const FIELDS: [&str; 6] = [
    "args: [2]",
    "replicas: 2",
    "expose: {host: h, ingress: {}}",
    "network: {ingressFrom: []}",
    "rollout: {strategy: Recreate}",
    "autoscaling: {minReplicas: 2, maxReplicas: 3, metrics: [{type: Pods}]}",
];

impl World {
    fn status_text(&self) -> String {
        let summary = status::Summary { outcome: self.outcome.clone(), ..Default::default() };
        let status = status::decide(&self.server, &summary, &self.now.stored());
        json!([status.conditions, status.warnings]).to_string()
    }

    fn is_serving(&self, argument: &str) -> bool {
        let (state, template) = (self.state(), self.template().unwrap_or_default());
        state.candidate.is_none()
            && state.good == children::release_of(&template)
            && template.to_string().contains(argument)
    }
}

/// Whether the write is the same for any workload, so that no edit can do without it.
fn is_needed_by_all(write: Option<&Write>) -> bool {
    let kinds = [Kind::ServiceAccount, Kind::Service, Kind::NetworkPolicy];
    write.is_none_or(|write| matches!(write, Write::Apply(child) if kinds.contains(&child.kind)))
}

fn check(mut world: World, write: Option<Write>, reason: &str) {
    let case = match &write {
        Some(Write::Apply(child)) => format!("{:?} {}", child.kind, child.name),
        Some(_) => "a deletion or a handover".into(),
        None => "the policy".into(),
    };
    world.failing = Some((write.clone(), Problem::new(reason, CAUSE)));
    world.reconcile();
    assert!(world.status_text().contains(CAUSE), "status does not name the failure of {case}");

    // A reconcile is a minute, and each phase has five.
    for _ in 0..14 {
        world.reconcile();
    }
    let state = world.state();
    assert!(state.candidate.is_none() || state.good.is_none(), "no deadline runs while {case} fails");

    world.failing.take_if(|_| is_needed_by_all(write.as_ref()));
    world.edit("args: [next]");
    world.settle();
    assert!(world.is_serving("next"), "the next edit is stuck behind {case}: {}", world.summary());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, ..seeded() })]

    #[test]
    fn status_names_any_failed_write_the_deadline_runs_and_the_next_edit_goes_through(
        before in prop::option::weighted(0.8, subsequence(&FIELDS[1..], 0..3)),
        edit in subsequence(&FIELDS[..], 1..5),
        reason in select(&[REJECTED, REQUEST_FAILED][..]),
    ) {
        let before = before.map(|fields| fields.join(", "));
        let mut world = World::after(before.as_deref().as_slice());
        world.edit(&edit.join(", "));
        for _ in 0..7 {
            let untouched = world.clone();
            world.reconcile();
            let policy = (!world.made.is_empty()).then_some(None);
            std::thread::scope(|threads| {
                for write in world.made.iter().cloned().map(Some).chain(policy) {
                    threads.spawn(|| check(untouched.clone(), write, reason));
                }
            });
        }
    }
}

#[test]
fn the_edit_that_mends_a_first_revision_is_never_given_its_failure() {
    let mut world = World::after(&["args: [broken]"]);
    assert_eq!(world.summary(), "Trial 1, CheckFailed");
    world.edit("args: [mended]");
    world.reconcile();
    assert_eq!(world.summary(), "Trial 2");
}
