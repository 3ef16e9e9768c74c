//! The part that matters of each object that some watches see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::StreamExt;
use kube::Api;
use kube::api::DynamicObject;
use kube::runtime::watcher;
use kube::runtime::watcher::Event;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::time::{Instant, sleep};

use crate::broker::core::limits;

/// A watch is renewed this often, so that one which has silently died holds back no revocation.
const WATCH_SECONDS: u32 = 5;

pub struct Mirror<T> {
    all: RwLock<BTreeMap<String, Arc<T>>>,
    /// The watches that have yet to get their first list.
    unlisted: AtomicUsize,
    failed: Mutex<Option<Instant>>,
}

impl<T: Send + Sync + 'static> Mirror<T> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { all: RwLock::default(), unlisted: AtomicUsize::new(0), failed: Mutex::default() })
    }

    /// `read` gives an object's key and its part. `on_change` gets that as it was and as it is.
    pub fn follow(
        self: &Arc<Self>,
        api: Api<DynamicObject>,
        read: impl Fn(DynamicObject) -> (String, Option<T>) + Send + 'static,
        on_change: impl Fn(&T, Option<&T>) + Send + 'static,
    ) {
        let (mirror, url) = (self.clone(), api.resource_url().to_owned());
        let mut events = watcher(api, watcher::Config::default().timeout(WATCH_SECONDS)).boxed();
        self.unlisted.fetch_add(1, Ordering::Relaxed);
        tokio::spawn(async move {
            let (mut own, mut unseen, mut is_listed) = (BTreeSet::new(), BTreeSet::new(), false);
            while let Some(event) = events.next().await {
                let (mut changes, is_done) = (Vec::new(), matches!(event, Ok(Event::InitDone)));
                match event {
                    Ok(Event::Init) => unseen = own.clone(),
                    Ok(Event::Apply(object) | Event::InitApply(object)) => changes.push(read(object)),
                    Ok(Event::Delete(object)) => changes.push((read(object).0, None)),
                    Ok(Event::InitDone) => {
                        changes.extend(std::mem::take(&mut unseen).into_iter().map(|key| (key, None)))
                    }
                    Err(ref error) => {
                        tracing::warn!(url, %error, "a watch failed");
                        *mirror.failed.lock() = Some(Instant::now());
                        sleep(limits::WATCH_RETRY).await;
                    }
                }
                for (key, part) in changes {
                    unseen.remove(&key);
                    let (part, mut all) = (part.map(Arc::new), mirror.all.write());
                    let before = match &part {
                        Some(part) => (own.insert(key.clone()), all.insert(key, part.clone())).1,
                        None => (own.remove(&key), all.remove(&key)).1,
                    };
                    before.inspect(|before| on_change(before, part.as_deref()));
                }
                if is_done && !std::mem::replace(&mut is_listed, true) {
                    mirror.unlisted.fetch_sub(1, Ordering::Relaxed);
                }
            }
        });
    }

    pub fn is_listed(&self) -> bool {
        self.unlisted.load(Ordering::Relaxed) == 0
    }

    pub fn is_sound(&self) -> bool {
        self.failed.lock().is_none_or(|it| it.elapsed() > limits::WATCH_DOUBT)
    }

    pub fn all(&self) -> RwLockReadGuard<'_, BTreeMap<String, Arc<T>>> {
        self.all.read()
    }
}
