//! The watched objects of one kind, by the server that they are labelled with.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::Event;
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;

use crate::api::names::{SERVER_LABEL, owner_kind};
use crate::api::{MCPServer, ResourceKind};

/// A namespace, and the name and the kind of a server.
pub type Owner = (String, String, ResourceKind);

/// With the index, a pass costs the same in a fleet of any size.
#[derive(Clone)]
pub struct Index<K: Resource<DynamicType: Eq + Hash> + 'static> {
    pub store: Store<K>,
    kind: K::DynamicType,
    names: Arc<Mutex<HashMap<Owner, BTreeSet<String>>>>,
}

impl<K: Resource<DynamicType: Eq + Hash + Clone> + Clone + 'static> Index<K> {
    pub fn new(store: Store<K>, kind: K::DynamicType) -> Self {
        Self { store, kind, names: Arc::default() }
    }

    /// Takes a change that the store already has.
    pub fn note(&self, change: &Event<K>) {
        let mut names = self.names.lock();
        match change {
            Event::Apply(object) => _ = names.entry(owner(object)).or_default().insert(object.name_any()),
            Event::Delete(object) => {
                let key = owner(object);
                if names.get_mut(&key).is_some_and(|own| own.remove(&object.name_any()) && own.is_empty()) {
                    names.remove(&key);
                }
            }
            Event::InitDone => {
                names.clear();
                for object in self.store.state() {
                    names.entry(owner(&*object)).or_default().insert(object.name_any());
                }
            }
            Event::Init | Event::InitApply(_) => {}
        }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.store.get(&ObjectRef::new_with(name, self.kind.clone()).within(namespace))
    }

    /// Those of one server, by name.
    pub fn of(&self, server: &MCPServer) -> Vec<Arc<K>> {
        let (names, key) = (
            self.names.lock(),
            (server.namespace().unwrap_or_default(), server.name_any(), server.resource_kind()),
        );
        let objects = names.get(&key).into_iter().flatten().filter_map(|name| self.get(&key.0, name));
        // Its label may have been changed.
        objects.filter(|object| owner(&**object) == key).collect()
    }
}

pub fn owner(object: &impl Resource) -> Owner {
    let name = object.labels().get(SERVER_LABEL).cloned().unwrap_or_default();
    (object.namespace().unwrap_or_default(), name, owner_kind(object.meta()))
}
