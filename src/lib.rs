//! A Kubernetes operator for Model Context Protocol servers.
//!
//! The product is its programs. This library only lets them share code, and exports their entry points.

// Windows gets only the plugin, which uses a part of what is shared.
#![cfg_attr(not(unix), allow(dead_code, unused_imports))]

#[cfg(unix)]
mod adapter;
mod api;
#[cfg(unix)]
mod broker;
mod cli;
mod contract;
mod controller;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod jwt;
#[cfg(unix)]
mod launcher;
mod logs;
mod merge;
mod metrics;
mod net;
#[cfg(unix)]
mod package;
mod pattern;
mod protocol;
mod readiness;
#[cfg(unix)]
mod seal;
mod skew;
mod stdout;
#[cfg(unix)]
mod system;
#[cfg(test)]
mod testing;
mod tls;

use std::process::ExitCode;

#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub use fuzz::fuzz;

/// Runs `mcp-adapter`.
pub fn adapter_main() -> ExitCode {
    run(cfg_select! { unix => adapter::cli::main, _ => needs_unix })
}

/// Runs `mcp-operator`.
pub fn operator_main() -> ExitCode {
    run(cfg_select! { unix => controller::cli::main, _ => needs_unix })
}

/// Runs `kubectl-mcp`.
pub fn plugin_main() -> ExitCode {
    choose_cryptography();
    cli::main()
}

#[cfg(not(unix))]
fn needs_unix() -> anyhow::Result<()> {
    anyhow::bail!("only kubectl-mcp runs on this system: run this program on Linux")
}

fn run(main: fn() -> anyhow::Result<()>) -> ExitCode {
    choose_cryptography();
    match logs::start().and_then(|()| main()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn choose_cryptography() {
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}
