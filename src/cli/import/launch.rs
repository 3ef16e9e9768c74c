//! Finding the package or the image in a command line.

use super::runner::{Launch, Words, dropped, flag};
use super::{Entry, REMOTE, docker};
use crate::api::Package;

/// The runners' flags that take a value.
const NPM_FLAGS: [&str; 6] = ["-p", "--package", "--registry", "--cache", "--prefix", "--loglevel"];
const PYPI_FLAGS: [&str; 17] = [
    "--from",
    "--spec",
    "--with",
    "-w",
    "--with-requirements",
    "--python",
    "-p",
    "--index",
    "--index-url",
    "-i",
    "--default-index",
    "--extra-index-url",
    "--env-file",
    "--directory",
    "--prerelease",
    "--pip-args",
    "--exclude-newer",
];
const SHELLS: [&str; 7] = ["cmd", "sh", "bash", "zsh", "powershell", "pwsh", "wsl"];
const RUNNERS: [&str; 12] =
    ["npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "uvx", "uv", "pipx", "docker", "podman", "env"];
/// They only connect to a URL.
const PROXIES: [&str; 1] = ["mcp-remote"];

/// The error completes "left out, because ...".
pub(super) fn find(entry: &mut Entry, pins: &[String]) -> Result<Launch, String> {
    entry.obstacle.clone().map_or(Ok(()), Err)?;
    let mut words = Words::from(entry.words.clone());
    // Each turn takes off one wrapper, and so shortens the line.
    while let Some(first) = words.pop_front() {
        let program = program_name(&first);
        match program.as_str() {
            "npx" | "bunx" | "pnpx" => return package(Index::Npm, words, entry, pins),
            "npm" | "pnpm" | "yarn"
                if strip_verb(&mut words, &["exec"]) || strip_verb(&mut words, &["dlx"]) =>
            {
                return package(Index::Npm, words, entry, pins);
            }
            "uvx" => return package(Index::Pypi, words, entry, pins),
            "uv" if strip_verb(&mut words, &["tool", "run"]) => {
                return package(Index::Pypi, words, entry, pins);
            }
            "pipx" if strip_verb(&mut words, &["run"]) => return package(Index::Pypi, words, entry, pins),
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
                Some((name, value)) => _ = entry.env.insert(name.into(), value.into()),
                None => break,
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

/// `C:\Program Files\nodejs\npx.cmd` is `npx`.
fn program_name(path: &str) -> String {
    let name = path.trim().rsplit(['/', '\\']).next().unwrap_or(path).to_ascii_lowercase();
    [".exe", ".cmd", ".bat", ".ps1"]
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
        .unwrap_or(&name)
        .into()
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

#[derive(Clone, Copy, PartialEq)]
enum Index {
    Npm,
    Pypi,
}

fn package(index: Index, mut words: Words, entry: &mut Entry, pins: &[String]) -> Result<Launch, String> {
    let (valued, mut source) = (if index == Index::Npm { &NPM_FLAGS[..] } else { &PYPI_FLAGS[..] }, None);
    while let Some((flag, value)) = flag(&mut words, |flag| valued.contains(&flag)) {
        match flag.as_str() {
            "--package" | "--from" | "--spec" if source.is_none() => source = Some(value),
            "-p" if index == Index::Npm && source.is_none() => source = Some(value),
            "--python" | "-p" if index == Index::Pypi => entry
                .notes
                .remarks
                .push("it asks for a version of Python. For another than the chart's, set spec.image".into()),
            _ if flag.contains("registry") || flag.contains("index") => entry
                .notes
                .losses
                .push("it comes from another index. Set that in the chart's packages".into()),
            _ if valued.contains(&flag.as_str()) => entry.notes.losses.push(dropped(&flag)),
            _ => {}
        }
    }
    let first = words.pop_front().ok_or("it names no package. Add one")?;
    words.pop_front_if(|word| word == "--");
    let (requirement, command) = source.map_or((first.clone(), None), |source| (source, Some(first)));
    let exact = Some(pinned(index, &requirement, pins)?);
    let package = if index == Index::Npm {
        Package { npm: exact, pypi: None }
    } else {
        Package { npm: None, pypi: exact }
    };
    Ok(Launch { package: Some(package), command, args: words.into(), ..Launch::default() })
}

/// The name, with any extras, and what is said of the version.
fn parts(requirement: &str) -> (&str, &str) {
    let end = requirement.match_indices(['@', '=', '<', '>', '~', '!']).map(|(at, _)| at).find(|at| *at > 0);
    let (name, version) = requirement.split_at(end.unwrap_or(requirement.len()));
    (name.trim(), version.trim_start_matches(['@', '=', ' ']))
}

fn pinned(index: Index, requirement: &str, pins: &[String]) -> Result<String, String> {
    let (name, version) = parts(requirement);
    let bare = name.split('[').next().unwrap_or(name);
    let unscoped = name.strip_prefix('@').map_or(name.into(), |scoped| scoped.replacen('/', "-", 1));
    let is_name = unscoped.starts_with(|c: char| c.is_ascii_alphanumeric())
        && unscoped.chars().all(|c| c.is_ascii_alphanumeric() || "-._[],".contains(c));
    if !is_name || version.contains([':', '/']) {
        return Err(
            "its package is a local path, a URL or a repository. Publish it to an index, or build an image"
                .into(),
        );
    }
    if PROXIES.contains(&name) {
        return Err(REMOTE.into());
    }
    let version = pins.iter().map(|pin| parts(pin)).find(|pin| pin.0 == bare).map_or(version, |pin| pin.1);
    let release = Vec::from_iter(version.split(['-', '+']).next().unwrap_or_default().split('.'));
    let is_exact = version.starts_with(|c: char| c.is_ascii_digit())
        && !release.iter().any(|part| ["x", "*"].contains(part));
    match index {
        Index::Npm if is_exact && release.len() == 3 => Ok(format!("{name}@{version}")),
        Index::Pypi if is_exact => Ok(format!("{name}=={version}")),
        Index::Npm => {
            Err(format!("{name} has no exact version. Add: --pin \"{name}@$(npm view {name} version)\""))
        }
        Index::Pypi => Err(format!(
            "{bare} has no exact version. Add --pin {bare}@VERSION, with one from `pip index versions {bare}`"
        )),
    }
}
