//! The `mcp-operator` command line.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use kube::ResourceExt;

use super::plan::children::Installation;
use super::plan::{children, warnings};
use super::runtime::{Run, run};
use crate::api::{ResourceKind, crd, manifest};
use crate::stdout;

/// A Kubernetes operator for MCP servers.
#[derive(Parser)]
#[command(name = "mcp-operator", version)]
enum Command {
    /// Run the controller
    Run(Box<Run>),
    /// Print the CustomResourceDefinitions
    Crds {
        /// Only this one
        kind: Option<ResourceKind>,
    },
    /// Check manifests and print the objects that they become, with no cluster. Keys, history, a gateway's members and what a registry would say are left out
    Render {
        /// A file of manifests, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        installation: Box<Installation>,
    },
}

pub fn main() -> Result<()> {
    match Command::parse() {
        Command::Run(options) => {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(run(*options))
        }
        Command::Crds { kind } => stdout::yaml(
            kind.map_or(ResourceKind::ALL.into(), |it| vec![it]).into_iter().map(crd::definition),
        ),
        Command::Render { file, installation } => {
            let servers = manifest::read(&file)?;
            for server in &servers {
                for warning in warnings::of_spec(&server.spec) {
                    eprintln!("Warning: {} {}: {warning}", server.resource_kind().name(), server.name_any());
                }
            }
            let children = servers.iter().flat_map(|server| children::preview(server, &installation));
            stdout::yaml(children.map(|child| child.object))
        }
    }
}
