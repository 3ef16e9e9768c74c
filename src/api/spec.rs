//! `spec`: the workload, its policy and its scale.

#![allow(dead_code, reason = "KubeSchema makes a copy of the struct, whose `membership` is never read")]

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar, ResourceRequirements, Volume, VolumeMount};
use kube::core::Rule;
use kube::{CustomResource, KubeSchema, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::access::AccessRule;
use super::auth::Auth;
use super::metadata::InheritedMetadata;
use super::pod::PodOptions;
use super::policy::{Audit, LegacyClients, Limits, OriginPattern};
use super::reach::{Expose, Network, Tls};
use super::secrets::SecretUse;
use super::{
    Autoscaling, GatewayName, Http, MCPServerStatus, Membership, Package, PersonalCredential, Remote,
    Rollout, Sleep, SleepLists, SleepState, Span, Stdio, is_default, rule,
};

/// What to run, and who may reach it.
#[derive(Clone, Debug, CustomResource, KubeSchema, Deserialize, Serialize)]
#[kube(
    group = "mcp-operator.dev",
    version = "v1alpha1",
    kind = "MCPServer",
    shortname = "mcpsrv",
    namespaced,
    status = "MCPServerStatus",
    doc = "An MCP server, on stdio or HTTP, served as one stateless Streamable HTTP endpoint.",
    scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.replicas", label_selector_path = ".status.selector"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].reason"),
    printcolumn(name = "Transport", type_ = "string", json_path = ".spec.transport"),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "Tools", type_ = "integer", json_path = ".status.tools.count"),
    printcolumn(name = "URL", type_ = "string", json_path = ".status.url"),
    printcolumn(name = "Revision", type_ = "integer", json_path = ".status.good.revision"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.conditions[?(@.type=='Ready')].message", priority = 1),
    validation = name_rule()
)]
#[x_kube(
    validation = rule(
        "has(self.image) ? self.image.matches('^[^[:space:]]+$') : has(self.__package__) || has(self.remote)",
        "set spec.image to the server's container image, with no spaces, such as registry.example.com/inventory:1.4.0, or else spec.package or spec.remote"
    ),
    validation = rule(
        "!has(self.remote) || !(has(self.image) || has(self.__package__) || has(self.stdio) || has(self.http) \
         || has(self.imagePullPolicy) || has(self.command) || has(self.args) || has(self.workingDir) || has(self.env) \
         || has(self.envFrom) || has(self.resources) || has(self.volumeMounts) || has(self.secrets) \
         || (has(self.pod) && (has(self.pod.containerSecurityContext) || has(self.pod.mountServiceAccountToken))))",
        "a remote server has no container here: keep spec.remote alone, and remove image, package, stdio, http and the container's fields"
    ),
    validation = rule(
        "!has(self.remote) || self.transport != 'sse'",
        "a remote server must speak Streamable HTTP: use its URL for that, and remove spec.transport"
    ),
    validation = rule(
        "self.transport != 'stdio' || !has(self.http)",
        "spec.http is for a server that listens on a port: set transport: streamable-http, or remove spec.http"
    ),
    validation = rule(
        "self.transport == 'stdio' || !has(self.stdio)",
        "spec.stdio is for a server that speaks stdio: set transport: stdio, or remove spec.stdio"
    ),
    validation = oidc_rule(),
    validation = sign_in_rule(),
    validation = calls_rule(),
    validation = rule(
        "!has(self.rollout) || !has(self.rollout.canary) || self.rollout.strategy != 'Recreate'",
        "a canary runs beside the old pods, which Recreate does not allow: remove rollout.canary, or use strategy: Rolling"
    ),
    validation = rule(
        "!has(self.personalCredential) || (has(self.auth) && has(self.auth.signIn)) || has(self.gateways)",
        "a personal credential is for people who sign in: set spec.auth.signIn, or name a gateway that has it in spec.gateways"
    ),
    validation = rule(
        "!has(self.personalCredential) || !has(self.personalCredential.env) || (has(self.stdio) && self.stdio.mode == 'PerCaller')",
        "a variable needs a process for each person: set spec.stdio.mode: PerCaller or, for an HTTP server, use personalCredential.header"
    ),
    validation = rule(
        "!has(self.personalCredential) || !has(self.personalCredential.header) || has(self.remote) || self.transport != 'stdio'",
        "a stdio server gets no headers: use personalCredential.env"
    ),
    validation = rule(
        "!has(self.autoscaling) || !has(self.autoscaling.targetCPUPercent) || has(self.remote) || (has(self.resources) \
         && ((has(self.resources.requests) && 'cpu' in self.resources.requests) || (has(self.resources.limits) && 'cpu' in self.resources.limits)))",
        "targetCPUPercent is a share of the server's request: set spec.resources.requests.cpu, such as 100m"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct MCPServerSpec {
    /// The server's container image. With package, the runtime, which defaults to the chart's.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub image: String,

    /// A package to install, once in each pod, and run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<Package>,

    /// A server that runs elsewhere, in place of image or package. The pod then has only the adapter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<Remote>,
    /// When to pull the image: Always, IfNotPresent or Never, as on a container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<PullPolicy>,

    /// The program to run, in place of the image's entrypoint or the package's own program.
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Vec<String>,

    /// The program's arguments. $(NAME) is replaced by that variable, as on a container.
    #[serde(default, skip_serializing_if = "is_default")]
    pub args: Vec<String>,

    /// The program's working directory. Defaults to the image's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working_dir: Option<String>,

    /// Environment variables of the server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: Vec<EnvVar>,

    /// Secrets and ConfigMaps whose entries all become variables of the server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env_from: Vec<EnvFromSource>,

    /// CPU and memory of the server's container, for all of its processes together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,

    /// Where volumes appear in the server's container. Without one, only /tmp and HOME are writable.
    #[serde(default, skip_serializing_if = "is_default")]
    pub volume_mounts: Vec<VolumeMount>,

    /// Volumes of the pod. Names that start with mcp-operator- are reserved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub volumes: Vec<Volume>,

    /// How the server speaks: stdio, streamable-http on a port, or sse for the HTTP+SSE transport of 2024.
    /// Clients always use Streamable HTTP.
    #[serde(default)]
    pub transport: Transport,

    /// How long the server may take to give its first MCP answer.
    #[serde(default = "default_startup_timeout")]
    pub startup_timeout: Span,

    /// How callers share a stdio server's processes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdio: Option<Stdio>,

    /// How to reach a streamable-http or an sse server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<Http>,

    /// Secrets of this namespace that the server reads, as files or as variables.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    pub secrets: Vec<SecretUse>,

    /// Settings of the pod. Each is merged over the operator's defaults, field by field.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod: PodOptions,

    /// Web origins that may call the server. A request with any other Origin header gets 403; one
    /// with none is not from a browser and is unaffected. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 256))]
    pub allowed_origins: Vec<OriginPattern>,

    /// Who may call the server. By default, the service accounts of its namespace. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auth: Auth,

    /// Who may use what. Absent: every admitted caller may use everything. Empty: nobody may use
    /// anything. Applies without a restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub access: Option<Vec<AccessRule>>,

    /// Tools that nobody may list or call, in which * stands for any text. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub disabled_tools: Vec<String>,

    /// Gives the server each signed-in person's own credential, in place of a shared one. Applies without a restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub personal_credential: Option<PersonalCredential>,
    /// The MCPGateways that may have this server as a member. It takes their word for who is calling, in place of
    /// spec.auth, and applies its own access rules and limits. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 16))]
    pub gateways: Vec<GatewayName>,

    /// An emergency stop: refuses every request and ends open streams, but keeps the pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disabled: bool,

    /// What the audit log may hold. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub audit: Audit,

    /// Makes the adapter terminate TLS. Turning it on or off replaces the pods, and then changes the URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,

    /// Routes a public host and path to the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expose: Option<Expose>,

    /// Narrows the NetworkPolicy. Siblings, DNS, the operator and metrics are always admitted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: Network,

    /// Labels and annotations for the objects that the operator makes. Those of pods are in spec.pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited_metadata: InheritedMetadata,

    /// Whether clients of the revisions before 2026-07-28 are served. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub legacy_clients: LegacyClients,

    /// Bounds on each request. Applies without a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,

    /// How many pods serve. Any of them can answer any request.
    #[serde(default = "default_replicas")]
    #[x_kube(validation = rule("self >= 0", "write 0 or more replicas"))]
    pub replicas: i32,

    /// Lets the number of pods follow the load. It then takes the place of replicas,
    /// except that replicas: 0 still stops the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,

    /// Takes the pods away while nobody calls, and starts them for the next call. {} turns it on. Applies without a restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sleep: Option<Sleep>,
    /// What a new revision must pass. One that fails is rolled back, and the spec is left as it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Rollout,

    /// Only a gateway has one.
    #[serde(skip)]
    pub membership: Option<Membership>,
}

pub(super) fn name_rule() -> Rule {
    rule(
        "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,48}[a-z0-9])?$')",
        "the name becomes a Service's: start with a letter and use at most 50 lowercase letters, digits and dashes",
    )
}

pub(super) fn oidc_rule() -> Rule {
    rule(
        "has(self.access) || !has(self.auth) || !has(self.auth.oidc)",
        "an issuer may sign for anyone, so oidc needs spec.access, such as [{scopes: [mcp.use], tools: ['*']}]",
    )
}

pub(super) fn sign_in_rule() -> Rule {
    rule(
        "!has(self.auth) || !has(self.auth.signIn) || has(self.expose) || has(self.auth.resource)",
        "people sign in to a public URL: set spec.expose or, if you route to it yourself, spec.auth.resource",
    )
}

pub(super) fn calls_rule() -> Rule {
    rule(
        "!has(self.autoscaling) || !has(self.autoscaling.targetCallsInFlight) || self.autoscaling.targetCallsInFlight \
         < (has(self.limits) && has(self.limits.perReplica) ? self.limits.perReplica.inFlight : 1024)",
        "a replica refuses calls at limits.perReplica.inFlight, which defaults to 1024: write a lower autoscaling.targetCallsInFlight",
    )
}

/// Giving it a new value tries a failed revision again, and looks the image's tag up again.
pub const RETRY_ANNOTATION: &str = "mcp-operator.dev/retry";

/// The fields that always follow the spec, even when the rest of it cannot be read.
pub(super) const POLICY_FIELDS: [&str; 16] = [
    "personalCredential",
    "gateways",
    "members",
    "toolSearch",
    "allowedOrigins",
    "auth",
    "access",
    "disabledTools",
    "disabled",
    "audit",
    "legacyClients",
    "limits",
    "tls",
    "expose",
    "network",
    "inheritedMetadata",
];
const RELEASE_FIELDS: [&str; 4] = ["replicas", "autoscaling", "sleep", "rollout"];

impl MCPServerSpec {
    /// The fields that make up a revision, which read back as a spec.
    pub fn workload(&self) -> Value {
        let mut fields = json!(Self { http: self.http.as_ref().map(|_| self.http()), ..self.clone() });
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|name, _| !POLICY_FIELDS.iter().chain(&RELEASE_FIELDS).any(|field| field == name));
        }
        fields
    }

    /// `http`, with its defaults. That of the path depends on the transport, so the CRD cannot give it.
    pub fn http(&self) -> Http {
        let mut http = self.http.clone().unwrap_or_default();
        if let Some(remote) = &self.remote {
            (http.headers, http.forward_headers) = (remote.headers.clone(), remote.forward_headers.clone());
        }
        if http.path.is_empty() {
            http.path = if self.transport == Transport::Sse { "/sse" } else { "/mcp" }.into();
        }
        http
    }

    /// The launcher takes the place of a stdio server's entrypoint, so it must be told what that is.
    pub fn needs_entrypoint(&self) -> bool {
        self.is_stdio() && self.command.is_empty() && self.package.is_none()
    }

    /// Whether the pod has a server's container beside the adapter's.
    pub fn has_container(&self) -> bool {
        !self.image.is_empty() || self.package.is_some()
    }

    pub fn is_stdio(&self) -> bool {
        self.has_container() && self.transport == Transport::Stdio
    }

    /// Whether it has anything to do with the sign-in service.
    pub fn has_people(&self) -> bool {
        self.auth.sign_in.is_some() || self.personal_credential.is_some()
    }

    pub fn active_autoscaling(&self) -> Option<&Autoscaling> {
        self.autoscaling.as_ref().filter(|_| self.replicas > 0)
    }

    /// The same, if it is left to a HorizontalPodAutoscaler.
    pub fn hpa(&self) -> Option<&Autoscaling> {
        self.active_autoscaling().filter(|it| it.target_calls_in_flight.is_none())
    }
}

impl MCPServer {
    /// The retry annotation, as status repeats it.
    pub fn retry(&self) -> Option<String> {
        self.annotations().get(RETRY_ANNOTATION).map(|value| format!("{value:.256}"))
    }

    pub fn sleep_state(&self) -> SleepState {
        self.status.as_ref().and_then(|it| it.sleep.as_ref()).map(|it| it.state).unwrap_or_default()
    }

    /// The sleep that is in force. One that was removed from the spec lasts until the server is awake.
    pub fn active_sleep(&self) -> Option<Sleep> {
        let leftover = || (self.sleep_state() != SleepState::Awake).then(Sleep::default);
        let sleep = self.spec.sleep.clone().or_else(leftover).filter(|_| self.spec.replicas > 0)?;
        // Each person's lists are read with their own credential, so no one copy will do.
        let lists = if self.spec.personal_credential.is_some() { SleepLists::Wake } else { sleep.lists };
        Some(Sleep { lists, ..sleep })
    }

    /// `NAMESPACE/NAME`.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace().unwrap_or("default".into()), self.name_any())
    }

    /// The address for those who have no rights in the cluster.
    pub fn public_url(&self) -> Option<String> {
        self.spec.auth.resource.clone().or(self.spec.expose.as_ref().map(Expose::url))
    }

    /// The URL that OAuth clients ask for a token to, if it takes any.
    pub fn oauth_resource(&self) -> Option<String> {
        let auth = &self.spec.auth;
        let takes_tokens = auth.sign_in.is_some() || auth.oidc.as_ref().is_some_and(|all| !all.is_empty());
        takes_tokens.then(|| self.public_url().unwrap_or_else(|| self.url()))
    }

    /// The full names of the gateways that it consents to.
    pub fn gateways(&self) -> BTreeSet<String> {
        let namespace = self.namespace().unwrap_or("default".into());
        let full = |GatewayName(name): &GatewayName| {
            if name.contains('/') { name.clone() } else { format!("{namespace}/{name}") }
        };
        self.spec.gateways.iter().map(full).collect()
    }

    /// The patterns of the service accounts that may call, each with its namespace.
    pub fn admitted_accounts(&self) -> Option<Vec<String>> {
        let (auth, namespace) = (&self.spec.auth, self.namespace().unwrap_or("default".into()));
        let named =
            auth.service_accounts.as_ref().map(|all| all.iter().map(|it| it.within(&namespace).0).collect());
        named.or_else(|| auth.states_no_method().then(|| vec![format!("{namespace}/*")]))
    }

    /// `spec.access`, with the namespace of each service account.
    pub fn access(&self) -> Option<Vec<AccessRule>> {
        let (mut rules, namespace) =
            (self.spec.access.clone()?, self.namespace().unwrap_or("default".into()));
        for account in rules.iter_mut().flat_map(|rule| rule.service_accounts.iter_mut().flatten()) {
            *account = account.within(&namespace);
        }
        Some(rules)
    }

    /// The endpoint inside the cluster, as last published.
    pub fn url(&self) -> String {
        let published = self.status.as_ref().and_then(|status| status.url.clone());
        published.unwrap_or_else(|| self.url_with(if self.spec.tls.is_some() { "https" } else { "http" }))
    }

    pub(crate) fn url_with(&self, scheme: &str) -> String {
        format!("{scheme}://{}.{}.svc/mcp", self.name_any(), self.namespace().unwrap_or("default".into()))
    }

    /// What a service account's token must be made for.
    pub fn audience(&self) -> String {
        format!("mcp://{}", self.full_name())
    }
}

fn default_startup_timeout() -> Span {
    Span::minutes(2)
}

fn default_replicas() -> i32 {
    1
}

#[derive(Clone, Copy, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    #[default]
    Stdio,
    StreamableHttp,
    Sse,
}

#[derive(Clone, Copy, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}
