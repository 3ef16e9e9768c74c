//! Several adapters that share a policy and keys, each on a loopback address of its own.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::harness::{Adapter, Setup};
use crate::mounted::{Mounted, POLICY};
use crate::support::clients::Balancer;
use crate::support::eventually;

const SEATS: usize = 4;

pub struct Fleet {
    pub replicas: Vec<Option<Adapter>>,
    pub settings: Mounted,
    /// The fixture's flags, for the replicas that start from now on.
    pub kind: String,
    mode: &'static str,
    network: String,
}

impl Fleet {
    pub async fn start(kind: &str, mode: &'static str) -> Self {
        Self::with(kind, mode, Mounted::new(json!({})), 3).await
    }

    /// The kind `gateway` has no fixture.
    pub async fn with(kind: &str, mode: &'static str, settings: Mounted, replicas: usize) -> Self {
        static FLEETS: AtomicU32 = AtomicU32::new(0);
        let network =
            format!("127.{}.{}", 1 + std::process::id() % 250, FLEETS.fetch_add(1, Ordering::Relaxed));
        let mut fleet =
            Self { replicas: (0..SEATS).map(|_| None).collect(), settings, kind: kind.into(), mode, network };
        for seat in 0..replicas {
            fleet.seat(seat).await;
        }
        fleet
    }

    /// Starts a replica at this seat's address, in place of any that has it.
    pub async fn seat(&mut self, seat: usize) {
        self.replicas[seat] = None;
        let address = |seat: usize| self.peer_address(seat);
        let workload =
            json!({"startupTimeout": "2m", "http": {}, "stdio": {"mode": self.mode, "maxProcesses": 64}});
        let mut setup =
            if self.kind == "gateway" { Setup::alone().flag("--gateway") } else { Setup::new(&self.kind) };
        setup.command.arg("--mounted").arg(self.settings.path()).arg(format!("--workload={workload}"));
        setup.command.args([
            format!("--peer-listen={}", address(seat)),
            format!("--pod-ip={}.{}", self.network, seat + 1),
        ]);
        // One beyond the seats is a canary, which its siblings know only from the policy.
        let peers = Vec::from_iter((0..SEATS).map(address)).join(",");
        setup.command.args((seat < SEATS).then(|| format!("--peers={peers}")));
        self.replicas[seat] = Some(setup.ready().await);
    }

    pub fn peer_address(&self, seat: usize) -> String {
        format!("{}.{}:7782", self.network, seat + 1)
    }

    pub fn replica(&self, seat: usize) -> &Adapter {
        self.replicas[seat].as_ref().unwrap()
    }

    /// Replaces the policy with the first one and this field.
    pub fn add_to_policy(&self, field: &str) {
        self.set_policy(&POLICY.replacen('{', &format!("{{{field},"), 1));
    }

    pub fn set_policy(&self, text: &str) {
        self.settings.write(text);
    }

    /// The replica that runs a process.
    pub async fn seat_of(&self, pid: &Value) -> usize {
        let runs_it = |replica: &Adapter| !replica.log.lines(|line| line["pid"] == *pid).is_empty();
        eventually(async || {
            self.replicas.iter().position(|seat| seat.as_ref().is_some_and(runs_it)).ok_or("in no log".into())
        })
        .await
    }

    /// Its first request goes to the first seat.
    pub fn balancer(&self) -> Balancer {
        Balancer::new(self.replicas.iter().flatten().map(|replica| replica.url.clone()))
    }
}
