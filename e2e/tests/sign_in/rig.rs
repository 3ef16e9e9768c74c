//! Three replicas of the sign-in service, and adapters with the keys and the policy that the operator made.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};

use super::authority::{Authority, SECRET, with};
use super::program::Tokens;
use crate::cluster::{API, Namespace, STDIO, Server};
use crate::harness::{Adapter, Setup};
use crate::mounted::Mounted;
use crate::support::clients::Balancer;
use crate::support::program::{Log, Program};
use crate::support::{Reply, Request, connections, eventually, metrics, require};

pub const ISSUER: &str = "https://sign-in.test";
pub const REPLICAS: usize = 3;
/// The soft limit with which each replica starts.
pub const DESCRIPTORS: usize = 128;
const STAFF: &str = "groups: [staff]";

pub struct Rig {
    pub namespace: Namespace,
    pub provider: Arc<Authority>,
    pub forge: Arc<Authority>,
    /// Of all replicas.
    pub log: Log,
    pub settings: Value,
    pub flags: Vec<&'static str>,
    /// Certificates that the replicas trust.
    pub ca: String,
    replicas: Mutex<[Option<Program>; REPLICAS]>,
    next: Arc<AtomicUsize>,
    network: String,
    hosts: AtomicU32,
    folder: TempDir,
}

/// A server or a gateway, and its one adapter.
pub struct Served<'r> {
    pub object: Server<'r>,
    pub adapter: Adapter,
    pub keys: Mounted,
    pub id: String,
    peer: String,
}

impl Served<'_> {
    pub fn client(&self, tokens: &Tokens) -> Balancer {
        Balancer::one(&self.adapter.url).with_token(&tokens.access)
    }
}

/// The sign-in service and those behind it, as a browser and a client meet them.
pub trait Site {
    fn authorities(&self) -> [&Authority; 2];

    /// Where the next request goes.
    fn address(&self) -> String;
}

impl dyn Site + '_ {
    pub async fn send(&self, request: Request, path: &str) -> Reply {
        request.send_on(&connections(), &format!("http://{}{path}", self.address())).await.unwrap()
    }
}

impl Site for Rig {
    fn authorities(&self) -> [&Authority; 2] {
        [&self.provider, &self.forge]
    }

    /// That of the next replica that runs.
    fn address(&self) -> String {
        let mut seats = (0..REPLICAS).map(|_| self.next.fetch_add(1, Ordering::Relaxed) % REPLICAS);
        format!("{}:7780", self.host(seats.find(|seat| self.replicas.lock()[*seat].is_some()).unwrap()))
    }
}

pub fn resource(server: &str) -> String {
    format!("https://mcp.test/{server}")
}

impl Rig {
    /// With the chart's defaults, and these `signIn` values.
    pub async fn start(name: &str, values: Value) -> Self {
        let rig = Self::prepare(name, values).await;
        rig.start_all().await;
        rig
    }

    pub async fn prepare(name: &str, values: Value) -> Self {
        static RIGS: AtomicU32 = AtomicU32::new(0);
        let (namespace, provider, forge) =
            (Namespace::new(name).await, Authority::start("provider").await, Authority::start("forge").await);
        namespace.install_people().await;
        let chart: Value =
            serde_yaml::from_str(include_str!("../../../charts/mcp-operator/values.yaml")).unwrap();
        let (servers, at) = ([format!("{}/listed*", namespace.0)], |path| format!("{}/{path}", forge.url));
        let oauth = json!({"authorizeUrl": at("authorize"), "tokenUrl": at("token"), "revokeUrl": at("revoke"), "clientId": "mcp", "secretName": "client", "scopes": ["repo"]});
        let own = json!({
            "url": ISSUER,
            "provider": {"issuer": provider.url, "clientId": "mcp", "secretName": "client"},
            "services": {
                "forge": {"servers": servers, "title": "Forge", "oauth": oauth},
                "hosted": {"servers": servers, "oauth": {"resource": at("mcp")}},
                "tracker": {"servers": servers, "key": {}},
                "orders": {"servers": servers, "exchange": {"audience": "orders"}},
            },
        });
        let defaults = Value::from_iter(
            ["provider", "clients", "lifetimes"].map(|it| (it, chart["signIn"][it].clone())),
        );

        let folder = tempfile::tempdir().unwrap();
        let mut kubeconfig: Value =
            serde_yaml::from_slice(&std::fs::read(std::env::var("KUBECONFIG").unwrap()).unwrap()).unwrap();
        kubeconfig["contexts"][0]["context"]["namespace"] = namespace.0.clone().into();
        std::fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
        std::fs::create_dir(folder.path().join("client")).unwrap();
        std::fs::write(folder.path().join("client/clientSecret"), format!("{SECRET}-client\r\n")).unwrap();
        let rig = Self {
            settings: with(with(defaults, Some(&own)), Some(&values)),
            flags: vec!["--internal-remotes=127.0.0.1/32"],
            network: format!("127.{}.{}", 1 + std::process::id() % 250, RIGS.fetch_add(1, Ordering::Relaxed)),
            hosts: AtomicU32::new(100),
            namespace,
            provider,
            forge,
            folder,
            log: Log::default(),
            ca: String::new(),
            replicas: Mutex::default(),
            next: Arc::default(),
        };
        rig.balance_peers().await;
        rig
    }

    pub async fn start_all(&self) {
        futures::future::join_all((0..REPLICAS).map(|seat| self.seat(seat))).await;
        eventually(async || require(!self.published().await.is_null(), "nothing is published")).await;
    }

    pub async fn seat(&self, seat: usize) {
        let mut command = Command::new("prlimit");
        command
            .args([&format!("--nofile={DESCRIPTORS}:"), env!("CARGO_BIN_EXE_mcp-operator")])
            .args(["sign-in", "--name=sign-in", "--namespaces", &self.namespace.0, "--secrets"])
            .arg(self.folder.path())
            .args(&self.flags);
        for (flag, port) in [("listen", 7780), ("admin-listen", 7781), ("peer-listen", 7782)] {
            command.arg(format!("--{flag}={}:{port}", self.host(seat)));
        }
        command.arg(format!("--peer-address={}:7782", self.host(REPLICAS)));
        command
            .envs([("MCP_SIGN_IN_SETTINGS", &self.settings.to_string()), ("MCP_OPERATOR_CA", &self.ca)])
            .env("KUBECONFIG", self.folder.path().join("kubeconfig"));
        self.replicas.lock()[seat] = Some(Program::start(&mut command, &self.log));
        eventually(async || {
            TcpStream::connect((self.host(seat), 7780))
                .await
                .map_err(|_| format!("{:?}", self.log.lines(|_| true)))
        })
        .await;
    }

    pub fn kill(&self, seat: usize) {
        self.replicas.lock()[seat] = None;
    }

    pub fn host(&self, seat: usize) -> String {
        format!("{}.{}", self.network, seat + 1)
    }

    /// As the Service does.
    async fn balance_peers(&self) {
        let listener = TcpListener::bind((self.host(REPLICAS), 7782)).await.unwrap();
        let (hosts, next) = (Vec::from_iter((0..REPLICAS).map(|seat| self.host(seat))), self.next.clone());
        tokio::spawn(async move {
            while let Ok((mut adapter, _)) = listener.accept().await {
                let first = next.fetch_add(1, Ordering::Relaxed);
                let all: Vec<std::net::SocketAddr> = (0..REPLICAS)
                    .map(|it| format!("{}:7782", hosts[(first + it) % REPLICAS]).parse().unwrap())
                    .collect();
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut adapter, &mut TcpStream::connect(&all[..]).await?)
                        .await
                });
            }
        });
    }

    pub async fn send(&self, request: Request, path: &str) -> Reply {
        <dyn Site>::send(self, request, path).await
    }

    pub fn admin(&self, seat: usize) -> String {
        format!("http://{}:7781", self.host(seat))
    }

    pub async fn metric(&self, selector: &str) -> f64 {
        let each = (0..REPLICAS).map(async |seat| metrics::value(&self.admin(seat), selector).await);
        futures::future::join_all(each).await.into_iter().sum()
    }

    /// Asks `/person` with the certificate in `keys`.
    pub async fn ask(&self, keys: &Mounted, question: &Value) -> Value {
        let pem = ["tls.crt", "tls.key"].map(|name| std::fs::read(keys.path().join(name)).unwrap()).concat();
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_danger_accept_invalid_certs(true)
            .identity(reqwest::Identity::from_pem(&pem).unwrap());
        let asked = client
            .build()
            .unwrap()
            .post(format!("https://{}:7782/person", self.host(REPLICAS)))
            .json(question);
        asked.send().await.unwrap().json().await.unwrap()
    }

    pub async fn published(&self) -> Value {
        let map = self.namespace.read("api/v1", "configmaps/sign-in").await;
        map["data"]["published.json"]
            .as_str()
            .map_or(Value::Null, |it| serde_json::from_str::<Value>(it).unwrap()["broker"].take())
    }

    pub async fn people(&self) -> Vec<Value> {
        self.namespace.read(API, "mcppeople").await["items"].as_array().unwrap().clone()
    }

    /// `auth` for a server to which staff can sign in, with further fields of `signIn`.
    pub fn open_to_staff(&self, server: &str, more: &str) -> String {
        format!("auth: {{resource: '{}', signIn: {{{STAFF}, {more}}}}},", resource(server))
    }

    /// One that is open to staff. `flags` are the fixture's.
    pub async fn server(&self, name: &str, flags: &str, fields: &str) -> Served<'_> {
        self.serve(
            self.declare(name, flags, &format!("{} {fields}", self.open_to_staff(name, ""))).await,
            Setup::new(flags),
            &[],
        )
        .await
    }

    pub async fn declare(&self, name: &str, flags: &str, fields: &str) -> Server<'_> {
        let transport = if flags.contains("--listen") { "transport: streamable-http," } else { "" };
        self.namespace.server(name, &format!("{STDIO} {transport} replicas: 0, {fields}")).await
    }

    pub async fn serve<'r>(
        &'r self,
        object: Server<'r>,
        mut setup: Setup,
        members: &[&Served<'_>],
    ) -> Served<'r> {
        let stored = eventually(async || {
            Some(object.object().await)
                .filter(|it| it["status"]["certificate"].is_string())
                .ok_or("no certificate".into())
        })
        .await;
        let (keys, secret) = (
            Mounted::new(json!({})),
            self.namespace.read("api/v1", &format!("secrets/{}-mcp-keys", object.name)).await,
        );
        for (name, content) in secret["data"].as_object().unwrap() {
            std::fs::write(
                keys.path().join(name),
                BASE64_STANDARD.decode(content.as_str().unwrap()).unwrap(),
            )
            .unwrap();
        }
        let id = format!("{}/{}/{}", stored["kind"].as_str().unwrap(), self.namespace.0, object.name);
        keys.write(&self.policy(&object, &id, members).await.to_string());
        let peer = format!("{}.{}:7782", self.network, self.hosts.fetch_add(1, Ordering::Relaxed));
        setup.command.arg(format!("--peer-listen={peer}"));
        let adapter =
            keys.mount(setup, json!({"stdio": with(json!({}), stored["spec"].get("stdio"))})).ready().await;
        self.until_known(&keys, &id).await;
        Served { object, adapter, keys, id, peer }
    }

    async fn until_known(&self, keys: &Mounted, id: &str) {
        for _ in 0..REPLICAS {
            eventually(async || {
                require(self.ask(keys, &json!({"server": id})).await == "revoked", "it is not known")
            })
            .await;
        }
    }

    /// The cluster's own operator has no sign-in service, and its members have no pods.
    async fn policy(&self, object: &Server<'_>, id: &str, members: &[&Served<'_>]) -> Value {
        let (spec, mut policy) = eventually(async || {
            let (stored, map) = (
                object.object().await,
                self.namespace.read("api/v1", &format!("configmaps/{}-mcp-policy", object.name)).await,
            );
            let policy: Value =
                serde_json::from_str(map["data"]["policy.json"].as_str().unwrap_or("null")).unwrap();
            let is_current = stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
                && policy["gateways"].is_array() == stored["spec"]["gateways"].is_array();
            require(is_current && policy.is_object(), &stored).map(|()| (stored["spec"].clone(), policy))
        })
        .await;
        policy["signIn"] =
            json!({"broker": self.published().await, "server": id, "admits": spec["auth"]["signIn"]});
        if !members.is_empty() {
            let member = |it: &&Served| {
                let name = &it.object.name;
                json!({"name": format!("{}/{name}", self.namespace.0), "prefix": name, "url": format!("https://{}/mcp", it.peer), "certificate": it.keys.fingerprint(), "isPersonal": name.starts_with("listed")})
            };
            policy["group"]["members"] = members.iter().map(member).collect();
        }
        policy
    }

    /// Gives the adapter its policy as that is now, with these changes.
    pub async fn sync(&self, served: &Served<'_>, changes: Value) {
        let loads = || served.adapter.log.lines(|line| line["message"] == "loaded new settings").len();
        let (before, policy) =
            (loads(), with(self.policy(&served.object, &served.id, &[]).await, Some(&changes)));
        served.keys.write(&policy.to_string());
        eventually(async || require(loads() > before, "not loaded")).await;
    }

    /// The fixture's own lines aside, which show what a server got.
    pub async fn assert_nothing_leaked(&self, adapters: &[&Served<'_>]) {
        let logs = adapters
            .iter()
            .map(|it| &it.adapter.log)
            .chain([&self.log])
            .flat_map(|log| log.lines(|line| line["fixture"].is_null()));
        let objects = self.namespace.get("mcppeople,mcpservers,configmaps,events").await;
        for text in logs.chain([objects]).map(|it| it.to_string()) {
            assert!(!text.contains(SECRET) && !text.contains("eyJ0eXAi"), "{text}");
        }
    }
}

impl Namespace {
    pub async fn install_people(&self) {
        self.kubectl("apply --server-side --force-conflicts -f crds/mcppeople.yaml").await;
        eventually(async || require(self.read(API, "mcppeople").await["items"].is_array(), "no CRD")).await;
    }
}
