//! `mcp-adapter serve`, from start-up to shutdown.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};
use itertools::Itertools;
use reqwest::Url;
use tokio::signal::unix::{SignalKind, signal};

use super::backend::Backend;
use super::core::drain::Drain;
use super::core::live_policy::LivePolicy;
use super::frontend::{Endpoint, Listeners, LiveSettings, Peers, Settings};
use super::transport::{Dialer, HttpServer, Transport};
use crate::api::{StdioMode, manifest};
use crate::contract::{
    Credentials, Group, Keys, MEMORY_VARIABLE, Member, Policy, WORKLOAD_VARIABLE, Workload, is_prefix,
};
use crate::launcher::{Launcher, LocalLauncher};
use crate::net::{allow_many_connections, bind};
use crate::tls::Certificate;

const IN_A_POD: &str = "Set by the operator in a pod";

#[derive(Args)]
#[command(group(ArgGroup::new("server").args(["upstream", "command", "launcher", "member", "gateway"])))]
pub struct Serve {
    /// An MCPServer or MCPGateway manifest to take the policy and settings from. Without one, anyone on this machine may call
    #[arg(long, conflicts_with = "mounted")]
    file: Option<PathBuf>,
    /// The address to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// The URL of an HTTP server, if the manifest names no remote one
    #[arg(long, value_name = "URL")]
    upstream: Option<Url>,
    /// That server has only the HTTP+SSE transport of 2024
    #[arg(long, requires = "upstream")]
    sse: bool,
    /// The command line of a stdio server
    #[arg(last = true)]
    command: Vec<OsString>,
    /// Serve as a gateway to another adapter, whose tools get this prefix. Give it once for each
    #[arg(long, value_name = "PREFIX=URL", value_parser = member, conflicts_with = "mounted")]
    member: Vec<Member>,
    /// An address for /livez, /readyz and /metrics
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<SocketAddr>,
    /// A folder with tls.crt and tls.key, to serve HTTPS. It is followed as it changes
    #[arg(long, value_name = "FOLDER")]
    tls: Option<PathBuf>,
    /// How long calls have to finish after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    pub grace: Duration,
    /// The memory that it may use. It refuses large messages, and then all, before it gets there
    #[arg(long, value_name = "MIB", env = MEMORY_VARIABLE, default_value_t = 4096)]
    pub memory: usize,

    /// How long to keep accepting after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration, help_heading = IN_A_POD)]
    drain_delay: Duration,
    /// The revision to name in audit lines
    #[arg(long, value_name = "NUMBER", help_heading = IN_A_POD)]
    revision: Option<u32>,
    /// The socket of a launcher that runs the stdio server
    #[arg(long, value_name = "SOCKET", help_heading = IN_A_POD)]
    launcher: Option<PathBuf>,
    /// Serve as a gateway to the members that the policy names
    #[arg(long, requires = "mounted", help_heading = IN_A_POD)]
    gateway: bool,
    /// A folder with the policy and keys, which is followed as it changes
    #[arg(long, value_name = "FOLDER", help_heading = IN_A_POD)]
    mounted: Option<PathBuf>,
    /// The settings that are fixed for the life of the pod
    #[arg(long, value_name = "JSON", env = WORKLOAD_VARIABLE, requires = "mounted", help_heading = IN_A_POD)]
    workload: Option<String>,
    /// An address for the operator and sibling pods
    #[arg(long, value_name = "ADDR", requires = "mounted", help_heading = IN_A_POD)]
    peer_listen: Option<SocketAddr>,
    /// Names or addresses, with their port, that resolve to every replica
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', requires = "pod_ip", help_heading = IN_A_POD)]
    peers: Vec<String>,
    /// The address by which siblings know this replica
    #[arg(long, value_name = "IP", requires = "peer_listen", help_heading = IN_A_POD)]
    pod_ip: Option<IpAddr>,
}

pub async fn serve(options: Serve) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (settings, mut workload) = configuration(&options)?;
    workload.sse |= options.sse;
    let certificate = options.tls.clone().map(Certificate::follow).transpose()?;
    let clients = bind(options.listen).await?;
    let local = (!options.command.is_empty())
        .then(|| LocalLauncher::start(&options.command, &workload.private_folders()))
        .transpose()?;
    let socket = options.launcher.clone().or(local.as_ref().map(LocalLauncher::socket));
    let policy = settings.live_policy.clone();
    let backend = if options.gateway || !options.member.is_empty() {
        Backend::of_group(policy)
    } else {
        Backend::of_server(
            transport(&options, socket, &workload, &policy)?,
            &workload,
            policy,
            options.revision,
        )
    };
    let own_address =
        options.pod_ip.zip(options.peer_listen).map(|(ip, listen)| SocketAddr::new(ip, listen.port()));
    let (peers, drain) =
        (Peers::new(own_address, options.peers, settings.clone()), Arc::new(Drain::default()));
    let endpoint = Arc::new(Endpoint::new(backend, settings, peers, drain.clone(), options.revision));
    let listeners = Listeners::new(endpoint.clone());
    allow_many_connections();

    if let Some(address) = options.admin_listen {
        tokio::spawn(listeners.clone().serve_admin(bind(address).await?));
    }
    if let Some(address) = options.peer_listen {
        tokio::spawn(listeners.clone().serve_peers(bind(address).await?));
        listeners.join_peers().await;
    }
    tokio::spawn(listeners.clone().serve_clients(clients, certificate));

    let lifetime = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping: finishing the calls in flight");
        tokio::select! {
            () = drain.run(options.drain_delay, options.grace) => {}
            _ = interrupt.recv() => {}
        }
    };
    tokio::select! {
        () = endpoint.backend.supervise() => {}
        () = lifetime => {}
    }

    endpoint.backend.stop();
    listeners.flush().await;
    if let Some(local) = local {
        local.stop().await;
    }
    Ok(())
}

/// `socket` is that of a stdio server's launcher.
fn transport(
    options: &Serve,
    socket: Option<PathBuf>,
    workload: &Workload,
    policy: &LivePolicy,
) -> Result<Transport> {
    if let Some(socket) = socket {
        // The one beyond the callers' is the adapter's own.
        let most = workload.stdio.max_processes as usize + 1;
        return Ok(Transport::Stdio(Arc::new(Launcher::new(
            socket,
            most,
            workload.stdio.mode == StdioMode::PerCaller,
        ))));
    }
    let url = match (&options.upstream, &workload.remote) {
        (Some(url), _) => url.clone(),
        (None, Some(remote)) => remote.url.parse().context("cannot read spec.remote.url")?,
        (None, None) => bail!("name the server: give its command after --, or its URL with --upstream"),
    };
    let dialer = match &workload.remote {
        Some(remote) => Dialer::remote(&url, &remote.ca, options.mounted.is_some().then(|| policy.clone()))?,
        None if url.scheme() == "https" => Dialer::remote(&url, "", None)?,
        None => Dialer::local(&url)?,
    };
    Ok(Transport::Http(Arc::new(HttpServer::new(&url, dialer, workload)?)))
}

fn configuration(options: &Serve) -> Result<(LiveSettings, Workload)> {
    if let Some(folder) = &options.mounted {
        let workload = options
            .workload
            .as_deref()
            .map(serde_json::from_str)
            .transpose()
            .context("cannot read --workload")?;
        return Ok((LiveSettings::mounted(folder.clone())?, workload.unwrap_or_default()));
    }
    let (mut policy, workload) = match &options.file {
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
    ensure!(
        policy.group.is_none() || !options.member.is_empty(),
        "with no cluster, a gateway's members come from --member PREFIX=URL"
    );
    if !options.member.is_empty() {
        if let Some(twice) = options.member.iter().map(|it| &it.prefix).duplicates().next() {
            bail!("two members have the prefix {twice:?}: give each its own");
        }
        policy.group.get_or_insert_with(|| Group { name: "gateway".into(), ..Group::default() }).members =
            options.member.clone();
    }
    if !policy.anonymous && policy.auth.oidc.is_empty() {
        tracing::warn!(
            "service accounts, API keys and signIn need a cluster, so nobody is admitted: set spec.auth.oidc or spec.auth.anonymous: true"
        );
    }
    Ok((LiveSettings::fixed(Settings::new(&policy.text(), &Keys::generate()?)?), workload))
}

fn member(flag: &str) -> Result<Member> {
    let (prefix, url) =
        flag.split_once('=').context("write it as PREFIX=URL, such as docs=http://localhost:8081/mcp")?;
    ensure!(
        prefix.is_empty() || is_prefix(prefix),
        "a prefix has lowercase letters, digits and dashes, and a letter first"
    );
    let url: Url = url.parse().context("write a whole URL after the =, such as http://localhost:8081/mcp")?;
    Dialer::local(&url)?;
    let name = if prefix.is_empty() { url.authority() } else { prefix };
    Ok(Member { name: name.into(), prefix: prefix.into(), url: Some(url.to_string()), ..Member::default() })
}
