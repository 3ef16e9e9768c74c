//! The servers and gateways of every watched namespace. Each kind reads the other, and wakes it.

use std::sync::Arc;

use futures::FutureExt;
use futures::channel::mpsc::UnboundedSender;
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;

use super::{Owner, WatchedServer};
use crate::api::ResourceKind;

/// The objects of one kind, in one namespace or in all, and the way to their controller.
#[derive(Clone)]
pub struct Listing {
    pub kind: ResourceKind,
    pub namespace: Option<String>,
    pub store: Store<WatchedServer>,
    pub wakes: UnboundedSender<ObjectRef<WatchedServer>>,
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
    ) -> Result<Vec<Arc<WatchedServer>>, Unlisted> {
        let mut all = Vec::from_iter(self.listed(kind, namespace)?.iter().flat_map(|it| it.store.state()));
        all.retain(|object| namespace.is_none() || object.metadata.namespace.as_deref() == namespace);
        Ok(all)
    }

    /// The same, as far as they are listed.
    pub fn known(&self, kind: ResourceKind) -> Vec<Arc<WatchedServer>> {
        self.covering(kind, None).iter().flat_map(|it| it.store.state()).collect()
    }

    /// The same, of both kinds.
    pub fn everything(&self) -> Vec<Arc<WatchedServer>> {
        ResourceKind::ALL.into_iter().flat_map(|kind| self.known(kind)).collect()
    }

    pub fn get(
        &self,
        kind: ResourceKind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<WatchedServer>>, Unlisted> {
        Ok(self
            .listed(kind, Some(namespace))?
            .iter()
            .find_map(|it| it.store.get(&reference(kind, namespace, name))))
    }

    /// Has a routine pass made, and says whether there is such a server.
    pub fn remind(&self, Owner { kind, namespace, name }: &Owner) -> bool {
        let (object, listings) = (reference(*kind, namespace, name), self.covering(*kind, Some(namespace)));
        let listing = listings.iter().find(|it| it.store.get(&object).is_some());
        listing.is_some_and(|it| it.wakes.unbounded_send(object).is_ok())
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

fn reference(kind: ResourceKind, namespace: &str, name: &str) -> ObjectRef<WatchedServer> {
    ObjectRef::new_with(name, kind).within(namespace)
}
