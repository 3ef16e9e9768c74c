//! The `mcp-adapter` command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use tokio::runtime::Builder;

use super::core::memory;
use super::serve::{Serve, serve};
use super::stand_in;
use super::telemetry::audit_export::AuditExporter;
use super::telemetry::audit_log::AuditWriter;
use super::telemetry::trace::Exporter;
use crate::{launcher, package};

/// Serves an MCP server, on stdio or HTTP, as one stateless Streamable HTTP endpoint.
#[derive(Parser)]
#[command(name = "mcp-adapter", version)]
enum Command {
    /// Serve a server at /mcp
    Serve(Box<Serve>),
    /// Answer for a namespace's sleeping servers, and hold their calls while they wake
    StandIn(stand_in::Options),
    /// Start a stdio server's processes for an adapter, as PID 1 of the server's container
    Launch {
        /// The Unix socket to listen on
        #[arg(long)]
        socket: PathBuf,
        #[command(flatten)]
        private: launcher::Private,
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
        #[arg(long)]
        apart: Option<PathBuf>,
        #[arg(last = true)]
        command: Vec<OsString>,
    },
}

pub fn main() -> Result<()> {
    // One thread passes far more calls than a server takes. More would cost memory, and a wake-up for each call.
    let runtime = || Builder::new_current_thread().enable_all().build();
    match Command::parse() {
        Command::Serve(options) => {
            let _flushed_at_exit = start_telemetry(options.grace)?;
            memory::set_limit(options.memory);
            runtime()?.block_on(serve(*options))
        }
        Command::StandIn(options) => {
            let _flushed_at_exit = start_telemetry(options.grace)?;
            memory::set_limit(options.memory);
            runtime()?.block_on(stand_in::stand_in(options))
        }
        Command::Launch { socket, private, command } => {
            runtime()?.block_on(launcher::launch(&socket, private, &command))
        }
        Command::Install { folder } => launcher::install(&folder),
        Command::InstallPackage(options) => package::install(&options),
        Command::RunPackage { folder, words } => package::run(&folder, words),
        Command::Keep { apart, command } => launcher::reaper::keep(apart.as_deref(), &command),
    }
}

fn start_telemetry(grace: Duration) -> Result<impl Sized> {
    Ok((Exporter::from_environment()?, AuditExporter::from_environment()?, AuditWriter::start(grace)))
}
