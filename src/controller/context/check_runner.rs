//! Running checks on a pod beside the reconciles, so that a slow server holds back no policy.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use kube::ResourceExt;
use serde_json::json;
use tokio::time::timeout;

use crate::api::Check;
use crate::contract::{CHECKS_TIME, CheckResults, EXAMINE_PATH, MAX_TOOLSET, PeerTls, Toolset};
use crate::controller::plan::Replica;

/// How long one reconcile waits. Most checks take less.
const WAIT: Duration = Duration::from_secs(1);
const LISTING_TIME: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
pub struct CheckRunner {
    /// The pod's UID, and the checks.
    subject: (Option<String>, Vec<Check>),
    running: Option<Shared<BoxFuture<'static, Option<CheckResults>>>>,
    /// A first revision is checked again after it fails, and counts as failing meanwhile.
    last_failure: Option<(usize, String)>,
    has_finished: bool,
}

impl CheckRunner {
    /// What is known of this pod so far.
    pub async fn run(&mut self, replica: &Replica, tls: &PeerTls, checks: &[Check]) -> Option<CheckResults> {
        let subject = (replica.pod.uid(), checks.to_vec());
        if self.subject != subject {
            *self = Self { subject, ..Self::default() };
        }
        let running = self.running.get_or_insert_with(|| {
            let (replica, tls, checks) = (replica.clone(), tls.clone(), checks.to_vec());
            let task = tokio::spawn(async move { request(&replica, &tls, &checks).await });
            task.map(|joined| joined.ok().flatten()).boxed().shared()
        });
        let Ok(found) = timeout(WAIT, running.clone()).await else {
            return self.last_failure.is_some().then(|| CheckResults {
                failed_check: self.last_failure.clone(),
                tools: None,
                definitions: None,
            });
        };
        (self.running, self.has_finished) = (None, true);
        self.last_failure = found.as_ref().and_then(|found| found.failed_check.clone());
        found
    }

    /// Whether the pod's first run of the checks is still running.
    pub fn is_pending(&self) -> bool {
        !self.has_finished
    }
}

/// Fetches the tools behind the digest in a serving pod's report, once.
#[derive(Clone, Default)]
pub struct ToolLister {
    runner: CheckRunner,
    last: Option<Arc<Toolset>>,
    /// The text of those.
    pub definitions: Option<Arc<str>>,
}

impl ToolLister {
    /// There are none yet if the server is slow to list them.
    pub async fn list(&mut self, replica: &Replica, digest: &str, tls: &PeerTls) -> Option<Arc<Toolset>> {
        let is_wanted = |tools: &Arc<Toolset>| tools.digest() == digest;
        if !self.last.as_ref().is_some_and(is_wanted) {
            let found = self.runner.run(replica, tls, &[]).await;
            self.definitions = found.as_ref().and_then(|found| found.definitions.as_deref()).map(Arc::from);
            self.last = found.and_then(|found| found.tools).map(Arc::new).filter(is_wanted);
        }
        self.last.clone()
    }
}

/// Has the adapter run `checks` and list the tools. There is nothing to go by if it cannot.
async fn request(replica: &Replica, tls: &PeerTls, checks: &[Check]) -> Option<CheckResults> {
    let body = json!(checks).to_string().into();
    let running = tls.post(replica.adapter_address()?, EXAMINE_PATH, body, 2 * MAX_TOOLSET);
    let results = timeout(CHECKS_TIME + LISTING_TIME, running).await.ok()?;
    results
        .inspect_err(|error| tracing::warn!(pod = replica.pod.name_any(), "cannot examine a pod: {error:#}"))
        .ok()
}
