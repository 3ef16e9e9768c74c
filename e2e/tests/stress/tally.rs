//! What became of calls that were made while things died.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde_json::Value;
use tokio::net::UdpSocket;

use crate::cluster::NODE;
use crate::support::{Connections, Request};

pub const BROKEN: &str = "The connection failed";

/// The address of a pod that has gone swallows packets, and only the client's TCP can notice that. An adapter
/// that hangs is still found, since its kernel answers.
pub fn connections() -> Connections {
    let (mut tcp, silence) = (HttpConnector::new(), Some(Duration::from_secs(5)));
    tcp.set_connect_timeout(silence);
    tcp.set_tcp_user_timeout(silence);
    tcp.set_keepalive(silence);
    tcp.set_keepalive_interval(silence);
    Client::builder(TokioExecutor::new()).build(tcp)
}

/// The call's result, or the message of its failure.
pub async fn result(request: Request, connections: &Connections, url: &str) -> Result<Value, String> {
    let mut response = request.send_on(connections, url).await.map_err(|_| BROKEN)?.last().await;
    if let Some(message) = response["error"]["message"].as_str() {
        return Err(message.into());
    }
    if response.is_null() { Err(BROKEN.into()) } else { Ok(response["result"].take()) }
}

/// Each call has a tag of its own, which the server tells the witness as it runs.
pub struct Witness(UdpSocket);

impl Witness {
    pub async fn start() -> Self {
        Self(UdpSocket::bind((NODE, 0)).await.unwrap())
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    /// Also gives the tags of the calls that ran.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> (T, HashSet<String>) {
        let mut ran = HashSet::new();
        let watch = async {
            loop {
                let mut tag = Vec::with_capacity(64);
                self.0.recv_buf(&mut tag).await.unwrap();
                assert!(ran.insert(String::from_utf8(tag).unwrap()), "a call ran twice");
            }
        };
        let done = tokio::select! {
            done = work => done,
            () = watch => unreachable!(),
        };
        (done, ran)
    }
}

#[derive(Default)]
pub struct Tally {
    pub answered: Cell<usize>,
    /// How often each failure was seen, and how long it took at most.
    pub failures: RefCell<BTreeMap<String, (usize, Duration)>>,
}

impl Tally {
    pub fn count(&self, failure: Option<String>, start: Instant) {
        let Some(failure) = failure else { return self.answered.update(|it| it + 1) };
        let mut failures = self.failures.borrow_mut();
        let (count, longest) = failures.entry(failure).or_default();
        (*count, *longest) = (*count + 1, start.elapsed().max(*longest));
    }

    /// Each failure says whether to try again.
    pub fn assert_clear(&self) {
        let is_clear =
            |it: &&String| [BROKEN, "try again", "outcome is unknown"].iter().any(|words| it.contains(words));
        assert_eq!(self.failures.borrow().keys().find(|it| !is_clear(it)), None, "it is unclear");
    }
}
