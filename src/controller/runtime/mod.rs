//! `mcp-operator run`, from start-up to shutdown.

mod admin;
mod controller;
mod lease;
mod loads;
mod members;
mod metrics;
mod server_metrics;
mod sign_in;
mod stand_ins;
mod watch;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::join_all;
use kube::api::{DynamicObject, ListParams};
use kube::client::{Body, ClientBuilder};
use kube::{Client, Config};
use tokio::time::timeout;
use tower::filter::FilterLayer;

use self::controller::control;
use self::lease::{Election, WriteDeadline};
use self::metrics::METRICS;
use self::watch::{Scope, served};
use super::context::Shared;
use super::plan::children::Installation;
use super::registry;
use super::registry::Registries;
use crate::api::ResourceKind;
use crate::system::on_signal;

/// How long the passes that are running have to finish after SIGTERM.
const LAST_PASSES: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Run {
    /// Watch only these namespaces, which needs no rights outside them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// The Lease, in the operator's namespace, whose holder is the one replica that writes
    #[arg(long, value_name = "NAME", default_value = "mcp-operator")]
    lease: String,
    /// The ConfigMap, in the operator's namespace, in which the sign-in service publishes its keys
    #[arg(long, value_name = "NAME")]
    sign_in: Option<String>,
    /// An address for /livez, /readyz and /metrics
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<SocketAddr>,
    #[command(flatten)]
    installation: Installation,
    #[command(flatten)]
    registries: registry::Options,
}

pub async fn run(options: Run) -> Result<()> {
    let stop = on_signal()?;
    let registries = Arc::new(Registries::new(options.registries, &options.installation)?);
    let config = Config::infer().await.context("cannot find a cluster: run in a pod, or set KUBECONFIG")?;
    let client = Client::try_from(config.clone())?;
    let scopes = Scope::each(&options.namespaces);
    require_crd(&client, &scopes[0]).await?;

    for scope in &scopes {
        let [servers, gateways] = ResourceKind::ALL.map(|kind| scope.api(client.clone(), &kind.resource()));
        tokio::spawn(server_metrics::follow_servers(servers));
        tokio::spawn(served(gateways.clone()).then(|()| server_metrics::follow_servers(gateways)));
    }
    METRICS.sign_in_installed.set(options.sign_in.is_some().into());
    if let Some(address) = options.admin_listen {
        tokio::spawn(admin::serve(crate::net::bind(address).await?));
    }
    let election = Election::new(client, options.lease, identity());
    let client = fenced(config, election.write_deadline.clone())?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), namespaces = ?options.namespaces, "waiting to lead");

    // Each term starts from new lists, since another leader may have written in between.
    while stop.run_until_cancelled(election.win()).await.is_some() {
        tracing::info!("leading");
        METRICS.leader.set(1);
        let shared = Arc::new(Shared::new(
            options.installation.clone(),
            registries.clone(),
            options.sign_in.is_some(),
        ));
        let controllers =
            join_all(scopes.iter().map(|scope| control(client.clone(), scope, shared.clone(), stop.clone())));
        let term = async {
            tokio::pin!(controllers);
            if stop.run_until_cancelled(&mut controllers).await.is_none() {
                _ = timeout(LAST_PASSES, controllers).await;
            }
        };
        tokio::select! {
            () = term => {}
            () = sign_in::follow(client.clone(), options.sign_in.clone(), shared.clone()) => {}
            () = loads::follow(shared.clone()) => {}
            () = election.hold() => tracing::warn!("no longer leading: the Lease could not be renewed in time"),
        }
        METRICS.leader.set(0);
        METRICS.calls_in_flight.reset();
    }
    election.resign().await;
    Ok(())
}

/// Any other failure may pass, or concern one namespace alone, and the watches report it.
async fn require_crd(client: &Client, scope: &Scope) -> Result<()> {
    match scope
        .api::<DynamicObject>(client.clone(), &ResourceKind::Server.resource())
        .list_metadata(&ListParams::default().limit(1))
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 404 => {
            anyhow::bail!(
                "the cluster has no MCPServer CRD: set the chart's crds.install, or apply the output of `mcp-operator crds`"
            )
        }
        _ => Ok(()),
    }
}

/// In a pod, a restarted container is the same replica. Elsewhere several may share a host.
fn identity() -> String {
    format!("{}_{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id())
}

/// A client that sends no write unless this replica leads.
fn fenced(config: Config, write_deadline: WriteDeadline) -> Result<Client> {
    let fence = FilterLayer::new(move |request: http::Request<Body>| {
        if !request.method().is_safe() {
            if !write_deadline.holds() {
                return Err("this replica is no longer the leader");
            }
            METRICS.writes.inc();
            tracing::debug!(method = %request.method(), path = request.uri().path(), "writing");
        }
        Ok(request)
    });
    Ok(ClientBuilder::try_from(config)?.with_layer(&fence).build())
}
