//! The Secret that has the broker's keys, and the ConfigMap in which it publishes their public halves.

use std::sync::Arc;

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::broker::core::limits;
use crate::broker::core::ring::Ring;
use crate::broker::core::rotation::StoredKeys;
use crate::broker::core::settings::Settings;
use crate::contract::{BROKER, Broker, COMPONENT_LABEL, PUBLISHED_FILE, Published, ROTATE_ANNOTATION};
use crate::system::{now, random_text};

const KEYS_FILE: &str = "keys.json";
/// Another replica may have published something older, so this is repeated at one reading in so many.
const PUBLISH_EVERY: usize = 5;

pub struct KeyStore {
    client: Client,
    /// Of the ConfigMap.
    name: String,
    /// Of the peer port.
    address: String,
    settings: Arc<Settings>,
    current: Mutex<(StoredKeys, Arc<Ring>)>,
    /// When the API server last answered.
    heard: Mutex<Instant>,
}

impl KeyStore {
    /// Makes the keys if there are none.
    pub async fn open(
        client: Client,
        name: String,
        address: String,
        settings: Arc<Settings>,
    ) -> Result<Self> {
        let keys = StoredKeys::generate()?;
        let ring = Arc::new(Ring::new(&keys)?);
        let store = Self {
            client,
            name,
            address,
            settings,
            current: Mutex::new((keys, ring)),
            heard: Mutex::new(Instant::now()),
        };
        store.read().await?;
        Ok(store)
    }

    pub fn ring(&self) -> Arc<Ring> {
        self.current.lock().1.clone()
    }

    pub fn is_in_touch(&self) -> bool {
        self.heard.lock().elapsed() < limits::API_SILENCE
    }

    /// For ever. `is_needed` says whether the key with this id has sealed anything that is stored.
    pub async fn follow(&self, is_needed: impl Fn(&str) -> bool) {
        let mut published = None;
        for round in 0.. {
            let step = async {
                self.advance(&is_needed).await?;
                let wanted = Some(self.published());
                if wanted != published || round % PUBLISH_EVERY == 0 {
                    self.publish().await?;
                    published = wanted;
                }
                anyhow::Ok(())
            };
            if let Err(error) = timeout(2 * limits::API_TIMEOUT, step).await.context("timed out").flatten() {
                tracing::warn!("keeping the last keys: {error:#}");
            }
            sleep(limits::KEYS_POLL).await;
        }
    }

    fn secrets(&self) -> (Api<Secret>, String) {
        (Api::default_namespaced(self.client.clone()), format!("{}-keys", self.name))
    }

    /// A Secret that is gone is made from the keys at hand.
    async fn read(&self) -> Result<Secret> {
        let (api, name) = self.secrets();
        let secret = loop {
            if let Some(secret) = api.get_opt(&name).await? {
                break secret;
            }
            let content = json!({KEYS_FILE: ByteString(serde_json::to_vec(&self.current.lock().0)?)});
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "labels": {COMPONENT_LABEL: BROKER}}, "data": content});
            // An apply needs a right to this one name only. Under a manager of its own, it replaces nobody's keys.
            match api
                .patch(
                    &name,
                    &PatchParams::apply(&format!("{BROKER}-{}", random_text::<4>())),
                    &Patch::Apply(secret),
                )
                .await
            {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                made => _ = made?,
            }
        };
        *self.heard.lock() = Instant::now();
        let text = secret.data.as_ref().and_then(|it| it.get(KEYS_FILE)).map_or(&[][..], |it| &it.0);
        let taken = StoredKeys::parse(text).and_then(|keys| self.take(keys));
        taken.with_context(|| format!("cannot use the keys in Secret {name:?}. Restore it, or delete it and have everyone sign in and connect again"))?;
        Ok(secret)
    }

    fn take(&self, keys: StoredKeys) -> Result<()> {
        let mut current = self.current.lock();
        if current.0 != keys {
            tracing::info!(keys = ?Vec::from_iter(keys.sets.iter().map(|it| &it.id)), "loaded keys");
            *current = (keys.clone(), Arc::new(Ring::new(&keys)?));
        }
        Ok(())
    }

    async fn advance(&self, is_needed: impl Fn(&str) -> bool) -> Result<()> {
        let mut secret = self.read().await?;
        let (stored, request) = (self.current.lock().0.clone(), secret.annotations().get(ROTATE_ANNOTATION));
        let next = stored.clone().advanced(
            request.map(String::as_str),
            now(),
            self.settings.lifetimes,
            is_needed,
        )?;
        if next == stored {
            return Ok(());
        }
        secret.data.get_or_insert_default().insert(KEYS_FILE.into(), ByteString(serde_json::to_vec(&next)?));
        let (api, name) = self.secrets();
        match api.replace(&name, &PostParams::default(), &secret).await {
            Err(kube::Error::Api(status)) if status.code == 409 => self.read().await.map(drop),
            written => written.map(|_| self.take(next))?,
        }
    }

    fn published(&self) -> Published {
        let (ring, issuer, address) = (self.ring(), self.settings.url.clone(), self.address.clone());
        Published {
            broker: Broker { issuer, address, jwks: ring.jwks(), certificates: ring.certificates() },
            services: self.settings.patterns(),
        }
    }

    async fn publish(&self) -> Result<()> {
        let content = json!({PUBLISHED_FILE: serde_json::to_string_pretty(&self.published())?});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": self.name, "labels": {COMPONENT_LABEL: BROKER}}, "data": content});
        let api = Api::<ConfigMap>::default_namespaced(self.client.clone());
        api.patch(&self.name, &PatchParams::apply(BROKER).force(), &Patch::Apply(map)).await?;
        Ok(())
    }
}
