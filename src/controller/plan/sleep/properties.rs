//! The state machine among random calls, with an operator that may die between any two of its steps.

use proptest::prelude::*;

use super::machine::{self, Facts};
use crate::api::SleepState;
use crate::testing::seeded;

#[derive(Clone, Debug)]
enum Event {
    Call,
    CallEnds,
    /// Long enough for a pod to be idle, and for the Service to be followed.
    TimePasses,
    AgreementLapses,
    Kubelet,
    StandInFails(bool),
    /// A reconcile that makes only so many of its four steps.
    Pass(usize),
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        2 => Just(Event::Call),
        4 => Just(Event::CallEnds),
        6 => Just(Event::TimePasses),
        1 => Just(Event::AgreementLapses),
        4 => Just(Event::Kubelet),
        1 => prop::bool::weighted(0.2).prop_map(Event::StandInFails),
        3 => (0..4usize).prop_map(Event::Pass),
        12 => Just(Event::Pass(4)),
    ]
}

#[derive(Clone, Copy, Debug, Default)]
struct Pod {
    is_ready: bool,
    is_idle: bool,
    is_dozing: bool,
    calls: u32,
}

#[derive(Debug, Default)]
struct World {
    recorded: SleepState,
    pod: Option<Pod>,
    leads_to_stand_in: bool,
    /// Only the running operator knows this.
    has_moved: bool,
    held: u32,
    has_failed: bool,
}

impl World {
    fn take(&mut self, event: &Event) {
        match (event, &mut self.pod) {
            (Event::Call, _) if self.leads_to_stand_in => self.held += 1,
            (Event::Call, pod) => {
                pod.as_mut().filter(|it| it.is_ready).expect("the Service leads nowhere").begin(1)
            }
            (Event::CallEnds, Some(pod)) => pod.calls = 0,
            (Event::TimePasses, Some(pod)) => {
                (pod.is_idle, self.has_moved) = (pod.calls == 0, self.leads_to_stand_in)
            }
            (Event::AgreementLapses, Some(pod)) => pod.is_dozing = false,
            (Event::Kubelet, Some(pod)) => pod.is_ready = true,
            (Event::StandInFails(has_failed), _) => self.has_failed = *has_failed,
            (Event::Pass(steps), _) => self.pass(*steps),
            (_, None) => {}
        }
        if let Some(pod) = self.pod.as_mut().filter(|it| it.is_ready && !it.is_dozing && self.held > 0) {
            pod.begin(std::mem::take(&mut self.held));
        }
    }

    fn pass(&mut self, steps: usize) {
        let (state, has) = (self.recorded, |test: fn(Pod) -> bool| self.pod.is_some_and(test));
        let facts = Facts {
            is_idle: has(|it| it.is_ready && it.is_idle),
            may_go: !self.has_failed,
            has_moved: self.has_moved,
            is_wanted: self.held > 0,
            needs_pods: self.has_failed,
            has_waking_pod: has(|it| !it.is_dozing),
            has_serving_pod: has(|it| it.is_ready && !it.is_dozing),
            ..Facts::default()
        };
        if let Some(pod) = self.pod.as_mut().filter(|_| steps > 0 && machine::rouses(state)) {
            pod.is_dozing = false;
        }
        if steps > 1 {
            self.leads_to_stand_in = state != SleepState::Awake;
            self.has_moved &= self.leads_to_stand_in;
            if !machine::is_at_zero(state, &facts) {
                self.pod.get_or_insert_default();
            } else if let Some(pod) = self.pod.take() {
                assert!(pod.calls == 0 && self.leads_to_stand_in, "a pod was taken from under its calls");
            }
        }
        let asked = self.pod.as_mut().filter(|_| steps > 2 && machine::asks_to_doze(state, &facts));
        let have_dozed = asked.is_some_and(|pod| {
            pod.is_dozing = pod.is_idle;
            pod.is_dozing
        });
        if steps > 3 {
            self.recorded = machine::next(state, &facts, have_dozed);
        } else {
            self.has_moved = false;
        }
    }
}

impl Pod {
    fn begin(&mut self, calls: u32) {
        *self = Self { calls: self.calls + calls, is_idle: false, is_dozing: false, ..*self };
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_call_loses_its_pod_every_held_call_gets_one_and_an_idle_server_sleeps(events in prop::collection::vec(event(), 0..200)) {
        let mut world = World { pod: Some(Pod { is_ready: true, ..Pod::default() }), ..World::default() };
        let run = |world: &mut World, events: &[Event], times| events.iter().cycle().take(events.len() * times).for_each(|it| world.take(it));
        run(&mut world, &events, 1);
        run(&mut world, &[Event::StandInFails(false), Event::Pass(4), Event::Kubelet], 4);
        prop_assert_eq!(world.held, 0);
        run(&mut world, &[Event::CallEnds, Event::TimePasses, Event::Kubelet, Event::Pass(4)], 7);
        prop_assert!(world.recorded == SleepState::Asleep && world.pod.is_none(), "{world:?}");
    }
}
