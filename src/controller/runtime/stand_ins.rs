//! Tending each namespace's stand-in: its objects, and a long poll of each of its pods.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DynamicObject, ListParams};
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::watch::{Scope, changes};
use crate::api::{Reading, ResourceKind};
use crate::contract::{Keys, MAX_POLL, POLL_PATH, POLL_WAIT, PeerTls, Poll, Sleepers};
use crate::controller::context::{Context, Owner, Seen, StandInLink};
use crate::controller::execute::StandInWrites;
use crate::controller::observe;
use crate::controller::plan::children::{Kind, stand_in};
use crate::controller::plan::peer_address;

/// Gathers the servers of one apply into one new pod.
const DEBOUNCE: Duration = Duration::from_secs(1);
/// How often the objects are read, to see that nobody has changed them.
const RECHECK: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_millis(250);

/// For ever. A stand-in that an earlier leader left is tended too, which deletes it if nothing sleeps.
pub async fn tend_all(context: Arc<Context>, scope: &Scope) {
    let deployments = scope.api::<DynamicObject>(context.client.clone(), &Kind::Deployment.resource());
    let left = deployments.list_metadata(&ListParams::default().labels(&stand_in::selector_text())).await;
    for namespace in left.into_iter().flatten().filter_map(|it| it.namespace()) {
        context.stand_ins.open(&namespace);
    }
    let mut tasks = JoinSet::new();
    loop {
        for link in context.stand_ins.newly_opened().await {
            tasks.spawn(Tender { context: context.clone(), link, tls: watch::Sender::default() }.run());
        }
        while tasks.try_join_next().is_some() {}
    }
}

#[derive(Clone)]
struct Tender {
    context: Arc<Context>,
    link: Arc<StandInLink>,
    /// With the stand-in's own keys, once they are read.
    tls: watch::Sender<Option<PeerTls>>,
}

impl Tender {
    /// Until nothing in the namespace sleeps, and the last pod has gone.
    async fn run(self) {
        tokio::select! {
            () = self.keep_objects() => {}
            () = self.follow_pods() => {}
        }
        self.context.stand_ins.close(&self.link.namespace);
    }

    async fn keep_objects(&self) {
        let (mut writes, mut keys, mut checked) = (StandInWrites::default(), None, None::<Instant>);
        loop {
            let servers = self.context.shared.directory.all(ResourceKind::Server, Some(&self.link.namespace));
            if let Ok(servers) = servers {
                let servers =
                    servers.iter().filter(|it| it.may_sleep && it.metadata.deletion_timestamp.is_none());
                let servers =
                    Vec::from_iter(servers.filter_map(|it| Some(Reading::of(&it.object()).ok()?.server)));
                self.link.told.send_if_modified(|all| {
                    all.retain(|name, _| servers.iter().any(|it| it.name_any() == *name));
                    false
                });
                let is_unused = servers.is_empty();
                let (sleepers, unseated) =
                    stand_in::seated(servers.into_iter(), &self.context.shared.installation.network);
                let is_due = checked.take_if(|it| it.elapsed() >= RECHECK).is_some() || checked.is_none();
                let made = async {
                    if is_due || keys.is_none() {
                        keys = Some(self.keys(keys.take()).await?);
                    }
                    let wanted = keys
                        .as_ref()
                        .map(|keys| stand_in::all(&sleepers, &self.context.shared.installation, keys));
                    if let Some(wanted) = wanted.filter(|it| is_due || !writes.are_of(it)) {
                        writes.make(&self.context.client, &self.link.namespace, &wanted).await?;
                        checked = Some(Instant::now());
                    }
                    anyhow::Ok(())
                };
                let problem =
                    made.await.err().map(|error| format!("It cannot be made: {:.400}", error.to_string()));
                if is_unused
                    && problem.is_none()
                    && self.link.seen.borrow().pods.as_ref().is_some_and(BTreeMap::is_empty)
                {
                    return;
                }
                self.update(|seen| (seen.problem, seen.unseated) = (problem, unseated));
            }
            _ = timeout(RECHECK, self.link.outdated.notified()).await;
            sleep(DEBOUNCE).await;
        }
    }

    /// The stored ones. If those are gone, the `last` ones are put back.
    async fn keys(&self, last: Option<Keys>) -> Result<Keys> {
        let secrets = Api::namespaced(self.context.client.clone(), &self.link.namespace);
        let stored = observe::keys_in(&secrets, stand_in::KEYS_NAME).await?;
        let keys = stored.or(last.clone()).map_or_else(Keys::generate, Ok)?;
        if last.as_ref() != Some(&keys) {
            self.tls.send_replace(Some(keys.tls()?));
        }
        Ok(keys)
    }

    async fn follow_pods(&self) {
        let api = Api::<Pod>::namespaced(self.context.client.clone(), &self.link.namespace);
        let (store, writer) = reflector::store();
        let mut events =
            pin!(changes(api, watcher::Config::default().labels(&stand_in::selector_text())).reflect(writer));
        let mut polls = HashMap::new();
        while let Some(event) = events.next().await {
            if matches!(event, Err(_) | Ok(watcher::Event::Init | watcher::Event::InitApply(_))) {
                continue;
            }
            let pods = BTreeMap::from_iter(store.state().into_iter().map(|pod| (pod.name_any(), pod)));
            let reachable = Vec::from_iter(
                pods.iter().filter_map(|(name, pod)| Some((name.clone(), peer_address(pod)?))),
            );
            polls.retain(|pod, _| reachable.contains(pod));
            for pod in reachable {
                polls
                    .entry(pod.clone())
                    .or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(self.clone().poll(pod))));
            }
            self.update(|seen| {
                seen.reports.retain(|name, _| pods.contains_key(name));
                seen.pods = Some(pods);
            });
            self.link.outdated.notify_one();
        }
    }

    /// Whether a server is wanted is a state and no event, so a poll that is cut short loses nothing.
    async fn poll(self, (name, address): (String, SocketAddr)) {
        let (mut told, mut seen) = (self.link.told.subscribe(), String::new());
        loop {
            let Ok(Some(tls)) = self.tls.subscribe().wait_for(Option::is_some).await.map(|it| it.clone())
            else {
                return;
            };
            let body =
                json!(Poll { seen: seen.clone(), servers: told.borrow_and_update().clone() }).to_string();
            let answer =
                timeout(2 * POLL_WAIT, tls.post::<Sleepers>(address, POLL_PATH, body.into(), MAX_POLL));
            let report = tokio::select! {
                biased;
                answer = answer => answer.ok().and_then(Result::ok),
                // The first answer comes at once, and must not be put off by each of many servers.
                _ = told.changed(), if !seen.is_empty() => continue,
            };
            let digest = report.as_ref().map(Sleepers::digest).unwrap_or_default();
            if std::mem::replace(&mut seen, digest) != seen || seen.is_empty() {
                self.update(|all| _ = all.reports.insert(name.clone(), report.map(Arc::new)));
            }
            if seen.is_empty() {
                sleep(RETRY).await;
            }
        }
    }

    /// Wakes the servers for which this is news.
    fn update(&self, change: impl FnOnce(&mut Seen)) {
        let before = self.link.seen.borrow().clone();
        self.link.seen.send_modify(change);
        let (after, told) = (self.link.seen.borrow(), self.link.told.borrow());
        let view = |seen: &Seen, name| {
            Vec::from_iter(seen.of(name).pods.into_iter().map(|it| (it.is_ready, it.report)))
        };
        // A new leader has told nothing yet, and a held call must not wait for that.
        let reports = after.reports.values().flatten().flat_map(|it| &it.0);
        let wanted =
            reports.filter(|(name, it)| it.wanted && !told.contains_key(*name)).map(|(name, _)| name);
        for name in told.keys().chain(wanted).filter(|name| view(&before, name) != view(&after, name)) {
            self.context.shared.wake(Owner::new(ResourceKind::Server, &self.link.namespace, name));
        }
    }
}
