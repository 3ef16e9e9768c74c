//! A Kubernetes operator for Model Context Protocol servers.
//!
//! The product is its programs. This library only lets them share code, and exports their entry points.

mod adapter;
mod api;
mod contract;
mod controller;
mod launcher;
mod logs;
mod metrics;
mod net;
mod protocol;
#[cfg(test)]
mod testing;

use std::process::ExitCode;

/// Runs `mcp-adapter`.
pub fn adapter_main() -> ExitCode {
    run(adapter::cli::main)
}

/// Runs `mcp-operator`.
pub fn operator_main() -> ExitCode {
    run(controller::cli::main)
}

fn run(main: fn() -> anyhow::Result<()>) -> ExitCode {
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match logs::start().and_then(|()| main()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
