//! The `mcp-operator` command line.

use anyhow::Result;
use clap::{Parser, ValueEnum};

use super::render::Render;
use super::runtime::{Run, run};
use crate::api::{ResourceKind, crd};
use crate::{broker, stdout};

/// A Kubernetes operator for MCP servers.
#[derive(Parser)]
#[command(name = "mcp-operator", version)]
enum Command {
    /// Run the controller
    Run(Box<Run>),
    /// Run the sign-in service
    SignIn(Box<broker::Serve>),
    /// Print the CustomResourceDefinitions
    Crds {
        /// Only this one
        kind: Option<Definition>,
    },
    /// Check manifests and print the objects that they become, with no cluster. Keys, history, a gateway's members and what a registry would say are left out
    Render(Box<Render>),
}

#[derive(Clone, Copy, ValueEnum)]
enum Definition {
    Server,
    Gateway,
    Person,
}

impl Definition {
    fn content(&self) -> serde_json::Value {
        match self {
            Self::Server => crd::definition(ResourceKind::Server),
            Self::Gateway => crd::definition(ResourceKind::Gateway),
            Self::Person => crd::of_people(),
        }
    }
}

pub fn main() -> Result<()> {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    match Command::parse() {
        Command::Run(options) => runtime()?.block_on(run(*options)),
        Command::SignIn(options) => runtime()?.block_on(broker::serve(*options)),
        Command::Crds { kind } => stdout::yaml(
            kind.as_ref()
                .map_or(Definition::value_variants(), std::slice::from_ref)
                .iter()
                .map(Definition::content),
        ),
        Command::Render(options) => options.print(),
    }
}
