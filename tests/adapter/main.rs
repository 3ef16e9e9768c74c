//! `mcp-adapter serve`, as a program, in front of the fixture server.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod access;
mod audit;
mod auth;
mod calls;
mod canary;
mod gateway;
mod guard;
mod harness;
mod health;
mod hiding;
mod http_server;
mod legacy;
mod lifecycle;
mod listen;
mod mounted;
mod per_caller;
mod processes;
mod questions;
mod quirks;
mod read_only;
mod remote;
mod replicas;
mod scripted;
mod shares;
mod sleep;
mod state;
#[path = "../support/mod.rs"]
mod support;
mod tap;
mod tasks;
mod telemetry;
mod upstream;
