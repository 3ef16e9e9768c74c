//! How many replicas `autoscaling.targetCallsInFlight` calls for.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use kube::ResourceExt;

use super::pods::Replica;
use super::write::Write;
use crate::api::{Autoscaling, MCPServer};
use crate::contract::Activity;

/// The time over which the calls in flight are averaged.
const MEAN_OVER: Duration = Duration::from_secs(10);
const USUAL_WINDOW: Duration = Duration::from_secs(300);
/// A longer gap between two readings means that nobody was watching.
const UNWATCHED: Duration = Duration::from_secs(30);
/// Within this share of the target, nothing changes.
const TOLERANCE: f64 = 0.1;
/// Pods are not read at the same instant, which must not be worth a replica.
const NOISE: f64 = 0.01;
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

/// A server's calls in flight, over time.
#[derive(Clone, Default)]
pub struct Load {
    /// By the pod's UID.
    last: HashMap<String, Activity>,
    /// The end of each interval between readings, its length, and the calls in flight during it.
    intervals: VecDeque<(Instant, Duration, f64)>,
    /// The means that are higher than every later one.
    peaks: VecDeque<(Instant, f64)>,
    /// The first reading and the last.
    watched: Option<(Instant, Instant)>,
    demand: Demand,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    pub mean: f64,
    /// The highest mean of the whole window. None unless all of that was watched, and every pod answers.
    peak: Option<f64>,
    /// How many were ready.
    pods: i32,
}

impl Load {
    /// Takes what each ready pod has just said, if it said anything.
    pub fn record(
        &mut self,
        autoscaling: &Autoscaling,
        readings: Vec<(String, Option<Activity>)>,
        now: Instant,
    ) {
        let Some((began, last)) = self.watched.filter(|(_, last)| now - *last < UNWATCHED) else {
            let last = readings.into_iter().filter_map(|(pod, it)| Some((pod, it?))).collect();
            *self = Self { last, watched: Some((now, now)), ..Self::default() };
            return;
        };
        let in_flight = readings.iter().filter_map(|(pod, it)| rate(self.last.get(pod)?, it.as_ref()?)).sum();
        self.intervals.push_back((now, now - last, in_flight));
        self.intervals.retain(|(end, ..)| now - *end < MEAN_OVER);
        let time = self.intervals.iter().map(|it| it.1).sum::<Duration>().max(MEAN_OVER);
        let mean =
            self.intervals.iter().map(|(_, length, calls)| calls * length.div_duration_f64(time)).sum();

        let window = window(autoscaling);
        self.peaks.retain(|(when, peak)| *peak > mean && now - *when <= window);
        self.peaks.push_back((now, mean));
        let is_whole = now - began >= window + MEAN_OVER && readings.iter().all(|(_, it)| it.is_some());
        let pods = readings.len().try_into().unwrap_or(i32::MAX);
        self.demand = Demand { mean, peak: self.peaks.front().map(|it| it.1).filter(|_| is_whole), pods };
        let kept = readings
            .into_iter()
            .filter_map(|(pod, it)| Some((pod.clone(), it.or(self.last.get(&pod).copied())?)));
        (self.last, self.watched) = (kept.collect(), Some((began, now)));
    }

    pub fn demand(&self) -> Demand {
        self.demand
    }
}

/// None if the adapter has started again in between.
fn rate(before: &Activity, after: &Activity) -> Option<f64> {
    let time = after.uptime_ms.checked_sub(before.uptime_ms).filter(|it| *it > 0)?;
    Some(after.busy_ms.checked_sub(before.busy_ms)? as f64 / time as f64)
}

fn window(autoscaling: &Autoscaling) -> Duration {
    let stated =
        autoscaling.behavior.as_ref().and_then(|it| it.scale_down.as_ref()?.stabilization_window_seconds);
    stated.map_or(USUAL_WINDOW, |seconds| Duration::from_secs(seconds.unsigned_abs().into()))
}

/// None for a server that does not scale so. One that has no number yet starts from the `pods` that it has.
pub fn desired(server: &MCPServer, pods: usize, demand: Demand) -> Option<i32> {
    let (autoscaling, status) = (server.spec.active_autoscaling()?, server.status.as_ref());
    let current = status.and_then(|it| it.desired_replicas).unwrap_or(pods.try_into().unwrap_or(i32::MAX));
    let is_rolling = status.is_some_and(|it| it.rollout.candidate.is_some());
    replicas(autoscaling, current, Demand { peak: demand.peak.filter(|_| !is_rolling), ..demand })
}

/// The number to act on. A new one goes into status first: if that write were lost, the next pass would undo the change.
pub(super) fn recorded(server: &MCPServer, pods: usize) -> Option<i32> {
    desired(server, pods, Demand::default())
}

fn replicas(autoscaling: &Autoscaling, current: i32, demand: Demand) -> Option<i32> {
    let target = f64::from(autoscaling.target_calls_in_flight?);
    let within = |replicas: i32| replicas.min(autoscaling.max_replicas).max(autoscaling.min_replicas);
    let current = within(current);
    let wish = |calls: f64| match calls / target {
        needed if (needed / f64::from(current) - 1.0).abs() <= TOLERANCE => current,
        needed => (needed - NOISE).ceil() as i32,
    };
    Some(within(match wish(demand.mean) {
        // Calls pile up until the new pods are ready, so each step waits for those of the last.
        more if more > current => more.min(demand.pods.saturating_add(demand.pods.max(4))).max(current),
        _ => demand.peak.map_or(current, |peak| wish(peak).min(current)),
    }))
}

/// Before pods are taken away, tells the ReplicaSet which would be missed least.
pub(super) fn deletion_costs(pods: &[Replica], desired: i32) -> impl Iterator<Item = Write> {
    let is_shrinking = usize::try_from(desired).is_ok_and(|desired| desired < pods.len());
    pods.iter().filter(move |_| is_shrinking).filter_map(|it| {
        let value = it.activity()?.holdings.to_string();
        (it.pod.annotations().get(DELETION_COST) != Some(&value)).then(|| Write::AnnotatePod {
            pod: it.pod.name_any(),
            key: DELETION_COST,
            value,
        })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, server};

    const TICK: Duration = Duration::from_secs(2);

    fn autoscaling() -> Autoscaling {
        let fields = "maxReplicas: 20, targetCallsInFlight: 8, behavior: {scaleDown: {stabilizationWindowSeconds: 30}}";
        server(&format!("{{image: i, autoscaling: {{{fields}}}}}")).spec.autoscaling.unwrap()
    }

    #[test]
    fn it_goes_up_at_once_but_not_too_far_and_down_only_to_the_peak() {
        for (current, mean, peak, expected) in [
            (1, 8.7, None, 1),
            (1, 9.0, None, 2),
            (3, 32.05, None, 4),
            (1, 999.0, None, 5),
            (6, 999.0, None, 12),
            (16, 999.0, None, 20),
            (4, 0.0, None, 4),
            (4, 0.0, Some(17.0), 3),
            (4, 0.0, Some(99.0), 4),
            (4, 0.0, Some(0.0), 1),
            (0, 0.0, None, 1),
        ] {
            assert_eq!(
                replicas(&autoscaling(), current, Demand { mean, peak, pods: current }),
                Some(expected),
                "{current} {mean}"
            );
        }
    }

    #[test]
    fn a_step_up_waits_for_the_pods_of_the_last() {
        assert_eq!(replicas(&autoscaling(), 5, Demand { mean: 999.0, peak: None, pods: 1 }), Some(5));
    }

    struct World {
        load: Load,
        pod: Activity,
        now: Instant,
        replicas: i32,
    }

    impl World {
        fn tick(&mut self, calls: u64, is_silent: bool) {
            self.now += TICK;
            (self.pod.uptime_ms, self.pod.busy_ms) =
                (self.pod.uptime_ms + 2000, self.pod.busy_ms + 2000 * calls);
            self.load.record(&autoscaling(), vec![("a".into(), (!is_silent).then_some(self.pod))], self.now);
            self.replicas =
                replicas(&autoscaling(), self.replicas, Demand { pods: self.replicas, ..self.load.demand() })
                    .unwrap();
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn it_never_turns_back_within_its_window_and_settles_on_a_steady_load(
            ticks in prop::collection::vec((0..200u64, 1..20usize, prop::bool::weighted(0.1), prop::bool::weighted(0.1)), 0..20),
            steady in 0..150u64,
        ) {
            let mut world = World { load: Load::default(), pod: Activity::default(), now: Instant::now(), replicas: 1 };
            let mut last_news = world.now;
            for (calls, times, is_silent, restarts) in ticks {
                if restarts {
                    (world.load, last_news) = (Load::default(), world.now);
                }
                for _ in 0..times {
                    let before = world.replicas;
                    world.tick(calls, is_silent);
                    prop_assert!((1..=20).contains(&world.replicas));
                    prop_assert!(world.replicas >= before || (!is_silent && world.now - last_news >= Duration::from_secs(30)));
                    last_news = if world.replicas > before { world.now } else { last_news };
                }
            }
            let settled = Vec::from_iter((0..40).map(|_| { world.tick(steady, false); world.replicas }));
            let each = steady as f64 / f64::from(world.replicas);
            prop_assert!(each <= 8.9 && (each >= 7.1 || f64::from(world.replicas - 1) * 8.0 <= steady as f64), "{settled:?}");
            prop_assert!(settled[25..].iter().all(|it| *it == world.replicas), "{settled:?}");
        }
    }
}
