//! The servers that scale on their calls in flight, whose pods are read between reconciles.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use kube::ResourceExt;
use parking_lot::Mutex;

use crate::api::MCPServer;
use crate::contract::PeerTls;
use crate::controller::plan::Pods;
use crate::controller::plan::scaling::{Demand, Load};

/// By the server's UID.
#[derive(Default)]
pub struct Loads(pub Mutex<HashMap<String, (Arc<Scaled>, Load)>>);

/// A server, as its last reconcile saw it.
pub struct Scaled {
    pub server: MCPServer,
    pub tls: PeerTls,
    /// The ready ones, with their UIDs.
    pub pods: Vec<(String, SocketAddr)>,
}

impl Loads {
    /// Has the server's pods read from now on, or no longer, and gives what they have shown so far.
    pub fn follow(&self, server: &MCPServer, tls: &PeerTls, pods: &Pods) -> Demand {
        let (mut all, uid) = (self.0.lock(), server.uid().unwrap_or_default());
        let load = all.remove(&uid).map(|(_, load)| load).unwrap_or_default();
        let demand = load.demand();
        if server.spec.active_autoscaling().is_some_and(|it| it.target_calls_in_flight.is_some()) {
            let ready = pods.serving.iter().chain(pods.canaries()).filter(|it| it.is_ready());
            let pods = ready.filter_map(|it| it.pod.uid().zip(it.address())).collect();
            all.insert(uid, (Arc::new(Scaled { server: server.clone(), tls: tls.clone(), pods }), load));
        }
        demand
    }
}
