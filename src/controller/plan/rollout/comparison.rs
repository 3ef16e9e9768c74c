//! Whether a canary does worse than the old pods, with calls that were drawn at random between them.

use super::judge::LEAST_FAULTS;
use crate::contract::SplitCounts;
use crate::controller::plan::problem::Problem;

/// With fewer, the old pods are no measure.
pub const LEAST_OLD_CALLS: u64 = 20;
/// It is looked at every second, so only strong evidence ends a step early.
const CHANCE: f64 = 0.001;

#[derive(Clone, Debug)]
pub struct Worse {
    pub problem: Problem,
    /// Whether chance is no explanation.
    pub is_certain: bool,
}

/// `allowed` is `maxErrorPercent`, and `baseline` the share of faults that the old pods had before.
pub fn compare(canary: SplitCounts, old: SplitCounts, allowed: u32, baseline: u32) -> Option<Worse> {
    let percent = |failed: u64, calls: u64| 100.0 * failed as f64 / calls.max(1) as f64;
    let worse = |how: &str, failed: u64, old_failed: u64, limit: f64, is_certain: bool| {
        let message = format!(
            "Its canary {how} in {failed} of {} calls, and the old pods in {old_failed} of {}, which is more than spec.rollout.maxErrorPercent ({allowed}%) allows",
            canary.calls, old.calls
        );
        (failed >= LEAST_FAULTS && percent(failed, canary.calls) > limit)
            .then(|| Worse { problem: Problem::new("TooManyErrors", message), is_certain })
    };
    if old.calls < LEAST_OLD_CALLS {
        let limit = percent(old.faults, old.calls).max(allowed.max(baseline).into());
        return worse("failed", canary.faults, old.faults, limit, old.faults == 0);
    }
    // SDKs often turn an exception into `isError`.
    let kinds = [
        ("failed", canary.faults, old.faults),
        ("gave an error or no answer", canary.failures, old.failures),
    ];
    let found = kinds.into_iter().filter_map(|(how, failed, old_failed)| {
        let limit = percent(old_failed, old.calls) + f64::from(allowed);
        let found = worse(how, failed, old_failed, limit, false)?;
        Some(Worse { is_certain: chance(failed, canary.calls, old_failed, old.calls) < CHANCE, ..found })
    });
    found.min_by_key(|it| !it.is_certain)
}

/// Fisher's one-sided test: how likely so many of all the failures would fall to the canary if both sides were alike.
fn chance(failed: u64, calls: u64, old_failed: u64, old_calls: u64) -> f64 {
    let ln_choose = |all: u64, some: u64| {
        let ln_factorial = |number: u64| libm::lgamma(number as f64 + 1.0);
        ln_factorial(all) - ln_factorial(some) - ln_factorial(all.saturating_sub(some))
    };
    let total = failed + old_failed;
    let exactly = |own| {
        (ln_choose(calls, own) + ln_choose(old_calls, total - own) - ln_choose(calls + old_calls, total))
            .exp()
    };
    // Beyond the mean, each term is smaller than the one before.
    (failed..=total.min(calls)).map(exactly).take_while(|it| *it > 1e-12).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn the_lady_who_tastes_tea_has_her_known_chances() {
        assert!(
            (chance(4, 4, 0, 4) - 1.0 / 70.0).abs() < 1e-9 && (chance(3, 4, 1, 4) - 17.0 / 70.0).abs() < 1e-9
        );
    }

    #[test]
    fn with_few_old_calls_only_faults_count() {
        let counts = |calls, faults, failures| SplitCounts { period: 0, calls, faults, failures };
        for (canary, old, expected) in [
            (counts(9, 0, 9), counts(19, 0, 0), None),
            (counts(9, 0, 9), counts(20, 0, 0), Some(true)),
            (counts(9, 5, 5), counts(0, 0, 0), Some(true)),
            (counts(6, 5, 5), counts(4, 2, 2), Some(false)),
            (counts(9, 9, 9), counts(3, 3, 3), None),
        ] {
            assert_eq!(compare(canary, old, 5, 0).map(|it| it.is_certain), expected, "{canary:?} {old:?}");
        }
    }

    /// How many calls it takes until the canary is certainly worse.
    fn condemned_after(seed: u64, weight: u32, percent: [u32; 2]) -> Option<usize> {
        let (mut dice, mut sides) = (fastrand::Rng::with_seed(seed), [SplitCounts::default(); 2]);
        (0..2000).find(|call| {
            let side = usize::from(dice.u32(..100) >= weight);
            sides[side].calls += 1;
            sides[side].failures += u64::from(dice.u32(..100) < percent[side]);
            call % 50 == 0 && compare(sides[0], sides[1], 5, 0).is_some_and(|it| it.is_certain)
        })
    }

    #[test]
    fn errors_that_hit_both_sides_alike_seldom_condemn() {
        let condemned = (0..500).filter(|seed| condemned_after(*seed, 10, [*seed as u32 % 100; 2]).is_some());
        assert!(condemned.count() <= 10);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_canary_that_fails_most_calls_is_soon_condemned(seed: u64, weight in 5..=50u32, usual in 0..5u32) {
            prop_assert!(condemned_after(seed, weight, [90, usual]).is_some_and(|calls| calls <= 500));
        }
    }
}
