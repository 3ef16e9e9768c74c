//! `import`: manifests for the servers in a client's configuration or a registry's `server.json`.
//!
//! Either kind of file becomes a list of command lines and URLs. The [`launch`] in each is found, and becomes a
//! [`manifest`] in which whatever may be one of the user's [`credentials`] is a reference to a Secret.
//! No message quotes a value from the file.

mod client_file;
mod credentials;
mod docker;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod launch;
mod manifest;
mod package;
mod remote;
mod resolve;
mod runner;
mod server_json;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::output::{Format, Output, note};
use super::verdict::Verdict;
use crate::stdout;

/// Claude Code's file, with its history, can reach tens of megabytes.
const LARGEST_FILE: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// A configuration of Claude, a Claude plugin, Codex, Cursor or VS Code, or a server.json; - for standard input
    file: PathBuf,
    #[command(flatten)]
    versions: package::Versions,
    /// Import only the server of this name. May be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    #[command(flatten)]
    output: Output,
}

/// One server of the file.
#[derive(Default)]
struct Entry {
    name: String,
    /// The program and its arguments.
    words: Vec<String>,
    env: BTreeMap<String, String>,
    /// The transport, the port and the path, if it serves HTTP.
    http: Option<(&'static str, u16, String)>,
    /// In place of `words`.
    remote: Option<Remote>,
    disabled_tools: Vec<String>,
    /// Why it cannot be imported, if the file already shows that.
    obstacle: Option<String>,
    notes: Notes,
}

#[derive(Default)]
struct Notes {
    /// What was not carried over, and what to do.
    losses: Vec<String>,
    remarks: Vec<String>,
}

#[derive(Clone, Default)]
struct Remote {
    url: String,
    headers: BTreeMap<String, String>,
}

pub fn run(namespace: Option<&str>, options: Options) -> Result<Verdict> {
    let mut entries =
        read(&options.file).with_context(|| format!("cannot use {}", options.file.display()))?;
    let names = Vec::from_iter(entries.iter().map(|entry| entry.name.clone()));
    ensure!(options.only.iter().all(|name| names.contains(name)), "give --only one of {names:?}");
    entries.retain(|entry| options.only.is_empty() || options.only.contains(&entry.name));

    let (mut manifests, mut taken, mut is_whole) = (Vec::new(), BTreeSet::new(), true);
    for mut entry in entries {
        let target = manifest::Target { name: manifest::free_name(&entry.name, &taken), namespace };
        match launch::find(&mut entry, &options.versions)
            .and_then(|launch| manifest::build(&target, launch, &mut entry))
        {
            Ok(manifest) => {
                manifests.push(manifest);
                taken.insert(target.name);
            }
            Err(why) => {
                entry.notes = Notes { losses: vec![format!("left out, because {why}")], remarks: Vec::new() }
            }
        }
        is_whole &= entry.notes.losses.is_empty();
        for text in entry.notes.losses.iter().chain(&entry.notes.remarks) {
            note(&format!("{}: {text}", entry.name));
        }
    }
    match options.output.format {
        Some(Format::Json) => options.output.print(
            &serde_json::json!({"apiVersion": "v1", "kind": "List", "items": manifests}),
            String::new,
        )?,
        _ => stdout::yaml(&manifests)?,
    }
    Ok(is_whole.into())
}

fn read(path: &Path) -> Result<Vec<Entry>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let text = std::io::read_to_string(source.take(LARGEST_FILE + 1))?;
    ensure!(
        text.len() as u64 <= LARGEST_FILE,
        "it is larger than 256 MiB: copy its servers into a file of their own"
    );
    entries(&text)
}

fn entries(text: &str) -> Result<Vec<Entry>> {
    let file = parse(text.trim_start_matches('\u{feff}'))?;
    let entries = server_json::entry(&file).map_or_else(|| client_file::entries(&file), |entry| vec![entry]);
    ensure!(
        !entries.is_empty(),
        client_file::elsewhere(&file).unwrap_or(
            "it has no server under `mcpServers` or `servers`, and is no server.json with `packages`, plugin's .mcp.json or Codex's config.toml"
        )
    );
    Ok(entries)
}

/// The parser's own message for TOML would quote the line, which may hold a credential.
fn parse(text: &str) -> Result<Value> {
    let start = text.trim_start().trim_start_matches('[').trim_start();
    if start.is_empty() || start.starts_with(['{', '/', ']']) {
        return jsonc_parser::parse_to_serde_value(text, &Default::default())
            .context("it is not JSON, even with comments and trailing commas allowed");
    }
    toml::from_str(text).map_err(|error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        anyhow!("it is not JSON, and as TOML it has a mistake in line {line}")
    })
}

/// People write numbers and booleans without quotes.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
