//! What a server says about itself, from `server/discover` or from `initialize`.

use serde_json::{Value, json};

use super::json::{Json, Object};
use super::message::Invocation;
use super::names::{List, meta, method};
use super::{Era, LEGACY_VERSIONS, MODERN_VERSION};

/// A server's identity and capabilities.
#[derive(Clone, Debug)]
pub struct Profile {
    pub era: Era,
    /// The revision that we speak to it.
    pub version: String,
    pub capabilities: Object,
    pub info: Option<Json>,
    /// The other members of its result, such as `instructions`.
    rest: Object,
}

impl Profile {
    /// Reads a discover result. Some legacy servers answer any method, so a result alone proves nothing.
    pub fn from_discover(result: &Object) -> Option<Self> {
        let versions: Vec<String> = result.read("supportedVersions")?;
        Some(Self {
            era: Era::Modern,
            version: versions.into_iter().find(|version| version == MODERN_VERSION)?,
            capabilities: result.object("capabilities")?,
            info: result.object("_meta").and_then(|mut meta| meta.remove(meta::SERVER_INFO)),
            rest: result.clone().without(&[
                "supportedVersions",
                "capabilities",
                "resultType",
                "ttlMs",
                "cacheScope",
                "_meta",
            ]),
        })
    }

    pub fn from_initialize(result: &Object) -> Option<Self> {
        Some(Self {
            era: Era::Legacy,
            version: result.read("protocolVersion")?,
            capabilities: result.object("capabilities").unwrap_or_default(),
            info: result.get("serverInfo").cloned(),
            rest: result.clone().without(&["protocolVersion", "capabilities", "serverInfo"]),
        })
    }

    /// The result that it can be read from again.
    pub fn to_result(&self) -> Object {
        let result = self.rest.clone().with("capabilities", self.capabilities.clone());
        match self.era {
            Era::Legacy => {
                result.with("protocolVersion", &*self.version).with_some("serverInfo", self.info.clone())
            }
            Era::Modern => result
                .with("supportedVersions", json!([self.version]))
                .with("_meta", Object::default().with_some(meta::SERVER_INFO, self.info.clone())),
        }
    }

    /// Whether a flag such as `tools.listChanged` is set.
    pub fn offers(&self, capability: &str, flag: &str) -> bool {
        self.capabilities.object(capability).and_then(|flags| flags.read(flag)).unwrap_or(false)
    }

    /// Whether the server has the capability behind a core request.
    pub fn serves(&self, capability: &str) -> bool {
        // 2024-11-05 had completions but no capability to declare them with.
        self.capabilities.has(capability) || (capability == "completions" && self.version == "2024-11-05")
    }

    /// The discover result for a modern client. The two eras' tasks are not compatible.
    pub fn discover_result(&self) -> Object {
        let foreign: &[_] = if self.era == Era::Legacy { &["tasks"] } else { &[] };
        let capabilities = announcing_changes(self.capabilities.clone().without(foreign));
        self.rest
            .clone()
            .with("supportedVersions", json!([MODERN_VERSION]))
            .with("capabilities", capabilities)
    }

    /// The `initialize` result for a client of `version`. Only a client that has the server to itself
    /// may list its tasks.
    pub fn initialize_result(&self, version: &str, private: bool) -> Object {
        let tasks = self.capabilities.object("tasks").filter(|_| self.era == Era::Legacy);
        let tasks = tasks.map(|tasks| tasks.without(if private { &[] } else { &["list"] }));
        let capabilities =
            announcing_changes(self.capabilities.clone().without(&["tasks"]).with_some("tasks", tasks));
        let info = self.info.clone().unwrap_or_else(|| own_info().into());
        self.rest
            .clone()
            .with("protocolVersion", version)
            .with("capabilities", capabilities)
            .with("serverInfo", info)
    }
}

/// The adapter announces a change of any list, since a new policy or a new process can make one.
pub fn announcing_changes(capabilities: Object) -> Object {
    List::ALL.iter().fold(capabilities, |all, list| {
        let flags = all.object(list.capability()).map(|flags| flags.with("listChanged", Value::Bool(true)));
        all.with_some(list.capability(), flags)
    })
}

fn own_info() -> Value {
    json!({"name": "mcp-adapter", "version": env!("CARGO_PKG_VERSION")})
}

/// A request that the adapter makes on its own behalf.
pub fn own_request(era: Era, method: &str, params: Object) -> Invocation {
    let mut request = Invocation::new(method, params);
    if era == Era::Modern {
        request.meta.set(meta::VERSION, MODERN_VERSION);
        request.meta.set(meta::CAPABILITIES, Object::default());
        request.meta.set(meta::CLIENT_INFO, own_info());
    }
    request
}

/// The adapter's own `initialize`, for a client with these capabilities.
pub fn own_initialize(capabilities: Object) -> Invocation {
    initialize(LEGACY_VERSIONS[0], capabilities, None)
}

/// With no `client`, it is the adapter's.
pub fn initialize(version: &str, capabilities: Object, client: Option<Value>) -> Invocation {
    let params = Object::default()
        .with("protocolVersion", version)
        .with("capabilities", capabilities)
        .with("clientInfo", client.unwrap_or_else(own_info));
    Invocation::new(method::INITIALIZE, params)
}
