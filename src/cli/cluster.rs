//! Finding the cluster as kubectl does, and reading a server from it.

use std::fmt::Debug;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::names::{self, SERVER_LABEL};
use crate::api::{MCPServer, Reading};

/// Flux takes back every field whose manager begins with `kubectl`, and would undo a rollback.
const MANAGER: &str = "mcp-operator-plugin";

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
pub struct Cluster(pub Client);

impl Cluster {
    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::default_namespaced(self.0.clone())
    }

    /// Untyped, so that a server with a spec that cannot be read still has a status to show.
    fn servers(&self) -> Api<DynamicObject> {
        Api::default_namespaced_with(self.0.clone(), &ApiResource::erase::<MCPServer>(&()))
    }

    pub async fn server(&self, name: &str) -> Result<MCPServer> {
        let found = if names::is_possible(name) { self.servers().get_opt(name).await } else { Ok(None) };
        let Some(object) = found.map_err(plain).context("cannot read the server")? else {
            let others = self.server_names().await.unwrap_or_default();
            let namespace = self.0.default_namespace();
            if others.is_empty() {
                bail!(
                    "namespace {namespace} has no MCPServer {name:?}: `kubectl get mcpsrv -A` lists them all"
                );
            }
            bail!("namespace {namespace} has no MCPServer {name:?}, only {:.400}", others.join(", "));
        };
        Ok(Reading::of(&object)?.server)
    }

    pub async fn server_names(&self) -> Result<Vec<String>> {
        Ok(self
            .servers()
            .list_metadata(&ListParams::default())
            .await?
            .iter()
            .map(ResourceExt::name_any)
            .collect())
    }

    pub async fn patch(&self, name: &str, patch: Value) -> Result<()> {
        let manager = PatchParams { field_manager: Some(MANAGER.into()), ..Default::default() };
        let patched = self.servers().patch(name, &manager, &Patch::Merge(patch)).await;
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

    pub async fn pods(&self, server: &str) -> Result<Vec<Pod>> {
        let own = ListParams::default().labels(&format!("{SERVER_LABEL}={server}"));
        Ok(self.api::<Pod>().list(&own).await.map_err(plain).context("cannot list the server's pods")?.items)
    }
}

/// What the API server or the network said, without the layers that it came through.
pub fn plain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::anyhow!(status.message),
        other => anyhow::anyhow!("{}", anyhow::Error::from(other).root_cause()),
    }
}
