//! The programs' own logs, on stderr: JSON, unless a person is watching.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

/// The variable that sets either program's log level.
pub const LOG_VARIABLE: &str = "MCP_OPERATOR_LOG";

pub fn start() -> Result<()> {
    let level = std::env::var(LOG_VARIABLE).map_or(Ok(Level::INFO), |level| level.parse());
    let level = level.ok().with_context(|| format!("set {LOG_VARIABLE} to error, warn, info or debug"))?;
    // Libraries stay quiet at any level, since their details can hold credentials.
    let filter = Targets::new()
        .with_default(level.min(Level::WARN))
        .with_target("kube_client", Level::ERROR)
        .with_target("mcp_operator", level);
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = if std::io::stderr().is_terminal() {
        lines.boxed()
    } else {
        lines.json().flatten_event(true).boxed()
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
    Ok(())
}
