//! The sleep state machine: Awake → Dozing → Asleep → Waking → Awake.
//!
//! The Service leads to the stand-in in every state but the first. A pod is taken away only in the third, and only
//! while it holds to its agreement to go, which any call that it gets takes back.

use crate::api::SleepState::{self, Asleep, Awake, Dozing, Waking};

#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    /// Whether every pod has just said that it has gone unused for long enough.
    pub is_idle: bool,
    /// Whether nothing else needs the pods, and the stand-in has all that it needs in their place.
    pub may_go: bool,
    /// Whether every node and load balancer has had the time to follow the Service.
    pub has_moved: bool,
    /// Whether the stand-in has a call.
    pub is_wanted: bool,
    /// Whether there must be pods although nobody calls.
    pub needs_pods: bool,
    pub is_disabled: bool,
    /// Whether new pods would get the content of a Secret or a ConfigMap that has yet to be tried.
    pub awaits_trial: bool,
    /// Whether a pod has not agreed to go, and whether such a one is ready.
    pub has_waking_pod: bool,
    pub has_serving_pod: bool,
}

/// `have_dozed` says whether every pod was asked to go just now, and agreed.
pub fn next(state: SleepState, facts: &Facts, have_dozed: bool) -> SleepState {
    match state {
        Awake if is_sleepy(facts) => Dozing,
        Dozing if !is_sleepy(facts) => Awake,
        Dozing if have_dozed => Asleep,
        Asleep if !is_at_zero(state, facts) => Waking,
        Waking if facts.has_serving_pod => Awake,
        unchanged => unchanged,
    }
}

/// Pods may be started before that is recorded: one that is found then makes the server wake.
pub fn is_at_zero(state: SleepState, facts: &Facts) -> bool {
    let is_called_for = facts.needs_pods || (facts.is_wanted && !facts.awaits_trial);
    state == Asleep && !facts.has_waking_pod && (facts.is_disabled || !is_called_for)
}

pub fn asks_to_doze(state: SleepState, facts: &Facts) -> bool {
    state == Dozing && facts.has_moved && is_sleepy(facts)
}

pub fn rouses(state: SleepState) -> bool {
    matches!(state, Awake | Waking)
}

fn is_sleepy(facts: &Facts) -> bool {
    facts.is_idle && facts.may_go && !facts.is_wanted && !facts.needs_pods
}
