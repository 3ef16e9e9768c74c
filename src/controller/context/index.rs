//! The watched objects of one kind, by the server that they are labelled with.

use std::collections::HashMap;
use std::sync::Arc;

use compact_str::CompactString;
use kube::runtime::watcher::Event;
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use crate::api::names::{SERVER_LABEL, owner_kind};
use crate::api::{MCPServer, ResourceKind};

/// A server or a gateway.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub kind: ResourceKind,
    pub namespace: CompactString,
    pub name: CompactString,
}

impl Owner {
    pub fn new(kind: ResourceKind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    pub fn of(server: &MCPServer) -> Self {
        Self::new(server.resource_kind(), &server.namespace().unwrap_or_default(), &server.name_any())
    }

    /// The one that an object's labels name.
    pub fn of_child(object: &impl Resource) -> Self {
        let name = object.labels().get(SERVER_LABEL).map_or("", String::as_str);
        Self::new(owner_kind(object.meta()), &object.namespace().unwrap_or_default(), name)
    }
}

/// With the index, a pass costs the same in a fleet of any size. `T` is as much of an object as is kept.
pub struct Index<T> {
    current: Mutex<Objects<T>>,
    /// A list that is still being read.
    coming: Mutex<Objects<T>>,
    listed: SetOnce<()>,
}

struct Objects<T> {
    /// By the object's namespace and name.
    owners: HashMap<[CompactString; 2], Owner>,
    /// In the order of their names.
    owned: HashMap<Owner, Vec<(CompactString, Arc<T>)>>,
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self { owners: HashMap::new(), owned: HashMap::new() }
    }
}

impl<T> Objects<T> {
    /// Gives the owner that it had.
    fn remove(&mut self, object: &impl Resource) -> Option<Owner> {
        let key = key(object);
        let owner = self.owners.remove(&key)?;
        let all = self.owned.get_mut(&owner)?;
        all.retain(|(name, _)| *name != key[1]);
        if all.is_empty() {
            self.owned.remove(&owner);
        }
        Some(owner)
    }

    /// Gives the owner that it has, and the one that it had.
    fn insert<K: Resource>(&mut self, object: K, keep: fn(K) -> T) -> Vec<Owner> {
        let (before, key, owner) = (self.remove(&object), key(&object), Owner::of_child(&object));
        let all = self.owned.entry(owner.clone()).or_insert_with(|| Vec::with_capacity(1));
        all.insert(all.partition_point(|(name, _)| *name < key[1]), (key[1].clone(), Arc::new(keep(object))));
        self.owners.insert(key, owner.clone());
        Vec::from_iter(before.filter(|it| *it != owner).into_iter().chain([owner]))
    }
}

fn key(object: &impl Resource) -> [CompactString; 2] {
    [object.namespace().unwrap_or_default().into(), object.name_any().into()]
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self { current: Mutex::default(), coming: Mutex::default(), listed: SetOnce::new() }
    }
}

impl<T> Index<T> {
    /// Takes a change, and says whom it may concern.
    pub fn note<K: Resource>(&self, change: Event<K>, keep: fn(K) -> T) -> Vec<Owner> {
        let (mut current, mut coming) = (self.current.lock(), self.coming.lock());
        match change {
            Event::Apply(object) => return current.insert(object, keep),
            Event::Delete(object) => return Vec::from_iter(current.remove(&object)),
            Event::Init => *coming = Objects::default(),
            Event::InitApply(object) => _ = coming.insert(object, keep),
            Event::InitDone => {
                let mut before = std::mem::replace(&mut *current, std::mem::take(&mut coming)).owned;
                before.retain(|owner, _| !current.owned.contains_key(owner));
                _ = self.listed.set(());
                return before.into_keys().chain(current.owned.keys().cloned()).collect();
            }
        }
        Vec::new()
    }

    pub async fn until_listed(&self) {
        self.listed.wait().await;
    }

    /// One of a server's.
    pub fn get(&self, server: &MCPServer, name: &str) -> Option<Arc<T>> {
        Some(self.current.lock().owned.get(&Owner::of(server))?.iter().find(|it| it.0 == name)?.1.clone())
    }

    /// Those of one server, by name.
    pub fn of(&self, server: &MCPServer) -> Vec<Arc<T>> {
        self.current
            .lock()
            .owned
            .get(&Owner::of(server))
            .into_iter()
            .flatten()
            .map(|it| it.1.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde_json::json;

    use super::*;
    use crate::testing::server;

    #[test]
    fn an_object_is_its_last_labels_and_a_list_counts_only_once_it_is_whole() {
        let (index, own) = (Index::<String>::default(), server("{}"));
        let pod = |name: &str, owner: &str| -> Pod {
            let metadata =
                json!({"namespace": own.namespace(), "name": name, "labels": {SERVER_LABEL: owner}});
            serde_json::from_value(json!({"metadata": metadata})).unwrap()
        };
        let name = &own.name_any();
        for (change, concerned, expected) in [
            (Event::Apply(pod("b", name)), 1, "b"),
            (Event::Apply(pod("a", name)), 1, "ab"),
            (Event::Apply(pod("a", name)), 1, "ab"),
            (Event::Apply(pod("b", "other")), 2, "a"),
            (Event::Init, 0, "a"),
            (Event::InitApply(pod("c", name)), 0, "a"),
            (Event::InitDone, 2, "c"),
            (Event::Delete(pod("c", name)), 1, ""),
        ] {
            assert_eq!(index.note(change, |it| it.name_any()).len(), concerned);
            assert_eq!(itertools::join(index.of(&own), ""), expected);
        }
    }
}
