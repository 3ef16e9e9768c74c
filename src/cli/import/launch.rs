//! Finding the runner in a command line, through any shells and wrappers.

use super::package::{self, Index, Versions};
use super::runner::{Launch, Words, program_name};
use super::{Entry, docker};

const SHELLS: [&str; 7] = ["cmd", "sh", "bash", "zsh", "powershell", "pwsh", "wsl"];
const RUNNERS: [&str; 12] =
    ["npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "uvx", "uv", "pipx", "docker", "podman", "env"];

/// The error completes "left out, because ...".
pub(super) fn find(entry: &mut Entry, versions: &Versions) -> Result<Launch, String> {
    entry.obstacle.clone().map_or(Ok(()), Err)?;
    if entry.remote.is_some() {
        return Ok(Launch::default());
    }
    let mut words = Words::from(entry.words.clone());
    // Each turn takes off one wrapper, and so shortens the line.
    while let Some(first) = words.pop_front() {
        let program = program_name(&first).to_ascii_lowercase();
        match program.as_str() {
            "npx" | "bunx" | "pnpx" => return package::run(Index::Npm, words, entry, versions),
            "npm" | "pnpm" | "yarn"
                if strip_verb(&mut words, &["exec"]) || strip_verb(&mut words, &["dlx"]) =>
            {
                return package::run(Index::Npm, words, entry, versions);
            }
            "uvx" => return package::run(Index::Pypi, words, entry, versions),
            "uv" if strip_verb(&mut words, &["tool", "run"]) => {
                return package::run(Index::Pypi, words, entry, versions);
            }
            "pipx" if strip_verb(&mut words, &["run"]) => {
                return package::run(Index::Pypi, words, entry, versions);
            }
            "docker" | "podman"
                if strip_verb(&mut words, &["run"]) || strip_verb(&mut words, &["container", "run"]) =>
            {
                return docker::run(words, entry);
            }
            "env" => {}
            shell if SHELLS.contains(&shell) => words = inside_shell(shell, words)?,
            _ if !RUNNERS.contains(&program.as_str())
                && first.contains(char::is_whitespace)
                && split(&first).len() > 1 =>
            {
                words = split(&first).into_iter().chain(words).collect();
            }
            _ => match first.split_once('=') {
                Some((name, value)) if !name.starts_with('-') => {
                    _ = entry.env.insert(name.into(), value.into())
                }
                _ => break,
            },
        }
    }
    Err("it runs a local path or program, not npx, uvx or docker run. Publish it as a package or an image, and name that".into())
}

/// Takes `verb` off the front, and says whether it was there.
fn strip_verb(words: &mut Words, verb: &[&str]) -> bool {
    let is_there = words.iter().take(verb.len()).eq(verb);
    if is_there {
        words.drain(..verb.len());
    }
    is_there
}

/// A backslash is taken for a Windows path's, unless it comes before a quote.
fn split(line: &str) -> Vec<String> {
    shlex::split(&line.replace('\\', "\\\\").replace("\\\\\"", "\\\"")).unwrap_or_default()
}

fn takes_value(shell: &str, switch: &str) -> bool {
    matches!(
        (shell, switch.to_ascii_lowercase().as_str()),
        ("wsl", "-d" | "--distribution" | "-u" | "--user")
            | ("powershell" | "pwsh", "-executionpolicy" | "-ep" | "-windowstyle")
    )
}

fn inside_shell(shell: &str, mut words: Words) -> Result<Words, String> {
    let is_switch =
        |word: &String| word.starts_with('-') || (shell == "cmd" && word.len() == 2 && word.starts_with('/'));
    while let Some(switch) = words.pop_front_if(|word| is_switch(word)) {
        if takes_value(shell, &switch) {
            words.pop_front();
        }
    }
    if words.len() == 1 {
        words = split(&words[0]).into();
    }
    words.pop_front_if(|word| word == "exec");
    // Such as `&&`, `|` and `2>/dev/null`.
    let is_syntax = |word: &String| {
        word.trim_start_matches(['1', '2']).starts_with(['&', '|', '<', '>']) || word.ends_with(';')
    };
    if words.iter().any(is_syntax) {
        return Err("it is a shell script. Reduce it to the one command that starts the server".into());
    }
    Ok(words)
}
