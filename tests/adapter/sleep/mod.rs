//! The stand-in and a server's pods, with the test in the operator's place.

mod awake;
mod held;
mod stored;

use std::io::Write;
use std::process::Command;

use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::mounted::Mounted;
use crate::replicas::fleet::Fleet;
use crate::support::clients::Balancer;
use crate::support::program::{ADAPTER, Log, Program};
use crate::support::{eventually, require};

/// A seat that no replica has.
const STAND_IN: usize = 9;

struct Rig {
    fleet: Fleet,
    /// The stand-in's own keys, with the server's folder as `a`.
    own: Mounted,
    client: Balancer,
    admin: String,
    log: Log,
    _program: Program,
}

fn sleeping(mut fields: Value) -> Value {
    let sleep = fields["sleep"].take();
    fields["sleep"] = if sleep.is_null() { json!({"after": "1ms"}) } else { sleep };
    fields
}

impl Rig {
    /// A server that has been awake on one replica, and is asleep.
    async fn start(kind: &str, mode: &'static str, policy: Value) -> Self {
        let mut rig = Self::awake(kind, mode, policy).await;
        rig.fall_asleep().await;
        rig
    }

    async fn awake(kind: &str, mode: &'static str, policy: Value) -> Self {
        let fleet = Fleet::with(kind, mode, Mounted::new(sleeping(policy)), 1).await;
        let (own, log) = (Mounted::new(json!({})), Log::default());
        std::os::unix::fs::symlink(fleet.settings.path(), own.path().join("a")).unwrap();
        let any = "127.0.0.1:0";
        let seats = json!([{"name": "a", "listen": any, "peerListen": any, "peers": fleet.peer_address(0), "tls": false}]);
        let mut command = Command::new(ADAPTER);
        command
            .args(["stand-in", "--admin-listen", any, "--seats", &seats.to_string(), "--mounted"])
            .arg(own.path());
        let _program = Program::start(command.args(["--peer-listen", &fleet.peer_address(STAND_IN)]), &log);
        let (url, admin) = (log.url("serving MCP").await, log.url("serving probes").await);
        Self { fleet, own, client: Balancer::one(&url), admin, log, _program }
    }

    async fn ask_pod(&self, path: &str) -> Value {
        self.fleet.settings.ask(&self.fleet.peer_address(0), path, Value::Null).await
    }

    /// Polls once, and gives the report on the server.
    async fn tell(&self, state: &str) -> Value {
        let seats = (0..self.fleet.replicas.len()).filter(|seat| self.fleet.replicas[*seat].is_some());
        let pods = Vec::from_iter(seats.map(|seat| self.fleet.peer_address(seat)));
        let poll = json!({"servers": {"a": {"state": state, "pods": pods}}});
        self.own.ask(&self.fleet.peer_address(STAND_IN), "/sleepers", poll).await["a"].take()
    }

    async fn store_catalogue(&self) {
        let mut packed = GzEncoder::new(Vec::new(), Default::default());
        packed.write_all(self.ask_pod("/catalogue").await.to_string().as_bytes()).unwrap();
        std::fs::write(self.fleet.settings.path().join("catalogue.json.gz"), packed.finish().unwrap())
            .unwrap();
        self.own.set(json!({}));
        eventually(async || require(self.tell("Awake").await["catalogue"].is_string(), "no catalogue")).await;
    }

    async fn doze(&self) {
        self.store_catalogue().await;
        self.tell("Dozing").await;
        eventually(async || require(self.ask_pod("/doze").await == true, "it is in use")).await;
    }

    async fn fall_asleep(&mut self) {
        self.doze().await;
        self.fleet.replicas.fill_with(|| None);
        self.tell("Asleep").await;
    }

    async fn is_wanted(&self) -> bool {
        self.tell("Asleep").await["wanted"] == true
    }

    /// Starts replicas once a call wants them, on other addresses than before the sleep.
    async fn wake(&mut self, replicas: usize) {
        eventually(async || require(self.is_wanted().await, "nothing wants it")).await;
        for seat in 1..=replicas {
            self.fleet.seat(seat).await;
        }
        self.tell("Waking").await;
    }

    async fn set_policy(&self, fields: Value) {
        let before = self.tell("Asleep").await["policy"].take();
        self.fleet.settings.set(sleeping(fields));
        self.own.set(json!({}));
        eventually(async || require(self.tell("Asleep").await["policy"] != before, "the old policy")).await;
    }
}
