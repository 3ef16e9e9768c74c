//! The policy and keys in force, and following them as their files change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;

use super::guard::AllowedOrigins;
use super::guard::auth::{KeySet, Verified};
use super::guard::load::Rates;
use super::route::seal::Sealer;
use crate::api::Limits;
use crate::contract::{Keys, POLICY_FILE, PeerTls, Policy, Signer, digest};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// One consistent view of what can change while the adapter runs.
pub struct Settings {
    pub policy: Policy,
    /// None while the mounted policy is unreadable.
    pub policy_digest: Option<String>,
    pub origins: AllowedOrigins,
    pub tls: PeerTls,
    pub sealer: Sealer,
    pub signer: Signer,
    pub verified: Verified,
    pub account_keys: KeySet,
    pub rates: Option<Rates>,
}

impl Settings {
    pub fn new(policy: &str, keys: &Keys) -> Result<Self> {
        let (policy, policy_digest) = match Policy::parse(policy) {
            Ok(parsed) => (parsed, Some(digest(policy.as_bytes()))),
            Err(error) => {
                tracing::error!(%error, "cannot read the policy: refusing every request until it changes");
                (Policy::closed(&Limits::default()), None)
            }
        };
        let signer = keys.signer();
        Ok(Self {
            origins: AllowedOrigins::new(&policy.allowed_origins),
            account_keys: policy
                .auth
                .accounts
                .as_ref()
                .map(|accounts| KeySet::parse(&accounts.jwks))
                .unwrap_or_default(),
            rates: Rates::new(&policy.per_replica),
            policy,
            policy_digest,
            tls: keys.tls()?,
            sealer: Sealer::new(&signer.sealing_key())?,
            signer,
            verified: Verified::default(),
        })
    }
}

/// A handle on the current [`Settings`].
#[derive(Clone)]
pub struct Live(watch::Sender<Arc<Settings>>);

impl Live {
    pub fn fixed(settings: Settings) -> Self {
        Self(watch::Sender::new(Arc::new(settings)))
    }

    /// Reads `folder` now, and again whenever it changes.
    pub fn mounted(folder: PathBuf) -> Result<Self> {
        let keys =
            Keys::read(&folder).with_context(|| format!("cannot read the keys in {}", folder.display()))?;
        let files = Files { policy: read_policy(&folder), keys };
        let live = Self::fixed(Settings::new(&files.policy, &files.keys)?);
        let follower = live.clone();
        std::thread::spawn(move || follower.follow(&folder, files));
        Ok(live)
    }

    pub fn now(&self) -> Arc<Settings> {
        self.0.borrow().clone()
    }

    /// Waits for settings other than these.
    pub async fn after(&self, known: &Arc<Settings>) -> Arc<Settings> {
        _ = self.0.subscribe().wait_for(|current| !Arc::ptr_eq(current, known)).await;
        self.now()
    }

    /// The kubelet swaps a link to update a mount, which polling sees on any file system.
    fn follow(self, folder: &Path, mut current: Files) {
        loop {
            std::thread::sleep(POLL_INTERVAL);
            // Broken keys must not hold back a policy that revokes someone.
            let keys = Keys::read(folder).filter(|keys| *keys != current.keys && keys.tls().is_ok());
            let files =
                Files { policy: read_policy(folder), keys: keys.unwrap_or_else(|| current.keys.clone()) };
            if files != current
                && let Ok(settings) = Settings::new(&files.policy, &files.keys)
            {
                tracing::info!(policy = settings.policy_digest, "loaded new settings");
                self.0.send_replace(Arc::new(settings));
                current = files;
            }
        }
    }
}

#[derive(PartialEq)]
struct Files {
    policy: String,
    keys: Keys,
}

/// A missing policy is as unreadable as an empty one.
fn read_policy(folder: &Path) -> String {
    std::fs::read_to_string(folder.join(POLICY_FILE)).unwrap_or_default()
}
