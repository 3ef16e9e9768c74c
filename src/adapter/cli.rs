//! The `mcp-adapter` command line.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args, Parser};
use tokio::runtime::Builder;

use super::memory;
use super::telemetry::Journal;
use super::telemetry::trace::Exporter;
use crate::contract::{MEMORY_VARIABLE, WORKLOAD_VARIABLE};
use crate::{launcher, package};

const IN_A_POD: &str = "Set by the operator in a pod";

/// Serves an MCP server, on stdio or HTTP, as one stateless Streamable HTTP endpoint.
#[derive(Parser)]
#[command(name = "mcp-adapter", version)]
enum Command {
    /// Serve a server at /mcp
    Serve(Box<Serve>),
    /// Start a stdio server's processes for an adapter, as PID 1 of the server's container
    Launch {
        /// The Unix socket to listen on
        #[arg(long)]
        socket: PathBuf,
        /// The server's command line
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// Copy this program into a folder, from which a server's container can run it
    Install {
        /// The folder
        folder: PathBuf,
    },
    /// Install an npm or a PyPI package into a folder
    InstallPackage(package::Install),
    /// Run the package that is installed in a folder
    RunPackage {
        /// The folder
        folder: PathBuf,
        /// The program's arguments
        #[arg(last = true)]
        words: Vec<OsString>,
    },
    #[command(hide = true)]
    Keep {
        #[arg(last = true)]
        command: Vec<OsString>,
    },
}

#[derive(Args)]
#[command(group(ArgGroup::new("server").required(true).args(["upstream", "command", "launcher"])))]
pub struct Serve {
    /// An MCPServer manifest to take the policy and settings from. Without one, anyone on this machine may call
    #[arg(long, conflicts_with = "mounted")]
    pub file: Option<PathBuf>,
    /// The address to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// The URL of a Streamable HTTP server
    #[arg(long, value_name = "URL")]
    pub upstream: Option<http::Uri>,
    /// The command line of a stdio server
    #[arg(last = true)]
    pub command: Vec<OsString>,
    /// An address for /livez, /readyz and /metrics
    #[arg(long, value_name = "ADDR")]
    pub admin_listen: Option<SocketAddr>,
    /// A folder with tls.crt and tls.key, to serve HTTPS. It is followed as it changes
    #[arg(long, value_name = "FOLDER")]
    pub tls: Option<PathBuf>,
    /// How long calls have to finish after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    pub grace: Duration,
    /// The memory that it may use. It refuses large messages, and then all, before it gets there
    #[arg(long, value_name = "MIB", env = MEMORY_VARIABLE, default_value_t = 4096)]
    pub memory: usize,

    /// How long to keep accepting after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration, help_heading = IN_A_POD)]
    pub drain_delay: Duration,
    /// The revision to name in audit lines
    #[arg(long, value_name = "NUMBER", help_heading = IN_A_POD)]
    pub revision: Option<u32>,
    /// The socket of a launcher that runs the stdio server
    #[arg(long, value_name = "SOCKET", help_heading = IN_A_POD)]
    pub launcher: Option<PathBuf>,
    /// A folder with the policy and keys, which is followed as it changes
    #[arg(long, value_name = "FOLDER", help_heading = IN_A_POD)]
    pub mounted: Option<PathBuf>,
    /// The settings that are fixed for the life of the pod
    #[arg(long, value_name = "JSON", env = WORKLOAD_VARIABLE, requires = "mounted", help_heading = IN_A_POD)]
    pub workload: Option<String>,
    /// An address for the operator and sibling pods
    #[arg(long, value_name = "ADDR", requires = "mounted", help_heading = IN_A_POD)]
    pub peer_listen: Option<SocketAddr>,
    /// Names or addresses, with their port, that resolve to every replica
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', requires = "pod_ip", help_heading = IN_A_POD)]
    pub peers: Vec<String>,
    /// The address by which siblings know this replica
    #[arg(long, value_name = "IP", requires = "peer_listen", help_heading = IN_A_POD)]
    pub pod_ip: Option<IpAddr>,
}

pub fn main() -> Result<()> {
    // One thread passes far more calls than a server takes. More would cost memory, and a wake-up for each call.
    let runtime = || Builder::new_current_thread().enable_all().build();
    match Command::parse() {
        Command::Serve(options) => {
            let _flushed_at_exit = (Exporter::from_environment()?, Journal::start());
            memory::set_limit(options.memory);
            runtime()?.block_on(super::serve::serve(*options))
        }
        Command::Launch { socket, command } => runtime()?.block_on(launcher::launch(&socket, &command)),
        Command::Install { folder } => launcher::install(&folder),
        Command::InstallPackage(options) => package::install(&options),
        Command::RunPackage { folder, words } => package::run(&folder, words),
        Command::Keep { command } => launcher::keeper::keep(&command),
    }
}
