//! A Kubernetes operator for Model Context Protocol servers.
//!
//! The product is its programs. This library only lets them share code, and exports their entry points.

mod adapter;
mod api;
mod cli;
mod contract;
mod controller;
mod launcher;
mod logs;
mod merge;
mod metrics;
mod net;
mod package;
mod pattern;
mod protocol;
mod readiness;
mod skew;
mod stdout;
#[cfg(test)]
mod testing;

use std::process::ExitCode;

#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub use adapter::fuzz::fuzz;

/// Runs `mcp-adapter`.
pub fn adapter_main() -> ExitCode {
    run(adapter::cli::main)
}

/// Runs `mcp-operator`.
pub fn operator_main() -> ExitCode {
    run(controller::cli::main)
}

/// Runs `kubectl-mcp`.
pub fn plugin_main() -> ExitCode {
    choose_cryptography();
    cli::main()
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
