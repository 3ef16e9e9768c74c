//! A gateway of two replicas in front of members, joined as the operator would join them.

mod calls;
mod lists;
mod streams;
mod trust;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::harness::Adapter;
use crate::mounted::Mounted;
use crate::replicas::fleet::Fleet;
use crate::support::clients::Balancer;
use crate::support::issuer::{AUDIENCE, Issuer};
use crate::support::{Request, eventually, require};

const NAME: &str = "team/tools";

/// A member's prefix, the fixture's flags, and the mode of a stdio server.
type Kind = (&'static str, &'static str, &'static str);

const MODERN: Kind = ("a", "--eras modern", "Shared");
const LEGACY: Kind = ("b", "--eras legacy", "PerCaller");
const MODERN_HTTP: Kind = ("c", "--eras modern --listen 127.0.0.1:0", "Shared");
const LEGACY_HTTP: Kind = ("d", "--eras legacy --listen 127.0.0.1:0", "Shared");
const EVERY_KIND: [Kind; 4] = [MODERN, LEGACY, MODERN_HTTP, LEGACY_HTTP];

struct Rig {
    gateway: Fleet,
    members: Vec<(&'static str, Fleet)>,
    issuer: Arc<Issuer>,
}

fn merged(mut all: Value, fields: Value) -> Value {
    all.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    all
}

impl Rig {
    /// Each member has one replica, and takes no anonymous callers.
    async fn start(kinds: &[Kind]) -> Self {
        Self::with_replicas(kinds, 1).await
    }

    async fn with_replicas(kinds: &[Kind], replicas: usize) -> Self {
        let (issuer, gateway) = (Issuer::start("127.0.0.1").await, Mounted::new(json!({})));
        let mut members = Vec::new();
        for (prefix, flags, mode) in kinds {
            members
                .push((*prefix, Fleet::with(flags, mode, Mounted::new(consent(&gateway)), replicas).await));
        }
        let mut rig = Self { gateway: Fleet::with("gateway", "Shared", gateway, 0).await, members, issuer };
        rig.gateway.settings.set(rig.policy());
        for seat in 0..2 {
            rig.gateway.seat(seat).await;
        }
        rig
    }

    fn policy(&self) -> Value {
        let member = |(prefix, fleet): &(&str, Fleet)| {
            let url = format!("https://{}/mcp", fleet.peer_address(0));
            json!({"name": format!("shop/{prefix}"), "prefix": prefix, "url": url, "certificate": fleet.settings.fingerprint()})
        };
        let provider: Value = serde_yaml::from_str(&self.issuer.provider("")).unwrap();
        json!({
            "anonymous": false,
            "auth": {"oidc": [provider], "resource": AUDIENCE, "apiKeys": [], "scopeImplies": {}},
            "group": {"name": NAME, "members": Vec::from_iter(self.members.iter().map(member))},
        })
    }

    /// Changes the gateway's policy, and waits until each replica has it.
    async fn set(&self, change: impl FnOnce(&mut Value)) {
        let mut policy = self.policy();
        change(&mut policy);
        reload(&self.gateway, policy).await;
    }

    async fn set_member(&self, prefix: &str, fields: Value) {
        reload(self.fleet(prefix), merged(consent(&self.gateway.settings), fields)).await;
    }

    fn fleet(&self, prefix: &str) -> &Fleet {
        &self.members.iter().find(|it| it.0 == prefix).unwrap().1
    }

    fn member(&self, prefix: &str) -> &Adapter {
        self.fleet(prefix).replica(0)
    }

    fn client(&self, claims: Value) -> Balancer {
        self.gateway.balancer().with_token(&self.issuer.token(claims))
    }

    fn ada(&self) -> Balancer {
        self.client(json!({}))
    }

    /// One that always reaches the same replica.
    fn ada_at(&self, seat: usize) -> Balancer {
        Balancer::one(&self.gateway.replica(seat).url).with_token(&self.issuer.token(json!({})))
    }
}

fn consent(gateway: &Mounted) -> Value {
    json!({"anonymous": false, "gateways": [{"name": NAME, "certificate": gateway.fingerprint()}]})
}

async fn reload(fleet: &Fleet, policy: Value) {
    let loads = || {
        let count = |it: &Adapter| it.log.lines(|line| line["message"] == "loaded new settings").len();
        Vec::from_iter(fleet.replicas.iter().flatten().map(count))
    };
    let before = loads();
    fleet.settings.set(policy);
    eventually(async || require(loads().iter().zip(&before).all(|(now, then)| now > then), "not loaded"))
        .await;
}

async fn list(client: &Balancer) -> Value {
    client.send(Request::modern("tools/list", json!({}))).await.result().await
}

fn names(list: &Value) -> Vec<&str> {
    list["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

async fn until_listed(client: &Balancer, expected: &[&str]) {
    eventually(async || {
        let list = list(client).await;
        require(names(&list) == expected, list)
    })
    .await;
}
