//! A status that is lost.

use proptest::prelude::*;

use super::*;
use crate::api::RevisionOutcome;
use crate::testing::seeded;

const ROLLED_BACK: &[&str] = &["", "args: [2]", "args: [broken]"];
const PINNED: &[&str] = &["", "args: [2]", "args: [3]", "args: [3], rollout: {pinRevision: 2}"];

/// Loses the status, and the objects with these words in their names.
fn lose(world: &mut World, parts: &[&str]) {
    world.server.status = None;
    world.objects.retain(|(_, name), _| !parts.iter().any(|part| name.contains(part)));
}

fn numbers(state: &RolloutState) -> Vec<(u32, &str)> {
    state.history.iter().map(|revision| (revision.number, &*revision.workload)).collect()
}

#[test]
fn the_copy_gives_back_the_whole_state_with_no_write() {
    for specs in [&[""], ROLLED_BACK, PINNED] {
        let mut world = World::after(specs);
        let before = world.state();
        lose(&mut world, &[]);
        assert_eq!((world.reconcile(), world.state()), (Vec::new(), before));
    }
}

#[test]
fn with_no_copy_what_runs_stays_and_the_revisions_keep_their_numbers() {
    for (specs, expected) in
        [(&[""][..], "good 1"), (ROLLED_BACK, "good 2, rejected 3 StatusLost"), (PINNED, "good 2")]
    {
        let mut world = World::new("");
        world.image = Ok(Image { digest: "sha256:1".into(), entrypoint: None });
        for fields in specs {
            world.edit(fields);
            world.settle();
        }
        let before = world.state();
        // The tag has moved since.
        world.image = Ok(Image { digest: "sha256:2".into(), entrypoint: None });
        lose(&mut world, &["-rollout"]);
        assert_eq!([world.reconcile(), world.reconcile()].concat(), ["+rollout"]);
        assert_eq!((world.summary().as_str(), numbers(&world.state())), (expected, numbers(&before)));
    }
}

#[test]
fn a_verdict_that_was_lost_can_be_had_again_by_a_retry() {
    let mut world = World::after(ROLLED_BACK);
    lose(&mut world, &["-rollout"]);
    world.settle();
    world.server.annotations_mut().insert(names::RETRY_ANNOTATION.into(), "1".into());
    world.settle();
    assert_eq!(world.summary(), "good 2, rejected 3 CheckFailed");
}

#[test]
fn with_nothing_but_the_deployment_its_pods_stay() {
    for (specs, expected) in
        [(&[""][..], "good 1"), (ROLLED_BACK, "good 2, rejected 3 CheckFailed"), (PINNED, "good 2")]
    {
        let mut world = World::after(specs);
        let before = world.template();
        lose(&mut world, &["-mcp-"]);
        world.settle();
        assert_eq!((world.summary().as_str(), world.template()), (expected, before));
    }
}

#[test]
fn with_no_deployment_the_good_release_is_put_back() {
    for specs in [ROLLED_BACK, PINNED] {
        let mut world = World::after(specs);
        let before = world.template();
        lose(&mut world, &[]);
        world.objects.retain(|(kind, _), _| *kind != Kind::Deployment);
        world.reconcile();
        assert_eq!(world.template(), before);
    }
}

#[test]
fn a_copy_that_is_older_than_the_rest_is_not_believed() {
    let mut world = World::after(&[""]);
    world.refused.push((Kind::ConfigMap, "inventory-mcp-rollout"));
    world.edit("args: [2]");
    world.settle();
    lose(&mut world, &[]);
    assert_eq!((world.reconcile(), world.summary()), (Vec::new(), "good 2".into()));
}

#[test]
fn a_first_revision_whose_status_was_never_written_still_has_its_trial() {
    let mut world = World::new("args: [broken]");
    for _ in 0..3 {
        world.reconcile();
        lose(&mut world, &[]);
    }
    world.settle();
    assert_eq!((world.state().good, world.state().history[0].outcome), (None, RevisionOutcome::Failed));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

    /// Each step is an edit, some reconciles, and perhaps a loss: of status, or of its copy too.
    #[test]
    fn whenever_status_is_lost_no_broken_release_serves_and_no_number_changes(
        steps in prop::collection::vec((0..5u8, prop::option::weighted(0.2, 1..4u32), 1..9, prop::option::of(any::<bool>())), 1..6),
    ) {
        let mut world = World::after(&[""]);
        for (edit, pin, reconciles, loss) in steps {
            let args = if edit < 2 { format!("{BROKEN}{edit}") } else { format!("a{edit}") };
            world.edit(&format!("args: [{args}], rollout: {{pinRevision: {}}}", json!(pin)));
            for _ in 0..reconciles {
                world.reconcile();
                prop_assert!(!world.template().unwrap().to_string().contains(BROKEN));
            }
            if let Some(with_copy) = loss {
                let before = world.state();
                lose(&mut world, if with_copy { &["-rollout"] } else { &[] });
                world.reconcile();
                let after = world.state();
                prop_assert_eq!(numbers(&after), numbers(&before));
            }
        }
    }
}
