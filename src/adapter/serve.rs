//! `mcp-adapter serve`, from start-up to shutdown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::Adapter;
use super::cli::Serve;
use super::drain::Drain;
use super::ports::{Certificate, serve_admin, serve_clients, serve_peers};
use super::route::Peers;
use super::settings::{Live, Settings};
use super::upstream::{Connector, HttpServer, Upstream};
use crate::api::manifest;
use crate::contract::{Credentials, Keys, Policy, Workload};
use crate::launcher::LocalLauncher;
use crate::net::bind;

/// How long the last responses on the other ports, such as to the kubelet's `preStop` request, have to leave.
const FAREWELL: Duration = Duration::from_millis(500);

pub async fn serve(options: Serve) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (settings, workload) = configuration(&options)?;
    let certificate = options.tls.clone().map(Certificate::follow).transpose()?;
    let clients = bind(options.listen).await?;
    let local = (!options.command.is_empty()).then(|| LocalLauncher::start(&options.command)).transpose()?;
    let startup_timeout = workload.startup_timeout.0;
    let connector = match (&options.upstream, options.launcher.or(local.as_ref().map(LocalLauncher::socket)))
    {
        (Some(url), _) => Connector::streamable_http(
            HttpServer::new(url.clone(), &workload.http)?,
            startup_timeout,
            settings.clone(),
        ),
        (None, socket) => {
            Connector::stdio(socket.context("no server was named")?, startup_timeout, settings.clone())
        }
    };
    let own_address =
        options.pod_ip.zip(options.peer_listen).map(|(ip, listen)| SocketAddr::new(ip, listen.port()));
    let adapter = Arc::new(Adapter {
        upstream: Upstream::new(connector, &workload.stdio),
        drain: Drain::default(),
        revision: options.revision,
        issuers: Default::default(),
        streams: Default::default(),
        calls: Default::default(),
        peers: Peers::new(own_address, options.peers, settings.clone()),
        parked: Default::default(),
        questions: Default::default(),
        sessions: Default::default(),
        settings,
    });
    allow_many_connections();

    let others = TaskTracker::new();
    if let Some(address) = options.admin_listen {
        tokio::spawn(serve_admin(adapter.clone(), bind(address).await?, others.clone()));
    }
    if let Some(address) = options.peer_listen {
        tokio::spawn(serve_peers(adapter.clone(), bind(address).await?, others.clone()));
        adapter.sessions.inherit(&adapter.peers).await;
    }
    tokio::spawn(serve_clients(adapter.clone(), clients, certificate));

    let lifetime = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping: finishing the calls in flight");
        tokio::select! {
            () = adapter.drain.run(options.drain_delay, options.grace) => {}
            _ = interrupt.recv() => {}
        }
    };
    tokio::select! {
        () = adapter.upstream.supervise() => {}
        () = lifetime => {}
    }

    adapter.upstream.stop();
    others.close();
    _ = timeout(FAREWELL, others.wait()).await;
    if let Some(local) = local {
        local.stop().await;
    }
    Ok(())
}

fn configuration(options: &Serve) -> Result<(Live, Workload)> {
    if let Some(folder) = &options.mounted {
        let workload = options
            .workload
            .as_deref()
            .map(serde_json::from_str)
            .transpose()
            .context("cannot read --workload")?;
        return Ok((Live::mounted(folder.clone())?, workload.unwrap_or_default()));
    }
    let (policy, workload) = match &options.file {
        Some(file) => match &manifest::read(file)?[..] {
            [server] => (Policy::of(server, Credentials::default()), Workload::of(&server.spec)),
            several => bail!("{} has {} MCPServers: give a file with one", file.display(), several.len()),
        },
        None => {
            ensure!(
                options.listen.ip().is_loopback(),
                "{} can be reached from other machines: say who may call with --file server.yaml, or listen on 127.0.0.1",
                options.listen
            );
            (Policy::local(), Workload::default())
        }
    };
    if !policy.anonymous && policy.auth.oidc.is_empty() {
        tracing::warn!(
            "service accounts and API keys need a cluster, so nobody is admitted: set spec.auth.oidc or spec.auth.anonymous: true"
        );
    }
    Ok((Live::fixed(Settings::new(&policy.text(), &Keys::generate()?)?), workload))
}

/// The usual soft limit of 1024 descriptors is far below [`super::limits::CONNECTIONS`].
fn allow_many_connections() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
