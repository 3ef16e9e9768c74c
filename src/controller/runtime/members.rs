//! Which gateways a change of a server wakes, and which servers that of a gateway.

use std::collections::HashMap;
use std::sync::Arc;

use kube::runtime::watcher::Event;

use crate::api::ResourceKind;
use crate::controller::context::{Shared, WatchedServer};

/// Takes the changes of the objects of `kind`, once their store has them.
pub fn wake_the_other_kind(kind: ResourceKind, shared: Arc<Shared>) -> impl FnMut(&Event<WatchedServer>) {
    let other = if kind == ResourceKind::Server { ResourceKind::Gateway } else { ResourceKind::Server };
    let mut certificates = HashMap::new();
    move |change| match change {
        // A member reads nothing else of a gateway, whose status changes with each of them.
        Event::Apply(it)
            if kind == ResourceKind::Gateway
                && certificates.insert(it.owner(), it.certificate.clone()).as_ref()
                    == Some(&it.certificate) => {}
        Event::Apply(changed) | Event::Delete(changed) => {
            let own = changed.owner();
            if matches!(change, Event::Delete(_)) {
                certificates.remove(&own);
            }
            for it in shared.directory.known(other) {
                if it.gateways.contains(&own)
                    || it.members.contains(&own)
                    || changed.gateways.contains(&it.owner())
                {
                    shared.wake(it.owner());
                }
            }
        }
        // After a new list, any may have changed.
        Event::InitDone => {
            certificates = shared
                .directory
                .known(ResourceKind::Gateway)
                .iter()
                .map(|it| (it.owner(), it.certificate.clone()))
                .collect();
            for it in shared
                .directory
                .known(other)
                .iter()
                .filter(|it| other == ResourceKind::Gateway || !it.gateways.is_empty())
            {
                shared.directory.remind(&it.owner());
            }
        }
        Event::Init | Event::InitApply(_) => {}
    }
}
