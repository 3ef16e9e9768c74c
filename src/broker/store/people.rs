//! Reading and writing `MCPPerson`s. A write succeeds only if nobody else has written since its read.

use std::sync::Arc;

use anyhow::Context;
use governor::clock::MonotonicClock;
use governor::middleware::NoOpMiddleware;
use governor::state::keyed::HashMapStateStore;
use governor::{Quota, RateLimiter};
use kube::api::{ApiResource, DeleteParams, DynamicObject, PostParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use super::keys::KeyStore;
use super::locks::Locks;
use super::mirror::Mirror;
use crate::api::{MCPPerson, MCPPersonSpec, PERSON_FORMAT};
use crate::broker::core::limits;
use crate::broker::core::person::Person;
use crate::broker::core::refusal::{Cause, Result, outage};
use crate::broker::core::ring::is_sealed_by;
use crate::broker::core::settings::Settings;
use crate::broker::telemetry::Trail;
use crate::system::now;

/// The generation that the broker's last write made. Any other is an administrator's edit.
const WRITTEN_ANNOTATION: &str = "mcp-operator.dev/written";
const STORE: &str = "The Kubernetes API";

type Limiter =
    RateLimiter<String, HashMapStateStore<String>, MonotonicClock, NoOpMiddleware<std::time::Instant>>;

/// Whose allowance of requests is used. A thief with a token must not keep a person from the page that ends its grant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Payer {
    Browser,
    Programs,
    /// No limit applies, because a credential would be lost or a revocation put off.
    Nobody,
}

struct Watched {
    spec: MCPPersonSpec,
    is_edited: bool,
}

pub struct People {
    api: Api<MCPPerson>,
    mirror: Arc<Mirror<Watched>>,
    keys: Arc<KeyStore>,
    settings: Arc<Settings>,
    writing: Locks,
    reads: Limiter,
    writes: Limiter,
    all_writes: Limiter,
}

impl People {
    pub fn follow(client: Client, keys: Arc<KeyStore>, settings: Arc<Settings>) -> Self {
        let read = |object: DynamicObject| {
            let is_edited = object.annotations().get(WRITTEN_ANNOTATION).and_then(|it| it.parse().ok())
                != object.metadata.generation;
            (
                object.name_any(),
                MCPPersonSpec::deserialize(&object.data["spec"]).ok().map(|spec| Watched { spec, is_edited }),
            )
        };
        let mirror = Mirror::new();
        mirror.follow(
            Api::default_namespaced_with(client.clone(), &ApiResource::erase::<MCPPerson>(&())),
            read,
            audit_edit,
        );
        let [reads, writes, all_writes] = [limits::PERSONS_READS, limits::PERSONS_WRITES, limits::WRITES]
            .map(|(rate, burst)| {
                RateLimiter::hashmap_with_clock(Quota::per_second(rate).allow_burst(burst), MonotonicClock)
            });
        Self {
            api: Api::default_namespaced(client),
            mirror,
            keys,
            settings,
            writing: Locks::default(),
            reads,
            writes,
            all_writes,
        }
    }

    pub fn is_listed(&self) -> bool {
        self.mirror.is_listed()
    }

    /// Whether the watch can be taken to miss nothing just now.
    pub fn is_current(&self) -> bool {
        self.mirror.is_sound() && self.keys.is_in_touch()
    }

    /// Whether the watch alone shows that the grant of a token from this Unix time is gone, so that asking costs nothing.
    pub fn has_lost(&self, id: &str, grant: &str, issued: u64) -> bool {
        let is_there =
            self.mirror.all().get(id).is_some_and(|it| it.spec.grants.iter().any(|it| it.id == grant));
        !is_there && self.is_current() && now() > issued + limits::WATCH_LAG.as_secs()
    }

    pub fn ids(&self) -> Vec<String> {
        self.mirror.all().keys().cloned().collect()
    }

    /// True too while that cannot be known.
    pub fn need_key(&self, key: &str) -> bool {
        let needs = |spec: &MCPPersonSpec| {
            spec.credentials.iter().map(|it| &it.sealed).chain([&spec.sealed]).any(|it| is_sealed_by(it, key))
        };
        !self.is_listed() || self.mirror.all().values().any(|it| needs(&it.spec))
    }

    /// As the watch last saw them.
    pub fn watched(&self, id: &str) -> Person {
        self.person(id, self.mirror.all().get(id).map(|it| it.spec.clone()).unwrap_or_default())
    }

    pub async fn read(&self, id: &str, payer: Payer) -> Result<Person> {
        spend(&self.reads, id, payer)?;
        Ok(self.person(id, self.get(id).await?.spec))
    }

    /// Writes what `change` makes of the person, if that is anything new. It may be called several times.
    pub async fn change<T>(
        &self,
        id: &str,
        payer: Payer,
        mut change: impl FnMut(&mut Person) -> Result<T>,
    ) -> Result<T> {
        spend(&self.reads, id, payer)?;
        let _turn = self.writing.lock(id).await;
        for _ in 0..limits::CONFLICTS {
            let stored = self.get(id).await?;
            let mut person = self.person(id, stored.spec.clone());
            let result = change(&mut person)?;
            if person.spec == stored.spec {
                return Ok(result);
            }
            if payer != Payer::Nobody {
                spend(&self.writes, id, payer)?;
                self.all_writes.check_key(&String::new()).map_err(|_| {
                    Cause::Unavailable.saying("Too many people are signing in just now. Try again shortly")
                })?;
            }
            if self.put(stored, person.spec).await? {
                return Ok(result);
            }
        }
        Err(Cause::Busy.saying("Too much is happening to your account at once. Try again shortly"))
    }

    /// Unless they have come back meanwhile.
    pub async fn forget(&self, id: &str) -> Result<()> {
        let stored = self.get(id).await?;
        if stored.resource_version().is_some() && self.person(id, stored.spec.clone()).is_forgotten() {
            let preconditions =
                Some(Preconditions { resource_version: stored.resource_version(), uid: None });
            in_time(self.api.delete(id, &DeleteParams { preconditions, ..DeleteParams::default() })).await?;
        }
        Ok(())
    }

    pub fn forget_rates(&self) {
        self.reads.retain_recent();
        self.writes.retain_recent();
    }

    fn person(&self, id: &str, spec: MCPPersonSpec) -> Person {
        Person { id: id.into(), spec, ring: self.keys.ring(), settings: self.settings.clone(), now: now() }
    }

    async fn get(&self, id: &str) -> Result<MCPPerson> {
        let stored = in_time(self.api.get_opt(id)).await?.flatten();
        Ok(stored.unwrap_or_else(|| MCPPerson::new(id, MCPPersonSpec::default())))
    }

    /// Says whether it got in first.
    async fn put(&self, mut object: MCPPerson, spec: MCPPersonSpec) -> Result<bool> {
        if object.spec.format > PERSON_FORMAT {
            return Err(Cause::Unavailable.saying("A later release of the sign-in service has written your account. An administrator must upgrade it again"));
        }
        let size = |spec: &MCPPersonSpec| json!(spec).to_string().len();
        if size(&spec) > limits::PERSON.max(size(&object.spec)) {
            return Err(Cause::InvalidRequest.saying(
                "Your connected accounts and groups take more than 256 KiB. Disconnect an account first",
            ));
        }
        let generation = object.metadata.generation.unwrap_or_default() + 1;
        object.annotations_mut().insert(WRITTEN_ANNOTATION.into(), generation.to_string());
        object.spec = MCPPersonSpec { format: PERSON_FORMAT, ..spec };
        let options = PostParams::default();
        let written = match object.resource_version() {
            Some(_) => in_time(self.api.replace(&object.name_any(), &options, &object)).await,
            None => in_time(self.api.create(&options, &object)).await,
        };
        Ok(written?.is_some())
    }
}

fn spend(limiter: &Limiter, id: &str, payer: Payer) -> Result<()> {
    if payer == Payer::Nobody {
        return Ok(());
    }
    limiter
        .check_key(&format!("{id}/{payer:?}"))
        .map_err(|_| Cause::Busy.saying("There are too many requests in your name. Try again shortly"))
}

/// None if someone else has changed or deleted the object.
async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<Option<T>> {
    match timeout(limits::API_TIMEOUT, request).await.context("it timed out").map_err(outage(STORE))? {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(None),
        answer => answer.map(Some).map_err(outage(STORE)),
    }
}

fn audit_edit(Watched { spec: before, .. }: &Watched, after: Option<&Watched>) {
    let trail = Trail::of(&before.subject, &before.name);
    match after {
        None => trail.record("deletion", "Their grants and credentials are gone"),
        Some(Watched { spec, is_edited: true }) if spec != before => {
            let ended = before.grants.len().saturating_sub(spec.grants.len());
            let removed = before.credentials.iter().filter(|it| !spec.credentials.contains(it)).count();
            trail.record(
                "edit",
                &format!(
                    "blocked: {}, grants ended: {ended}, credentials removed or narrowed: {removed}",
                    spec.blocked
                ),
            );
        }
        Some(_) => {}
    }
}
