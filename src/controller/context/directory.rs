//! The servers and gateways of every watched namespace. Each kind reads the other, and wakes it.

use std::sync::Arc;

use futures::FutureExt;
use futures::channel::mpsc::UnboundedSender;
use kube::api::DynamicObject;
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;

use crate::api::ResourceKind;

/// The objects of one kind, in one namespace or in all, and the way to their controller.
#[derive(Clone)]
pub struct Listing {
    pub kind: ResourceKind,
    pub namespace: Option<String>,
    pub store: Store<DynamicObject>,
    pub wakes: UnboundedSender<ObjectRef<DynamicObject>>,
}

/// A watch has yet to get its first list, so what it lacks may well exist.
pub struct Unlisted;

#[derive(Default)]
pub struct Directory(Mutex<Vec<Listing>>);

impl Directory {
    pub fn add(&self, listing: Listing) {
        self.0.lock().push(listing);
    }

    /// Those in one namespace, or with none in all.
    pub fn all(
        &self,
        kind: ResourceKind,
        namespace: Option<&str>,
    ) -> Result<Vec<Arc<DynamicObject>>, Unlisted> {
        let mut all = Vec::from_iter(self.listed(kind, namespace)?.iter().flat_map(|it| it.store.state()));
        all.retain(|object| namespace.is_none() || object.metadata.namespace.as_deref() == namespace);
        Ok(all)
    }

    /// The same, as far as they are listed.
    pub fn known(&self, kind: ResourceKind) -> Vec<Arc<DynamicObject>> {
        self.covering(kind, None).iter().flat_map(|it| it.store.state()).collect()
    }

    pub fn get(
        &self,
        kind: ResourceKind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<DynamicObject>>, Unlisted> {
        Ok(self
            .listed(kind, Some(namespace))?
            .iter()
            .find_map(|it| it.store.get(&reference(kind, namespace, name))))
    }

    pub fn wake(&self, kind: ResourceKind, namespace: &str, name: &str) {
        let object = reference(kind, namespace, name);
        for listing in
            self.covering(kind, Some(namespace)).iter().filter(|it| it.store.get(&object).is_some())
        {
            _ = listing.wakes.unbounded_send(object.clone());
        }
    }

    fn covering(&self, kind: ResourceKind, namespace: Option<&str>) -> Vec<Listing> {
        let covers = |it: &&Listing| {
            it.kind == kind && it.namespace.as_deref().zip(namespace).is_none_or(|(own, asked)| own == asked)
        };
        self.0.lock().iter().filter(covers).cloned().collect()
    }

    fn listed(&self, kind: ResourceKind, namespace: Option<&str>) -> Result<Vec<Listing>, Unlisted> {
        let listings = self.covering(kind, namespace);
        listings
            .iter()
            .all(|it| it.store.wait_until_ready().now_or_never().is_some())
            .then_some(listings)
            .ok_or(Unlisted)
    }
}

fn reference(kind: ResourceKind, namespace: &str, name: &str) -> ObjectRef<DynamicObject> {
    ObjectRef::new_with(name, kind.resource()).within(namespace)
}
