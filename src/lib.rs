//! A Kubernetes operator for Model Context Protocol servers.
//!
//! The product is its programs. This library only lets them share code, and exports their entry points.

mod adapter;
mod api;
mod contract;
mod controller;
mod launcher;
mod protocol;
#[cfg(test)]
mod testing;

use std::io::IsTerminal;
use std::process::ExitCode;

use tracing_subscriber::EnvFilter;

/// Runs `mcp-adapter`.
pub fn adapter_main() -> ExitCode {
    run(adapter::cli::main)
}

/// Runs `mcp-operator`.
pub fn operator_main() -> ExitCode {
    run(controller::cli::main)
}

fn run(main: fn() -> anyhow::Result<()>) -> ExitCode {
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new("warn,mcp_operator=info,kube_client=error"));
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    if std::io::stderr().is_terminal() {
        logs.init()
    } else {
        logs.json().flatten_event(true).init()
    }
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match main() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
