//! Objects present, writes expected.

use super::*;

const AUTOSCALED: &str = "autoscaling: {minReplicas: 2, maxReplicas: 3, metrics: [{type: Pods}]}";
const EXPOSED: &str = "expose: {host: h, ingress: {}}";
const ROUTED: &str = "expose: {host: h, parentRefs: [{name: g}]}";

/// The specs that have had their verdicts, the new spec, what else happens, and for each reconcile that follows its
/// writes and its outcome.
type Row = (&'static [&'static str], &'static str, fn(&mut World), &'static [(&'static str, &'static str)]);

fn check(rows: &[Row]) {
    for (index, (earlier, spec, change, expected)) in rows.iter().enumerate() {
        let mut world = World::after(earlier);
        world.edit(spec);
        change(&mut world);
        let seen = Vec::from_iter(expected.iter().map(|_| (world.reconcile().join(" "), world.summary())));
        assert_eq!(Vec::from_iter(seen.iter().map(|(a, b)| (&**a, &**b))), *expected, "row {index}: {spec}");
    }
}

fn nothing(_: &mut World) {}

fn new_adapter(world: &mut World) {
    world.installation.adapter_image = "next".into();
}

fn lose(world: &mut World, part: &str) {
    world.objects.retain(|(_, name), _| !name.contains(part));
}

#[test]
#[rustfmt::skip]
fn a_release_is_acted_on_only_after_its_state_is_recorded() {
    check(&[
        (&[], "", nothing, &[
            ("+rollout +Template:1 +Workload:1 +ServiceAccount +NetworkPolicy +Service +peers +Deployment:1", "Trial 1"),
            ("+Tools:1", "good 1"),
            ("+rollout", "good 1"),
            ("", "good 1"),
        ]),
        (&[""], "args: [2]", nothing, &[
            ("+rollout +Template:2 +Workload:2", "good 1, Trial 2"),
            ("+rollout +trial:2", "good 1, Trial 2"),
            ("", "good 1, Roll 2"),
            ("+rollout -trial:2 +Deployment:2", "good 1, Roll 2"),
            ("", "good 1, Soak 2"),
            ("+rollout", "good 2"),
            ("+rollout -Template:1", "good 2"),
        ]),
        (&[""], "args: [broken]", nothing, &[
            ("+rollout +Template:2 +Workload:2", "good 1, Trial 2"),
            ("+rollout +trial:2", "good 1, Trial 2"),
            ("", "good 1, rejected 2 CheckFailed"),
            ("+rollout", "good 1, rejected 2 CheckFailed"),
        ]),
        (&["", "args: [broken]"], "", nothing, &[("-Template:2", "good 1"), ("+rollout -trial:2", "good 1")]),
        (&[""], "args: [broken], rollout: {strategy: Recreate}", nothing, &[
            ("+rollout +Template:2 +Workload:2 +Deployment:1", "good 1, Trial 2"),
            ("+rollout +Deployment:2", "good 1, Trial 2"),
            ("", "good 1, rejected 2 CheckFailed"),
            ("+rollout +Deployment:1", "good 1, rejected 2 CheckFailed"),
        ]),
        (&[""], "args: [2], replicas: 0", nothing, &[("+rollout +Template:2 +Workload:2 +Deployment:1", "good 1")]),
        (&[""], "secrets: [{name: absent}]", nothing, &[("+rollout +Template:2 +Workload:2", "good 1, rejected 2 SecretMissing")]),
        (&[""], "rollout: {pinRevision: 9}", nothing, &[("", "good 1, UnknownRevision")]),
    ]);
}

#[test]
#[rustfmt::skip]
fn children_beside_the_pods_follow_the_spec_at_once() {
    check(&[
        (&[""], "auth: {anonymous: true}", nothing, &[("", "good 1")]),
        (&[""], "replicas: 2", nothing, &[("+Deployment:1 +PodDisruptionBudget", "good 1")]),
        (&[""], AUTOSCALED, nothing, &[
            ("hand-over:2 +Deployment:1 +PodDisruptionBudget +HorizontalPodAutoscaler", "good 1"),
            ("", "good 1"),
        ]),
        (&["", AUTOSCALED], "", nothing, &[("-PodDisruptionBudget -HorizontalPodAutoscaler +Deployment:1", "good 1")]),
        (&[EXPOSED], "", nothing, &[("-Ingress", "good 1")]),
        (&[""], "", |world| lose(world, "peers"), &[("+peers", "good 1")]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_refused_write_stops_only_what_depends_on_it() {
    check(&[
        (&[""], "args: [2]", |world| world.refused.push((Kind::Deployment, "inventory-mcp-trial")), &[
            ("+rollout +Template:2 +Workload:2", "good 1, Trial 2"),
            ("+rollout", "good 1, rejected 2 Rejected"),
        ]),
        (&[""], "args: [2]", |world| world.refused.push((Kind::Deployment, "inventory")), &[
            ("+rollout +Template:2 +Workload:2", "good 1, Trial 2, Rejected"),
            ("+rollout +trial:2", "good 1, Trial 2, Rejected"),
            ("", "good 1, Roll 2, Rejected"),
        ]),
        (&[""], "replicas: 2", |world| world.refused.push((Kind::Service, "inventory")), &[
            ("+Deployment:1 +PodDisruptionBudget", "good 1, Rejected"),
        ]),
        (&[EXPOSED], ROUTED, |world| world.refused.push((Kind::HTTPRoute, "inventory")), &[("", "good 1, Rejected")]),
        (&[EXPOSED], ROUTED, nothing, &[("+HTTPRoute", "good 1"), ("-Ingress", "good 1")]),
        (&[""], "replicas: 2, expose: {host: h, ingress: {}}", |world| world.refused.push((Kind::PodDisruptionBudget, "inventory")), &[
            ("+Deployment:1 +Ingress", "good 1, Rejected"),
        ]),
        (&[""], "args: [2]", |world| world.refused.push((Kind::ConfigMap, "inventory-mcp-rollout")), &[
            ("+Template:2 +Workload:2", "good 1, Trial 2"),
        ]),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_new_adapter_waits_for_a_slot() {
    let waiting = |world: &mut World| {
        new_adapter(world);
        world.has_slot = false;
    };
    check(&[
        (&[""], "", new_adapter, &[("+Template:1", "good 1, Trial 1"), ("+rollout +trial:1", "good 1, Trial 1")]),
        (&[""], "", waiting, &[("+Template:1", "good 1, queued"), ("", "good 1, queued")]),
        (&[""], "args: [2]", waiting, &[("+rollout +Template:1 +Template:2 +Workload:2", "good 1, Trial 2")]),
    ]);
}

#[test]
#[rustfmt::skip]
fn lost_revisions_never_put_a_rejected_release_in_service() {
    const ROLLED_BACK: &[&str] = &["", "args: [broken]"];
    check(&[
        (ROLLED_BACK, "args: [broken]", |world| lose(world, "-template-"), &[
            ("+Template:1 +Template:2", "good 1, rejected 2 CheckFailed"),
        ]),
        (ROLLED_BACK, "args: [broken]", |world| world.objects.retain(|(kind, _), _| *kind != Kind::ControllerRevision), &[
            ("+Template:2 +Workload:2", "good 1, rejected 2 CheckFailed"),
            ("", "good 1, rejected 2 CheckFailed"),
        ]),
    ]);
}

#[test]
#[rustfmt::skip]
fn nothing_is_left_behind_or_in_the_way() {
    let orphan = |world: &mut World| world.orphans = world.objects.keys().map(|(_, name)| name.clone()).collect();
    check(&[
        (&[""], "", orphan, &[("adopt:Template:1 adopt:Tools:1 adopt:Workload:1", "good 1")]),
        (&["", "args: [broken]"], "args: [broken]", |world| world.is_pod_refused = true, &[("-trial:2", "good 1, rejected 2 CheckFailed")]),
    ]);
}

#[test]
fn a_release_that_is_held_up_is_taken_back_and_goes_on_when_that_ends() {
    let mut world = World::after(&[""]);
    world.edit("args: [2], rollout: {soak: 1h}");
    world.settle();
    world.edit("args: [3]");
    world.refused.push((Kind::NetworkPolicy, "inventory"));
    world.settle();
    let serving = children::release_of(&world.template().unwrap()).unwrap().revision;
    assert_eq!((serving, &*world.summary()), (1, "good 1, rejected 3 DeadlineExceeded, Rejected"));
    world.refused.clear();
    world.settle();
    assert_eq!(world.summary(), "good 3");
}

#[test]
fn a_reconcile_that_cannot_be_made_does_not_stop_the_deadline() {
    let mut world = World::after(&[""]);
    world.edit("args: [2]");
    world.reconcile();
    let (mut outcome, start) = (world.outcome, world.now);
    for minute in 0..=6 {
        assert!(outcome.state.candidate.is_some());
        let now = Now { instant: start.instant + Duration::from_mins(minute), ..start };
        outcome = RolloutOutcome::held_up(
            &world.server,
            outcome.state,
            outcome.clock.as_ref(),
            Problem::new("Any", ""),
            now,
        );
    }
    assert_eq!(outcome.state.rejected[0].reason, "DeadlineExceeded");
}

#[test]
fn the_service_and_the_url_follow_the_pods_to_tls() {
    let mut world = World::after(&["", "tls: {secretName: absent}"]);
    let reach = |world: &World| {
        let ports = world.object(Kind::Service, "inventory").unwrap()["spec"]["ports"].as_array().unwrap();
        format!(
            "{} {}",
            world.outcome.scheme.unwrap().name(),
            json!(Vec::from_iter(ports.iter().map(|it| &it["port"])))
        )
    };
    assert_eq!(
        (world.summary(), reach(&world)),
        ("good 1, rejected 1 SecretMissing".into(), "http [80]".into())
    );

    world.edit("tls: {secretName: certificate}");
    let mut seen = Vec::from_iter((0..8).map(|_| {
        world.reconcile();
        reach(&world)
    }));
    seen.dedup();
    assert_eq!(seen, ["http [80]", "http [80,443]", "https [443]"]);
}

#[test]
fn history_keeps_what_passed_through_any_run_of_edits() {
    for (fields, reconciles) in [("", 1), (BROKEN, 4)] {
        let mut world = World::after(&["", "args: [2]"]);
        for edit in 0..24 {
            world.edit(&format!("args: [e{edit}, '{fields}']"));
            (0..reconciles).for_each(|_| drop(world.reconcile()));
        }
        let numbers = Vec::from_iter(world.state().history.iter().map(|it| it.number));
        assert_eq!(numbers, [1, 2, 19, 20, 21, 22, 23, 24, 25, 26]);
    }
}

#[test]
fn a_pin_marks_what_it_takes_back_and_what_it_holds_back() {
    const PIN: &str = "rollout: {pinRevision: 1}";
    let mut world = World::after(&["", "args: [2]", &format!("args: [2], {PIN}")]);
    assert_eq!(world.state().held_back(Some(1)), None);
    for (spec, pin, held) in
        [(format!("args: [3], {PIN}"), Some(1), Some(3)), ("args: [3]".into(), None, None)]
    {
        world.edit(&spec);
        world.settle();
        assert_eq!(world.state().held_back(pin), held);
    }
    assert_eq!(Vec::from_iter(world.state().history.iter().map(|it| it.taken_back)), [false, true, false]);

    // A candidate that a pin cuts short was tried, so nothing new waits behind that pin.
    world.edit("args: [4]");
    world.reconcile();
    world.edit("args: [4], rollout: {pinRevision: 3}");
    world.settle();
    assert_eq!(world.state().held_back(Some(3)), None);
}

#[test]
#[rustfmt::skip]
fn objects_of_a_later_release_are_left_alone() {
    let add = |world: &mut World| {
        for kind in Kind::ALL {
            world.objects.insert((kind, "inventory-mcp-later".into()), json!({}));
        }
    };
    check(&[(&[""], "", add, &[("", "good 1")])]);
}
