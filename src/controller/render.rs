//! `render`, which the operator's program and the plugin both have.

use std::path::PathBuf;

use anyhow::Result;
use kube::ResourceExt;

use super::plan::children::{self, Installation};
use super::plan::warnings;
use crate::api::manifest;
use crate::stdout;

#[derive(clap::Args)]
pub struct Render {
    /// A file of manifests, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    installation: Installation,
}

impl Render {
    pub fn print(&self) -> Result<()> {
        let servers = manifest::read(&self.file)?;
        for server in &servers {
            for warning in warnings::of_spec(&server.spec) {
                eprintln!("Warning: {} {}: {warning}", server.resource_kind().name(), server.name_any());
            }
        }
        let children = servers.iter().flat_map(|server| children::preview(server, &self.installation));
        stdout::yaml(children.map(|child| child.object))
    }
}
