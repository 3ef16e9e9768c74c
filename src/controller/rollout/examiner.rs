//! Examining a pod beside the passes, so that a slow server holds back no policy.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use kube::ResourceExt;
use tokio::time::timeout;

use crate::api::Check;
use crate::contract::{CheckResults, PeerTls};
use crate::controller::observe::Replica;

/// How long one pass waits. Most examinations take less.
const WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Examiner {
    /// The pod's UID, and the checks.
    subject: (Option<String>, Vec<Check>),
    running: Option<Shared<BoxFuture<'static, Option<CheckResults>>>>,
    /// A first revision is examined again after it fails, and counts as failing meanwhile.
    last_failure: Option<(usize, String)>,
    has_finished: bool,
}

impl Examiner {
    /// What is known of this pod so far.
    pub async fn examine(
        &mut self,
        replica: &Replica,
        tls: &PeerTls,
        checks: &[Check],
    ) -> Option<CheckResults> {
        let subject = (replica.pod.uid(), checks.to_vec());
        if self.subject != subject {
            *self = Self { subject, ..Self::default() };
        }
        let running = self.running.get_or_insert_with(|| {
            let (replica, tls, checks) = (replica.clone(), tls.clone(), checks.to_vec());
            let task = tokio::spawn(async move { replica.examine(&tls, &checks).await });
            task.map(|joined| joined.ok().flatten()).boxed().shared()
        });
        let Ok(found) = timeout(WAIT, running.clone()).await else {
            return self
                .last_failure
                .is_some()
                .then(|| CheckResults { failed_check: self.last_failure.clone(), tools: None });
        };
        (self.running, self.has_finished) = (None, true);
        self.last_failure = found.as_ref().and_then(|found| found.failed_check.clone());
        found
    }

    /// Whether the pod's first examination is still running.
    pub fn is_pending(&self) -> bool {
        !self.has_finished
    }
}
