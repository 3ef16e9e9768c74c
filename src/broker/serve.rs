//! `mcp-operator sign-in`, from start-up to shutdown.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::api::DynamicObject;
use kube::{Api, Client, ResourceExt};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::core::limits;
use super::core::settings::Settings;
use super::core::sites::Site;
use super::endpoints::Ports;
use super::state::Broker;
use super::store::{KeyStore, Mirror, People};
use super::sweep::sweep;
use super::upstream::{ClientSecrets, Documents, Provider, Services};
use crate::api::{Reading, ResourceKind};
use crate::contract::Remotes;
use crate::net::bind;
use crate::system::on_signal;
use crate::tls::Certificate;

const LISTED_POLL: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Serve {
    /// The chart's signIn values: url, provider, clients, lifetimes and services
    #[arg(long, value_name = "JSON", env = "MCP_SIGN_IN_SETTINGS", hide_env_values = true)]
    settings: String,
    /// The ConfigMap in which to publish, in this namespace. The Secret with the keys has -keys after that name
    #[arg(long, value_name = "NAME")]
    name: String,
    /// The folder in which each Secret that the settings name is mounted
    #[arg(long, value_name = "FOLDER", default_value = "/secrets")]
    secrets: PathBuf,
    /// Watch only the servers and gateways of these namespaces
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// The hosts and CIDRs that a hosted server's metadata may name, though they are private
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    internal_remotes: Vec<String>,
    /// The address for browsers and clients
    #[arg(long, value_name = "ADDR")]
    listen: SocketAddr,
    /// A folder with tls.crt and tls.key, to serve HTTPS there. It is followed as it changes
    #[arg(long, value_name = "FOLDER")]
    tls: Option<PathBuf>,
    /// The address for adapters
    #[arg(long, value_name = "ADDR")]
    peer_listen: SocketAddr,
    /// The name and port by which they reach any replica there
    #[arg(long, value_name = "HOST:PORT")]
    peer_address: String,
    /// The address for /livez, /readyz and /metrics
    #[arg(long, value_name = "ADDR")]
    admin_listen: SocketAddr,
    /// How long to keep accepting after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    drain_delay: Duration,
}

pub async fn serve(options: Serve) -> Result<()> {
    crate::net::allow_many_connections();
    let (stop, certificate) = (on_signal()?, options.tls.clone().map(Certificate::follow).transpose()?);
    let broker = Arc::new(start(&options).await?);
    let ports = Ports { broker: broker.clone(), leaving: stop.clone(), closed: CancellationToken::new() };
    tokio::spawn(ports.clone().serve_admin(bind(options.admin_listen).await?));

    // Until then it would take every server for unknown, and every grant for revoked.
    while !broker.is_listed() && !stop.is_cancelled() {
        sleep(LISTED_POLL).await;
    }
    tokio::spawn(ports.clone().serve_peers(bind(options.peer_listen).await?));
    tokio::spawn(ports.clone().serve_public(bind(options.listen).await?, certificate));
    tracing::info!(url = broker.settings.url, "serving sign-in");

    let chores =
        async { tokio::join!(broker.keys.follow(|key| broker.people.need_key(key)), sweep(&broker)) };
    stop.run_until_cancelled(chores).await;
    sleep(options.drain_delay).await;
    ports.closed.cancel();
    broker.work.close();
    _ = timeout(limits::LAST_WORK, broker.work.wait()).await;
    Ok(())
}

async fn start(options: &Serve) -> Result<Broker> {
    let (settings, secrets) =
        (Arc::new(Settings::parse(&options.settings)?), ClientSecrets(options.secrets.clone()));
    let remotes = Remotes { allowed: vec!["*".into()], internal: options.internal_remotes.clone() };
    let provider = Provider::new(settings.clone(), secrets.clone()).context("correct signIn.provider")?;
    let services = Services::new(settings.clone(), secrets, &remotes)?;
    let client =
        Client::try_default().await.context("cannot find a cluster: run in a pod, or set KUBECONFIG")?;
    let keys =
        KeyStore::open(client.clone(), options.name.clone(), options.peer_address.clone(), settings.clone());
    let keys = Arc::new(keys.await?);
    Ok(Broker {
        people: People::follow(client.clone(), keys.clone(), settings.clone()),
        sites: follow_sites(&client, &options.namespaces),
        documents: Documents::new()?,
        settings,
        keys,
        provider,
        services,
        renewing: Default::default(),
        setbacks: Default::default(),
        exchanged: Default::default(),
        work: Default::default(),
    })
}

fn follow_sites(client: &Client, namespaces: &[String]) -> Arc<Mirror<Site>> {
    let sites = Mirror::new();
    for kind in ResourceKind::ALL {
        let read = move |object: DynamicObject| {
            let id = kind.id_of(&format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any()));
            (id, Reading::of(&object).ok().map(|it| Site::of(&it.server)))
        };
        let each = namespaces
            .iter()
            .map(|namespace| Api::namespaced_with(client.clone(), namespace, &kind.resource()));
        for api in each.chain(namespaces.is_empty().then(|| Api::all_with(client.clone(), &kind.resource())))
        {
            sites.follow(api, read, |_, _| ());
        }
    }
    sites
}
