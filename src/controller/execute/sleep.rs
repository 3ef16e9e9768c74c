//! What the stand-in and a server's pods are told about its sleep.

use std::net::SocketAddr;

use futures::future::join_all;
use kube::ResourceExt;

use crate::contract::{DOZE_PATH, PeerTls, ROUSE_PATH, Whereabouts};
use crate::controller::context::Cluster;
use crate::controller::plan::{Pods, Replica};

/// Gives the stand-in the recorded state and the pods' addresses. A namespace in which nothing sleeps has none.
pub fn tell_stand_in(cluster: Cluster<'_>, pods: &Pods) {
    let (server, stand_ins, name) = (cluster.server, &cluster.context.stand_ins, cluster.server.name_any());
    let link = match server.active_sleep() {
        Some(_) => stand_ins.open(&cluster.namespace()),
        None => match stand_ins.get(&cluster.namespace()).filter(|it| it.told.borrow().contains_key(&name)) {
            Some(link) => link,
            None => return,
        },
    };
    let news = Whereabouts {
        state: server.sleep_state(),
        pods: pods.serving.iter().filter_map(Replica::address).collect(),
    };
    link.told.send_if_modified(|all| all.insert(name, news.clone()) != Some(news));
    link.outdated.notify_one();
}

pub async fn rouse(tls: &PeerTls, pods: &[SocketAddr]) {
    all_agree(tls, pods, ROUSE_PATH).await;
}

pub async fn doze(tls: &PeerTls, pods: &[SocketAddr]) -> bool {
    all_agree(tls, pods, DOZE_PATH).await
}

async fn all_agree(tls: &PeerTls, pods: &[SocketAddr], path: &str) -> bool {
    let answers = join_all(pods.iter().map(|pod| tls.ask(*pod, path, 64))).await;
    !answers.is_empty() && answers.into_iter().all(|answer| answer.unwrap_or(false))
}
