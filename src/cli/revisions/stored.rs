//! What the operator has kept of a revision: its spec, and its tools.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::Value;

use crate::api::names::{self, StoredKind};
use crate::api::{MCPServer, Revision};
use crate::cli::cluster::{Cluster, plain};
use crate::contract::{CATALOGUE_FILE, Catalogue, Tool, Toolset};
use crate::protocol::json::Json;

/// The fields of the spec that make up a revision.
pub struct Workload {
    pub spec: Value,
    pub created: Option<Time>,
}

#[derive(Default)]
pub struct Tools {
    pub set: Toolset,
    /// By name. Each is the very text that `set` has the digests of.
    pub definitions: BTreeMap<String, Value>,
}

impl Tools {
    fn of(catalogue: Catalogue) -> Option<Self> {
        let definitions =
            BTreeMap::from_iter(catalogue.tools?.iter().filter_map(|it| Tool::read(&Json::from(&**it))));
        let set = Toolset(definitions.iter().map(|(name, it)| (name.clone(), Tool::of(it))).collect());
        Some(Self { set, definitions })
    }
}

async fn read(
    cluster: &Cluster,
    server: &MCPServer,
    kind: StoredKind,
    digest: &str,
) -> Result<(Value, Option<Time>)> {
    let stored =
        cluster.api::<ControllerRevision>().get(&names::stored(server, kind, digest)).await.map_err(plain)?;
    Ok((stored.data.unwrap_or_default().0, stored.metadata.creation_timestamp))
}

pub async fn workload(cluster: &Cluster, server: &MCPServer, revision: &Revision) -> Result<Workload> {
    let stored = read(cluster, server, StoredKind::Workload, &revision.workload).await;
    let (data, created) =
        stored.with_context(|| format!("cannot read the spec of revision {}", revision.number))?;
    Ok(Workload { spec: serde_json::from_str(data["json"].as_str().unwrap_or_default())?, created })
}

/// None if it never listed them. One that the first release stored has no definitions.
pub async fn tools(cluster: &Cluster, server: &MCPServer, revision: &Revision) -> Result<Option<Tools>> {
    let (Some(digest), number) = (&revision.tools, revision.number) else { return Ok(None) };
    let stored = read(cluster, server, StoredKind::Tools, digest).await;
    let (data, _) = stored.with_context(|| format!("cannot read the tools of revision {number}"))?;
    let set: Toolset = serde_json::from_str(data["json"].as_str().unwrap_or_default())?;
    ensure!(
        set.digest() == *digest,
        "the ControllerRevision with the tools of revision {number} was changed: delete it"
    );
    let text = data["definitions"].as_str().and_then(|it| Tools::of(Catalogue::from_base64(it).ok()?));
    Ok(Some(text.filter(|it| it.set.digest() == *digest).unwrap_or(Tools { set, ..Tools::default() })))
}

/// Those that the running server lists. None if there is no catalogue, which the operator keeps only while it needs one.
pub async fn listed(cluster: &Cluster, server: &MCPServer) -> Result<Option<Tools>> {
    let stored = cluster.api::<ConfigMap>().get_opt(&names::catalogue(server)).await.map_err(plain);
    let packed =
        stored.context("cannot read the catalogue")?.and_then(|it| it.binary_data?.remove(CATALOGUE_FILE));
    let Some(packed) = packed else { return Ok(None) };
    let tools = Tools::of(Catalogue::unpack(&packed.0).context("cannot read the catalogue")?);
    tools
        .context("the server's tools are too large to be kept: `status` has their names and digest")
        .map(Some)
}
