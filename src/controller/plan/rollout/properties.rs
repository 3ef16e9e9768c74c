//! The state machine under random events.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use proptest::prelude::*;

use super::machine::{Assessment, HISTORY, Target, Targets};
use crate::api::{Phase, Release, Revision, RevisionOutcome, RolloutState};
use crate::controller::plan::problem::Problem;
use crate::testing::seeded;

#[derive(Clone, Debug)]
enum Event {
    Edit(u8),
    /// Content 0 is a Secret that is missing.
    Rotate(u8),
    UpgradeAdapter,
    Retry,
    Pin(Option<u32>),
    Pause(bool),
    Throttle(bool),
    /// So many steps.
    Canary(u32),
    /// A pass of the controller, in which the phase may be seen to pass or fail.
    Pass(Option<bool>),
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        3 => (0..14u8).prop_map(Event::Edit),
        1 => (0..4u8).prop_map(Event::Rotate),
        1 => prop_oneof![Just(Event::UpgradeAdapter), Just(Event::Retry)],
        1 => prop::option::of(1..12u32).prop_map(Event::Pin),
        1 => prop::bool::weighted(0.2).prop_map(Event::Pause),
        1 => prop::bool::weighted(0.2).prop_map(Event::Throttle),
        1 => (0..3u32).prop_map(Event::Canary),
        16 => prop::option::weighted(0.8, prop::bool::weighted(0.8)).prop_map(Event::Pass),
    ]
}

#[derive(Default)]
struct World {
    state: RolloutState,
    workload: u8,
    content: u8,
    adapter: u32,
    retries: u32,
    pin: Option<u32>,
    paused: bool,
    throttled: bool,
    steps: u32,
    /// The phases that each template was seen to pass in its current attempt.
    passed: HashMap<String, Vec<Phase>>,
}

impl World {
    fn target(&self, revision: u32) -> Target {
        let template = format!("{revision}-{}-{}", self.content, self.adapter);
        let obstacle = (self.content == 0).then(|| Problem::new("SecretMissing", ""));
        Target { release: Release { revision, template, content: self.content.to_string() }, obstacle }
    }

    fn pass(&mut self, verdict: Option<bool>) -> Targets {
        let before = self.state.clone();
        let pinned = self.pin.filter(|number| self.state.revision(*number).is_some());
        // Every second retry finds that the tag has moved, or has moved back.
        let (written, workload) =
            (self.workload.to_string(), format!("{}-{}", self.workload, self.retries / 2 % 2));
        let wanted = pinned.unwrap_or_else(|| {
            self.state.register(Revision { written, workload, ..Revision::default() }, None)
        });
        let fallback = self.state.good.as_ref().map(|good| self.target(good.revision));
        let targets = Targets {
            spec: self.target(wanted),
            fallback,
            written: pinned.is_none().then_some(wanted),
            gates: self.retries.to_string(),
            paused: self.paused,
            weights: (1..=self.steps).map(|step| 10 * step).collect(),
            is_held_up: false,
            may_upgrade: !self.throttled,
        };
        if let Some(candidate) = before.candidate.as_ref().filter(|_| verdict == Some(true)) {
            let phases = self.passed.entry(candidate.release.template.clone()).or_default();
            phases.truncate(if candidate.phase == Phase::Trial { 0 } else { usize::MAX });
            phases.push(candidate.phase);
        }
        let verdict = verdict.map(|passed| passed.then_some(()).ok_or(Problem::new("Broken", "")));
        self.state.step(
            &targets,
            Assessment { verdict, ..Assessment::default() },
            &Time(Timestamp::UNIX_EPOCH),
        );
        // Status is all that a restarted operator has.
        self.state = serde_json::from_value(serde_json::json!(self.state)).unwrap();
        self.check(&before);
        targets
    }

    fn check(&self, before: &RolloutState) {
        let state = &self.state;
        assert!(
            state.history.len() <= HISTORY
                && state.rejected.len() <= 2
                && (before.good.is_none() || state.good.is_some())
        );
        assert!(state.history.is_sorted_by(|a, b| a.number < b.number));
        if let Some((candidate, canary)) =
            state.candidate.as_ref().and_then(|it| Some((it, it.canary.as_ref()?)))
        {
            let (template, revision) = (&candidate.release.template, candidate.release.revision);
            assert!(self.passed[template].contains(&Phase::Trial), "an untried release takes calls");
            assert!(candidate.phase != Phase::Soak && !state.revision(revision).unwrap().has_passed);
            assert!(canary.weight <= 10 * canary.step, "a weight is ahead of its step");
        }
        if let (Some(old), Some(new)) = (&before.candidate, &state.candidate)
            && (old.phase, new.phase) == (Phase::Trial, Phase::Roll)
            && !state.revision(new.release.revision).unwrap().has_passed
        {
            let last = new.canary.as_ref().map_or((0, 0), |it| (it.step, it.weight));
            assert!(last.0 > self.steps || last == (self.steps, 10 * self.steps), "a step was skipped");
        }
        if let Some(good) = &state.good {
            assert_eq!(state.revision(good.revision).unwrap().outcome, RevisionOutcome::Passed);
            if before.good != state.good {
                let needed: &[_] = if before.good.is_some() {
                    &[Phase::Trial, Phase::Roll, Phase::Soak]
                } else {
                    &[Phase::Trial]
                };
                assert_eq!(self.passed[&good.template], needed);
            }
            let deployed = state.deployed(false).unwrap();
            assert!(
                deployed == good || self.passed[&deployed.template].contains(&Phase::Trial),
                "an untried release serves"
            );
            assert!(state.rejection(deployed).is_none(), "a rejected release serves");
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn it_comes_to_rest_and_only_on_a_release_that_passed(
        events in prop::collection::vec(event(), 0..120),
        verdicts in prop::collection::vec(prop::bool::weighted(0.7), 16),
    ) {
        let mut world = World { content: 1, ..World::default() };
        for event in events {
            match event {
                Event::Edit(workload) => world.workload = workload,
                Event::Rotate(content) => world.content = content,
                Event::UpgradeAdapter => world.adapter += 1,
                Event::Retry => world.retries += 1,
                Event::Pin(pin) => world.pin = pin,
                Event::Pause(paused) => world.paused = paused,
                Event::Throttle(throttled) => world.throttled = throttled,
                Event::Canary(steps) => world.steps = steps,
                Event::Pass(verdict) => _ = world.pass(verdict),
            }
        }

        (world.paused, world.throttled) = (false, false);
        for verdict in verdicts { world.pass(Some(verdict)); }
        let targets = world.pass(None);
        let rest = world.state.clone();
        if let Some(good) = &rest.good {
            prop_assert_eq!((&rest.candidate, rest.deployed(true)), (&None, Some(good)));
            prop_assert!(*good == targets.spec.release || rest.rejection(&targets.spec.release).is_some());
        }
        world.pass(Some(false));
        prop_assert_eq!(world.state, rest);
    }
}
