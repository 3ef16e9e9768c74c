//! The `mcp-operator` command line.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use serde_json::Value;

use super::children::{self, Installation};
use super::run::{Run, run};
use crate::api::{crd, manifest};

/// A Kubernetes operator for MCP servers.
#[derive(Parser)]
#[command(name = "mcp-operator", version)]
enum Command {
    /// Run the controller
    Run(Run),
    /// Print the CustomResourceDefinition
    Crds,
    /// Check manifests and print the objects that they become, with no cluster. Keys and history are left out
    Render {
        /// A file of manifests, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        installation: Installation,
    },
}

pub fn main() -> Result<()> {
    match Command::parse() {
        Command::Run(options) => tokio::runtime::Runtime::new()?.block_on(run(options)),
        Command::Crds => print([crd::definition()]),
        Command::Render { file, installation } => {
            let servers = manifest::read(&file)?;
            let children = servers.iter().flat_map(|server| children::preview(server, &installation));
            print(children.map(|child| child.object))
        }
    }
}

fn print(objects: impl IntoIterator<Item = Value>) -> Result<()> {
    let documents =
        objects.into_iter().map(|object| serde_yaml::to_string(&object)).collect::<Result<Vec<_>, _>>()?;
    match std::io::stdout().write_all(documents.join("---\n").as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}
