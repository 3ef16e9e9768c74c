//! The installed operator, on the embedded cluster. Run by `e2e/test`, inside `e2e/cluster exec`.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod acceptance;
mod api;
mod autoscaling;
mod callers;
mod chart;
mod children;
mod cluster;
mod conformance;
mod credentials;
mod gateway;
#[path = "../../tests/adapter/harness.rs"]
#[allow(dead_code, reason = "most of it is for the adapter's own tests")]
mod harness;
mod installed;
#[path = "../../tests/support/invalid.rs"]
mod invalid;
mod load;
mod matrix;
mod metrics_api;
mod monitoring;
#[path = "../../tests/adapter/mounted.rs"]
#[allow(dead_code, reason = "a part of it is for the adapter's own tests")]
mod mounted;
mod platforms;
mod plugin;
mod policy;
mod proxy;
mod published;
mod reach;
mod rollouts;
mod scaling;
mod sessions;
mod sign_in;
mod sleep;
mod status;
mod stored;
mod stress;
#[path = "../../tests/support/mod.rs"]
mod support;
mod traefik;
mod webhook;
