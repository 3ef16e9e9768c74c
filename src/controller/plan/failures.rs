//! Requests that fail in a way that may pass. At first the reconcile is only tried again, ever later, so that
//! a hiccup of the API server changes no status. A failure that lasts is a problem like any other.

use std::time::{Duration, Instant};

use super::problem::{Problem, REQUEST_FAILED, StepError};

const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(30);

/// One server's run of reconciles in which something failed.
#[derive(Clone, Default)]
pub struct Failures {
    since: Option<Instant>,
    /// Whether the running reconcile has met one.
    is_current: bool,
    /// What status was told, and when. An error whose text differs each time would wake a reconcile each time.
    named: Option<(Problem, Instant)>,
}

impl Failures {
    /// Parts a problem, which goes into status, from a failure that ends the reconcile.
    pub fn split<T>(
        &mut self,
        step: Result<T, impl Into<StepError>>,
        now: Instant,
    ) -> anyhow::Result<Result<T, Problem>> {
        match step.map_err(Into::into) {
            Ok(done) => Ok(Ok(done)),
            Err(StepError::Problem(problem)) => Ok(Err(problem)),
            Err(StepError::Transient(error)) if self.note(now) < PATIENCE => Err(error),
            Err(StepError::Transient(error)) => {
                let message = format!("A request to the API server keeps failing: {error:#}");
                self.named.take_if(|(_, since)| now - *since > LONGEST_DELAY);
                Ok(Err(self.named.get_or_insert((Problem::new(REQUEST_FAILED, message), now)).0.clone()))
            }
        }
    }

    /// Gives how long the run has lasted.
    pub fn note(&mut self, now: Instant) -> Duration {
        self.is_current = true;
        now - *self.since.get_or_insert(now)
    }

    /// A reconcile that met no failure ends the run.
    pub fn end_reconcile(&mut self) {
        if !std::mem::take(&mut self.is_current) {
            *self = Self::default();
        }
    }

    /// Waiting as long as the run has lasted doubles each delay. `jitter`, from 0 to 1, takes off up to half.
    pub fn backoff(&self, now: Instant, jitter: f64) -> Duration {
        let lasted = self.since.map_or(Duration::ZERO, |since| now - since);
        lasted.clamp(FIRST_DELAY, LONGEST_DELAY).mul_f64(1.0 - jitter / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(code: u16, message: &str) -> Result<(), kube::Error> {
        Err(kube::Error::Api(kube::core::Status::failure(message, "").with_code(code).boxed()))
    }

    #[test]
    fn a_refusal_is_named_at_once_and_any_other_error_when_it_lasts() {
        let (mut failures, start) = (Failures::default(), Instant::now());
        let mut reconcile = |seconds, step| {
            let named = failures.split(step, start + Duration::from_secs(seconds));
            failures.end_reconcile();
            named.map_or("again".into(), |step| step.err().map(|it| it.reason).unwrap_or_default())
        };
        let unit = "unable to convert unstructured object to apps/v1, Kind=Deployment: quantities must match";
        assert_eq!([reconcile(0, answer(422, "")), reconcile(1, answer(500, unit))], ["Rejected"; 2]);
        let seen = [2, 11, 12, 99].map(|second| reconcile(second, answer(500, "failed calling webhook")));
        assert_eq!(seen, ["again", "again", "RequestFailed", "RequestFailed"]);
        assert_eq!([reconcile(100, Ok(())), reconcile(101, answer(503, ""))], ["", "again"]);
    }

    #[test]
    fn each_retry_comes_later_up_to_a_limit_and_servers_spread_out() {
        let (mut failures, mut now) = (Failures::default(), Instant::now());
        let delays = [(); 8].map(|()| {
            failures.note(now);
            let delay = failures.backoff(now, 0.0);
            now += delay;
            delay.as_secs()
        });
        assert_eq!(delays, [1, 1, 2, 4, 8, 16, 30, 30]);
        assert_eq!(failures.backoff(now, 1.0), LONGEST_DELAY / 2);
    }
}
