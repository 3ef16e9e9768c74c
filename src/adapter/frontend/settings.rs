//! The policy and keys in force, and following them as their files change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::guard::Guard;
use super::guard::access::list_digests;
use super::opened::OpenedSessions;
use crate::adapter::core::lists::Digests;
use crate::adapter::core::live_policy::{InForce, LivePolicy};
use crate::contract::{Keys, POLICY_FILE, PeerTls, Policy, Signer, digest};
use crate::seal::Sealer;

/// One consistent view of what can change while the adapter runs.
pub struct Settings {
    pub(super) guard: Guard,
    /// None while the mounted policy is unreadable.
    pub(super) policy_digest: Option<String>,
    pub(super) list_digests: Digests,
    pub(super) tls: PeerTls,
    pub(super) acceptor: TlsAcceptor,
    /// That of its own certificate.
    pub(super) fingerprint: String,
    pub(super) sealer: Sealer,
    pub(super) opened: OpenedSessions,
    pub(super) signer: Signer,
    keys: Arc<Keys>,
}

impl Settings {
    pub fn new(text: &str, keys: &Keys) -> Result<Self> {
        let policy = Policy::parse(text).inspect_err(
            |error| tracing::error!(%error, "cannot read the policy: refusing every request until it changes"),
        );
        let signer = keys.signer();
        Ok(Self {
            policy_digest: policy.is_ok().then(|| digest(text.as_bytes())),
            list_digests: policy.as_ref().map(list_digests).unwrap_or_default(),
            acceptor: keys.acceptor(policy.as_ref().map_or(&[], |it| &it.gateways))?,
            fingerprint: keys.fingerprint()?,
            guard: Guard::new(policy.ok(), keys.signer()),
            tls: keys.tls()?,
            sealer: Sealer::new(&signer.sealing_key())?,
            opened: OpenedSessions::default(),
            signer,
            keys: Arc::new(keys.clone()),
        })
    }

    pub(super) fn policy(&self) -> &Policy {
        &self.guard.policy
    }

    fn in_force(&self) -> InForce {
        InForce { policy: self.guard.policy.clone(), keys: self.keys.clone() }
    }
}

/// A handle on the current [`Settings`].
#[derive(Clone)]
pub struct LiveSettings {
    current: watch::Sender<Arc<Settings>>,
    pub live_policy: LivePolicy,
}

impl LiveSettings {
    pub fn fixed(settings: Settings) -> Self {
        let live_policy = LivePolicy::default();
        live_policy.set(settings.in_force());
        Self { current: watch::Sender::new(Arc::new(settings)), live_policy }
    }

    /// Reads `folder` now, and again whenever it changes.
    pub fn mounted(folder: PathBuf) -> Result<Self> {
        let keys =
            Keys::read(&folder).with_context(|| format!("cannot read the keys in {}", folder.display()))?;
        let mut mount = Mount::new(folder, keys)?;
        let live = mount.live.clone();
        // The kubelet swaps a link to update a mount, which polling sees on any file system.
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(Mount::POLL_INTERVAL);
                mount.reload();
            }
        });
        Ok(live)
    }

    pub fn now(&self) -> Arc<Settings> {
        self.current.borrow().clone()
    }

    /// Waits for settings other than these.
    pub async fn after(&self, known: &Arc<Settings>) -> Arc<Settings> {
        _ = self.current.subscribe().wait_for(|current| !Arc::ptr_eq(current, known)).await;
        self.now()
    }
}

/// A folder with a policy and keys, and the settings that follow it.
pub struct Mount {
    pub folder: PathBuf,
    pub live: LiveSettings,
    files: Files,
}

impl Mount {
    pub const POLL_INTERVAL: Duration = Duration::from_millis(250);

    /// For a folder that may have no keys yet. Until then, it has some that nobody else has.
    pub fn awaiting(folder: PathBuf) -> Result<Self> {
        let keys = Keys::read(&folder).filter(|keys| keys.tls().is_ok());
        Self::new(folder, keys.map_or_else(Keys::generate, Ok)?)
    }

    fn new(folder: PathBuf, keys: Keys) -> Result<Self> {
        let files = Files { policy: read_policy(&folder), keys };
        Ok(Self { live: LiveSettings::fixed(Settings::new(&files.policy, &files.keys)?), folder, files })
    }

    pub fn reload(&mut self) {
        // Broken keys must not hold back a policy that revokes someone.
        let keys = Keys::read(&self.folder).filter(|keys| *keys != self.files.keys && keys.tls().is_ok());
        let files = Files {
            policy: read_policy(&self.folder),
            keys: keys.unwrap_or_else(|| self.files.keys.clone()),
        };
        if files != self.files
            && let Ok(settings) = Settings::new(&files.policy, &files.keys)
        {
            let settings = Arc::new(settings);
            self.live.live_policy.set(settings.in_force());
            self.live.current.send_replace(settings.clone());
            tracing::info!(policy = settings.policy_digest, "loaded new settings");
            self.files = files;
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
