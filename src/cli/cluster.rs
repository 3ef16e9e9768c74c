//! Finding the cluster as kubectl does, and reading a server from it.

use std::fmt::Debug;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::names::{self, GATEWAY, KIND_LABEL, SERVER_LABEL};
use crate::api::{MCPServer, Reading, ResourceKind};

/// Flux takes back every field whose manager begins with `kubectl`, and would undo a rollback.
pub const MANAGER: &str = "mcp-operator-plugin";

#[derive(clap::Args)]
#[command(next_help_heading = "As for kubectl")]
pub struct Flags {
    /// The kubeconfig file
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The server's namespace
    #[arg(short, long, global = true, value_name = "NAME")]
    pub namespace: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
}

impl Flags {
    pub fn read_kubeconfig(&self) -> Result<Kubeconfig> {
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        file.map_err(|error| {
            anyhow::anyhow!("cannot read a kubeconfig, so set KUBECONFIG or give --kubeconfig: {error}")
        })
    }

    pub async fn config(&self) -> Result<Config> {
        let mut config = match self.read_kubeconfig() {
            Ok(file) => {
                let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
                let loaded = Config::from_custom_kubeconfig(file, &options).await;
                loaded.context("cannot use that context: `kubectl config get-contexts` lists them")?
            }
            Err(error) if self.kubeconfig.is_none() => Config::incluster().map_err(|_| error)?,
            Err(error) => return Err(error),
        };
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        config.auth_info.impersonate = self.impersonate.clone().or(config.auth_info.impersonate);
        Ok(config)
    }

    pub async fn cluster(&self) -> Result<Cluster> {
        Ok(Cluster(Client::try_from(self.config().await?)?))
    }
}

/// One namespace of a cluster.
#[derive(Clone)]
pub struct Cluster(pub Client);

impl Cluster {
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::default_namespaced(self.0.clone())
    }

    /// Untyped, so that a server with a spec that cannot be read still has a status to show.
    fn all(&self, kind: ResourceKind) -> Api<DynamicObject> {
        Api::default_namespaced_with(self.0.clone(), &kind.resource())
    }

    /// A server and a gateway never share a name, so `gateway/` may be left out.
    pub async fn server(&self, written: &str) -> Result<MCPServer> {
        let (kinds, name) = match written.split_once('/') {
            Some(("gateway" | "mcpgateway" | "mcpgw", name)) => (&[ResourceKind::Gateway][..], name),
            Some(("server" | "mcpserver" | "mcpsrv", name)) => (&[ResourceKind::Server][..], name),
            _ => (&ResourceKind::ALL[..], written),
        };
        for kind in kinds.iter().filter(|_| names::is_possible(name)) {
            match self.all(*kind).get_opt(name).await {
                Ok(Some(object)) => return Ok(Reading::of(&object)?.server),
                Err(error) if *kind == kinds[0] => return Err(plain(error).context("cannot read the server")),
                _ => {}
            }
        }
        let (others, namespace, kind) =
            (self.server_names().await, self.0.default_namespace(), kinds[0].name());
        if others.is_empty() {
            bail!(
                "namespace {namespace} has no {kind} {name:?}: `kubectl get {} -A` lists them all",
                kinds[0].short_name()
            );
        }
        bail!("namespace {namespace} has no {kind} {name:?}, only {:.400}", others.join(", "));
    }

    /// Those of the namespace, or of all. A cluster that has no MCPGateway kind has no gateways.
    pub async fn servers(&self, is_everywhere: bool) -> Result<Vec<DynamicObject>> {
        let mut all = Vec::new();
        for kind in ResourceKind::ALL {
            let api =
                if is_everywhere { Api::all_with(self.0.clone(), &kind.resource()) } else { self.all(kind) };
            match api.list(&ListParams::default()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() && kind == ResourceKind::Gateway => {}
                listed => all.extend(
                    listed.map_err(plain).with_context(|| format!("cannot list the {}s", kind.name()))?,
                ),
            }
        }
        Ok(all)
    }

    /// A gateway's, which may be in another namespace.
    pub async fn member(&self, namespace: &str, name: &str) -> Result<MCPServer> {
        let api = Api::<DynamicObject>::namespaced_with(
            self.0.clone(),
            namespace,
            &ResourceKind::Server.resource(),
        );
        let object = api
            .get(name)
            .await
            .map_err(plain)
            .with_context(|| format!("cannot read the member {namespace}/{name}"))?;
        Ok(Reading::of(&object)?.server)
    }

    /// As the verbs take them, and as far as they can be listed.
    pub async fn server_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for kind in ResourceKind::ALL {
            let listed = self.all(kind).list_metadata(&ListParams::default()).await;
            names.extend(listed.into_iter().flatten().map(|it| as_argument(kind, &it.name_any())));
        }
        names
    }

    pub async fn patch(&self, server: &MCPServer, patch: Value) -> Result<()> {
        let manager = PatchParams { field_manager: Some(MANAGER.into()), ..Default::default() };
        let patched =
            self.all(server.resource_kind()).patch(&server.name_any(), &manager, &Patch::Merge(patch)).await;
        patched.map(drop).map_err(plain).context("cannot change the server")
    }

    /// Empty if the object does not exist, and none if it cannot be read. Its content is not fetched.
    pub async fn version<K>(&self, name: &str) -> Option<String>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        let object = self.api::<K>().get_metadata_opt(name).await.ok()?;
        Some(object.and_then(|it| it.metadata.resource_version).unwrap_or_default())
    }

    pub async fn pods(&self, server: &MCPServer) -> Result<Vec<Pod>> {
        let is = if server.resource_kind() == ResourceKind::Gateway { "=" } else { "!=" };
        self.pods_with(&format!("{SERVER_LABEL}={},{KIND_LABEL}{is}{GATEWAY}", server.name_any())).await
    }

    pub async fn pods_with(&self, selector: &str) -> Result<Vec<Pod>> {
        let own = ListParams::default().labels(selector);
        Ok(self.api::<Pod>().list(&own).await.map_err(plain).context("cannot list the server's pods")?.items)
    }
}

pub fn as_argument(kind: ResourceKind, name: &str) -> String {
    if kind == ResourceKind::Gateway { format!("gateway/{name}") } else { name.into() }
}

/// What the API server or the network said, without the layers that it came through.
pub fn plain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::anyhow!(status.message),
        other => anyhow::anyhow!("{}", anyhow::Error::from(other).root_cause()),
    }
}
