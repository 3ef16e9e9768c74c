//! Shell completion: a script for `kubectl-mcp`, and the answers that kubectl asks a plugin for.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};
use tokio::time::timeout;

use super::cluster::Flags;
use super::output::harmless;
use super::{Plugin, Verdict};
use crate::stdout;

/// The name that kubectl looks for on the PATH.
const COMPLETER: &str = "kubectl_complete-mcp";
const PATIENCE: Duration = Duration::from_secs(3);

pub const HELP: &str =
    "kubectl's own completion covers `kubectl mcp`, with the names of servers and tools, after:
  ln -s kubectl-mcp \"$(dirname \"$(command -v kubectl-mcp)\")/kubectl_complete-mcp\"";

pub fn script(shell: clap_complete::Shell) -> Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Plugin::command(), "kubectl-mcp", &mut script);
    stdout::text(&String::from_utf8(script)?).map(|()| Verdict::Yes)
}

/// The command line so far, if this program was run as kubectl's completer.
pub fn words() -> Option<Vec<OsString>> {
    let words = Vec::from_iter(std::env::args_os());
    (Path::new(words.first()?).file_name()? == COMPLETER).then_some(words)
}

pub async fn for_kubectl(words: Vec<OsString>) -> Result<Verdict> {
    let last = words.len() - 1;
    let names = timeout(PATIENCE, names(&words[..last])).await.ok().flatten().unwrap_or_default();
    let names = ArgValueCandidates::new(move || names.iter().map(CompletionCandidate::new).collect());
    let mut command = Plugin::command().mut_subcommands(|verb| {
        verb.mut_args(|it| {
            if matches!(it.get_id().as_str(), "name" | "tool") { it.add(names.clone()) } else { it }
        })
    });
    let wants_flag = words[last].as_encoded_bytes().starts_with(b"-");
    let found = clap_complete::engine::complete(&mut command, words, last, None).unwrap_or_default();
    let lines = found.iter().map(|it| harmless(&it.get_value().to_string_lossy()).replace('\n', "") + "\n");
    let lines = String::from_iter(lines.filter(|line| line.starts_with('-') == wants_flag));
    // The last line tells kubectl whether to offer files.
    stdout::text(&format!("{lines}:{}\n", if lines.is_empty() { 0 } else { 4 })).map(|()| Verdict::Yes)
}

/// Those of the servers or, once one is named, of its tools.
async fn names(words: &[OsString]) -> Option<Vec<String>> {
    let matches = Plugin::command().ignore_errors(true).try_get_matches_from(words).ok()?;
    let (_, verb) = matches.subcommand()?;
    let named = verb.try_get_one::<String>("name").ok()?;
    let cluster = Flags::from_arg_matches(verb).ok()?.cluster().await.ok()?;
    match named {
        None => Some(cluster.server_names().await),
        Some(name) => Some(cluster.server(name).await.ok()?.status?.tools?.names),
    }
}
