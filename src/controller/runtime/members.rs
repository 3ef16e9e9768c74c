//! Which gateways a change of a server wakes, and which servers that of a gateway.

use std::collections::HashMap;
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::watcher::Event;

use crate::api::ResourceKind;
use crate::controller::context::Shared;

/// Takes the changes of the objects of `kind`, once their store has them.
pub fn wake_the_other_kind(kind: ResourceKind, shared: Arc<Shared>) -> impl FnMut(&Event<DynamicObject>) {
    let mut certificates = HashMap::new();
    move |change| {
        // After a new list, any may have changed.
        let changed = match change {
            Event::Apply(object) | Event::Delete(object) => Some(object),
            Event::InitDone => None,
            Event::Init | Event::InitApply(_) => return,
        };
        // A member reads nothing else of a gateway, whose status changes with each of them.
        let is_news = match (kind, change) {
            (ResourceKind::Server, _) => true,
            (_, Event::Apply(it)) => {
                let certificate = &it.data["status"]["certificate"];
                certificates.insert(it.uid(), certificate.clone()).as_ref() != Some(certificate)
            }
            _ => {
                certificates.clear();
                true
            }
        };
        let (other, is_concerned): (_, fn(&_, Option<&_>) -> bool) = match kind {
            ResourceKind::Server => (ResourceKind::Gateway, |gateway, server| {
                server.is_none_or(|it| consents(it, gateway) || lists(gateway, it))
            }),
            ResourceKind::Gateway => (ResourceKind::Server, |server, gateway| {
                gateway.map_or(named(server).next().is_some(), |it| consents(server, it))
            }),
        };
        let others = if is_news { shared.directory.known(other) } else { Vec::new() };
        for object in others.iter().filter(|it| is_concerned(it, changed)) {
            shared.directory.wake(other, &object.namespace().unwrap_or_default(), &object.name_any());
        }
    }
}

fn named(server: &DynamicObject) -> impl Iterator<Item = &str> {
    server.data["spec"]["gateways"].as_array().into_iter().flatten().filter_map(|it| it.as_str())
}

/// A namesake in another namespace is woken for nothing.
fn consents(server: &DynamicObject, gateway: &DynamicObject) -> bool {
    named(server).any(|it| it.rsplit('/').next() == gateway.metadata.name.as_deref())
}

fn lists(gateway: &DynamicObject, server: &DynamicObject) -> bool {
    let mut members = gateway.data["status"]["members"].as_array().into_iter().flatten();
    members.any(|it| it["name"].as_str() == server.metadata.name.as_deref())
}
