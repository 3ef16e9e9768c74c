//! Leader election, by a Lease.
//!
//! A leader that is frozen or cut off is not told that it has been replaced. So its right to write
//! runs out by its own clock, well before another replica may take the Lease.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// How long a Lease must be seen unchanged before it is taken from its holder.
const DURATION: Duration = Duration::from_secs(15);
/// How long a renewal is good for, from when it was begun.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(2);

/// Until when this replica may write.
#[derive(Clone, Default)]
pub struct WriteDeadline(Arc<Mutex<Option<Instant>>>);

impl WriteDeadline {
    pub fn holds(&self) -> bool {
        self.end() > Instant::now()
    }

    fn end(&self) -> Instant {
        self.0.lock().unwrap_or_else(Instant::now)
    }
}

/// Whose the Lease is after an attempt to have it.
#[derive(PartialEq)]
enum Claim {
    Ours,
    Theirs,
    Unknown,
}

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    pub write_deadline: WriteDeadline,
}

impl Election {
    /// The Lease is in the client's own namespace.
    pub fn new(client: Client, name: String, identity: String) -> Self {
        Self {
            api: Api::default_namespaced(client),
            name,
            identity,
            write_deadline: WriteDeadline::default(),
        }
    }

    /// Waits until this replica is the leader.
    pub async fn win(&self) {
        // Clocks differ between nodes, so the times in the Lease are never read.
        let mut seen = (None, Instant::now());
        loop {
            let has_expired = |lease: &Lease| {
                if seen.0 != lease.metadata.resource_version {
                    seen = (lease.metadata.resource_version.clone(), Instant::now());
                }
                holder(lease).is_none() || seen.1.elapsed() >= DURATION
            };
            if timeout(WRITE_TIMEOUT, self.claim(has_expired)).await == Ok(Claim::Ours) {
                return;
            }
            sleep(INTERVAL).await;
        }
    }

    /// Renews the Lease, and returns once this replica is no longer the leader.
    pub async fn hold(&self) {
        loop {
            sleep(INTERVAL).await;
            if !self.write_deadline.holds()
                || !matches!(
                    timeout_at(self.write_deadline.end(), self.claim(|_| false)).await,
                    Ok(Claim::Ours | Claim::Unknown)
                )
            {
                *self.write_deadline.0.lock() = None;
                return;
            }
        }
    }

    /// Lets another replica take over at once.
    pub async fn resign(&self) {
        *self.write_deadline.0.lock() = None;
        let release = async {
            let mut lease =
                self.api.get(&self.name).await.ok().filter(|it| holder(it) == Some(&self.identity))?;
            lease.spec.as_mut()?.holder_identity = None;
            self.api.replace(&self.name, &PostParams::default(), &lease).await.ok()
        };
        _ = timeout(INTERVAL, release).await;
    }

    /// Of two claims, the API server refuses one.
    async fn claim(&self, may_take: impl FnOnce(&Lease) -> bool) -> Claim {
        let (began, options) = (Instant::now(), PostParams::default());
        let attempt = async {
            match self.api.get_opt(&self.name).await? {
                Some(lease) if holder(&lease) != Some(&self.identity) && !may_take(&lease) => {
                    return Ok(Claim::Theirs);
                }
                Some(lease) => self.api.replace(&self.name, &options, &self.claimed(lease)).await?,
                None => {
                    let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
                    self.api.create(&options, &self.claimed(Lease { metadata, spec: None })).await?
                }
            };
            *self.write_deadline.0.lock() = Some(began + WRITE_TIMEOUT);
            Ok(Claim::Ours)
        };
        match attempt.await {
            Ok(claim) => claim,
            Err(kube::Error::Api(status)) if status.code == 409 => Claim::Unknown,
            Err(error) => {
                tracing::warn!(%error, "cannot read or write the Lease");
                Claim::Unknown
            }
        }
    }

    fn claimed(&self, lease: Lease) -> Lease {
        let (now, is_new) = (MicroTime(Timestamp::now()), holder(&lease) != Some(&self.identity));
        let before = lease.spec.unwrap_or_default();
        let spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            acquire_time: before.acquire_time.filter(|_| !is_new).or(Some(now.clone())),
            renew_time: Some(now),
            lease_transitions: Some(before.lease_transitions.map_or(0, |count| count + i32::from(is_new))),
            ..before
        };
        Lease { spec: Some(spec), ..lease }
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref().filter(|holder| !holder.is_empty())
}
