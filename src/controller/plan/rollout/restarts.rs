//! Noting in history when a revision that had passed was rolled out again.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::{Release, Restart, RolloutState};

const KEPT: usize = 5;

/// Adds the verdicts that `after` has and `before` lacks.
pub fn note(before: &RolloutState, after: &mut RolloutState, now: &Time) {
    let Some(good) = &before.good else { return };
    let passed = after.good.iter().filter(|it| *it != good).map(|it| (it, None));
    let failed = after.rejected.iter().filter(|it| before.rejection(&it.release).is_none());
    for (release, reason) in passed.chain(failed.map(|it| (&it.release, Some(it.reason.clone())))) {
        let had_passed = before.revision(release.revision).is_some_and(|it| it.has_passed);
        for revision in after.history.iter_mut().filter(|it| had_passed && it.number == release.revision) {
            revision.restarts.push(Restart {
                time: now.clone(),
                cause: cause(good, release).into(),
                reason: reason.clone(),
            });
            revision.restarts.drain(..revision.restarts.len().saturating_sub(KEPT));
        }
    }
}

fn cause(good: &Release, tried: &Release) -> &'static str {
    if good.revision != tried.revision {
        "Return"
    } else if good.content != tried.content {
        "Rotation"
    } else {
        "Upgrade"
    }
}
