//! `kubectl-mcp`. Each verb has a file. Those that speak MCP share the [`client`].

mod call;
mod can_i;
mod client;
mod client_entry;
mod cluster;
mod complete;
mod connect;
mod create_key;
mod doctor;
pub mod import;
mod list;
mod output;
mod people;
mod revisions;
mod rollout;
mod status;
mod tools;
mod traffic;
mod verdict;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use revisions::{diff, history};
use verdict::Verdict;

use crate::controller::render::Render;

const EXIT_CODES: &str = "Exit codes:
  0  Yes: the server is ready, the tool answered, the caller may, the tools are the same, everything was imported
  1  No: the server is stalled, the tool failed, the caller may not, the tools differ, something was not carried over
  2  The command line is wrong
  3  There is no answer: the cluster, the server or the file cannot be used
  4  Not yet: a rollout is still underway";

/// Inspect, call and roll back the MCP servers of a cluster.
#[derive(Parser)]
#[command(name = "kubectl-mcp", bin_name = "kubectl mcp", version, after_help = EXIT_CODES)]
struct Plugin {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    kube: cluster::Flags,
}

#[derive(Subcommand)]
enum Verb {
    /// List the servers and the gateways
    List(list::Options),
    /// Show a server's health, revision, pods and recent faults
    Status(status::Options),
    /// List a server's tools
    Tools(tools::Options),
    /// Call a tool
    Call(call::Options),
    /// Show requests and their answers whole, as they happen
    Tap(traffic::tap::Options),
    /// Show who called what, from the audit lines of all replicas
    Audit(traffic::audit::Options),
    /// Show the logs of all replicas
    Logs(traffic::logs::Options),
    /// Say whether a caller may use a tool, and by which rule
    CanI(can_i::Options),
    /// Make an API key for one caller
    CreateKey(create_key::Options),
    /// List a server's revisions, or print one
    History(history::Options),
    /// Show how the spec and the tools of two revisions differ
    Diff(diff::Options),
    /// Pin an earlier revision, or follow the spec again
    Rollback(rollout::Rollback),
    /// Try a failed revision again, and look up the image's tag again
    Retry(rollout::Options),
    /// End a canary, and roll its revision out
    Promote(rollout::Options),
    /// Fail the revision that is being rolled out
    Abort(rollout::Options),
    /// Serve a cluster's server on stdio, for a desktop client
    Connect(connect::Options),
    /// Print manifests for a client's configuration or a server.json. Needs no cluster
    Import(import::Options),
    /// Check manifests, and print the objects that they become. Needs no cluster
    Render(Box<Render>),
    /// List who has signed in, with their programs and accounts
    People(people::List),
    /// End a person's grants, or disconnect an account of theirs
    Revoke(people::Revoke),
    /// End a person's grants, and keep them from signing in
    Block(people::Who),
    /// Let a person sign in again
    Unblock(people::Who),
    /// Have the sign-in service replace its keys
    RotateKeys(people::Rotate),
    /// Check the installation, and say what to change. With -n, only the operator in that namespace
    Doctor(doctor::Options),
    /// Print the script that completes kubectl-mcp in a shell
    #[command(after_help = complete::HELP)]
    Completion { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let verdict = match complete::words() {
            Some(words) => runtime.block_on(complete::for_kubectl(words)),
            None => runtime.block_on(run(Plugin::parse())),
        };
        // A read of standard input cannot be interrupted, and must not hold up the exit.
        runtime.shutdown_background();
        verdict
    };
    ExitCode::from(run().map(|verdict| verdict as u8).unwrap_or_else(|error| {
        output::note(&format!("error: {error:#}"));
        3
    }))
}

async fn run(Plugin { verb, kube }: Plugin) -> Result<Verdict> {
    match verb {
        Verb::Status(options) => status::run(&kube, options).await,
        Verb::List(options) => list::run(&kube, options).await,
        Verb::Tap(options) => traffic::tap::run(&kube, options).await,
        Verb::Audit(options) => traffic::audit::run(&kube, options).await,
        Verb::Logs(options) => traffic::logs::run(&kube, options).await,
        Verb::CanI(options) => can_i::run(&kube, options).await,
        Verb::CreateKey(options) => create_key::run(&kube, options).await,
        Verb::Render(options) => options.print().map(|()| Verdict::Yes),
        Verb::Tools(options) => tools::run(&kube, options).await,
        Verb::Call(options) => call::run(&kube, options).await,
        Verb::History(options) => history::run(&kube, options).await,
        Verb::Diff(options) => diff::run(&kube, options).await,
        Verb::Rollback(options) => rollout::rollback(&kube, options).await,
        Verb::Retry(options) => rollout::retry(&kube, options).await,
        Verb::Promote(options) => rollout::promote(&kube, options).await,
        Verb::Abort(options) => rollout::abort(&kube, options).await,
        Verb::Connect(options) => connect::run(&kube, options).await,
        Verb::Import(options) => import::run(kube.namespace.as_deref(), options),
        Verb::People(options) => people::list(&kube, options).await,
        Verb::Revoke(options) => people::revoke(&kube, options).await,
        Verb::Block(who) => people::set_blocked(&kube, who, true).await,
        Verb::Unblock(who) => people::set_blocked(&kube, who, false).await,
        Verb::RotateKeys(options) => people::rotate(&kube, options).await,
        Verb::Doctor(options) => doctor::run(&kube, options).await,
        Verb::Completion { shell } => complete::script(shell),
    }
}
