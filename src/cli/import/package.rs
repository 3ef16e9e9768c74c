//! The package in the command line of npx, uvx or one of their kin.

use super::runner::{Launch, Words, dropped, flag, program_name, unknown};
use super::{Entry, Notes, remote, resolve};
use crate::api::{Package, Requirement};

/// They only connect to a URL.
const PROXIES: [&str; 3] = ["mcp-proxy", "supergateway", "@smithery/cli"];

/// Popular servers that need more than their package.
const NEEDS: [(&str, &str); 5] = [
    (
        "@modelcontextprotocol/server-memory",
        "it keeps its graph in a file that goes with the pod. Mount a volume as in examples/filesystem.yaml, and name a file on it in MEMORY_FILE_PATH",
    ),
    ("mcp-server-sqlite", "its database goes with the pod. Mount a volume, as in examples/filesystem.yaml"),
    (
        "mcp-server-git",
        "it needs git, which the chart's image lacks. Set spec.image to one with Python and git, such as python:3.13",
    ),
    (
        "@playwright/mcp",
        "it needs a browser, which the chart's image lacks. Use its own image, as in examples/playwright.yaml",
    ),
    (
        "@modelcontextprotocol/server-puppeteer",
        "it needs a browser, which the chart's image lacks. Set spec.image to one that has Chromium",
    ),
];

#[derive(Default, clap::Args)]
pub(super) struct Versions {
    /// Pin each package that the file does not to its newest version. It asks npm or uv, and so your own indexes
    #[arg(long)]
    resolve: bool,
    /// The version for a package that the file does not pin. May be repeated
    #[arg(long, value_name = "PACKAGE@VERSION")]
    pin: Vec<String>,
}

/// A flag that is in none of a runner's lists may or may not take the next word, so its entry is left out.
struct Flags {
    /// They take no value, and do not change what runs.
    switches: &'static str,
    /// They take a value, and do not change what runs.
    needless: &'static str,
    /// They take a value, and may.
    valued: &'static str,
}

const NPM: Flags = Flags {
    switches: "-y --yes -q --quiet -s --silent --no-install --prefer-offline --prefer-online --offline --bun --no-audit --no-fund",
    needless: "--cache --loglevel",
    valued: "-p --package --registry --prefix --userconfig --node-options -w --workspace",
};
const PYPI: Flags = Flags {
    switches: "-q --quiet -v --verbose --isolated -U --upgrade --reinstall --refresh -n --no-cache --offline --no-progress \
        --native-tls --system-certs --no-config --no-env-file --compile-bytecode --no-sources --managed-python \
        --no-managed-python --no-python-downloads",
    needless: "--refresh-package --reinstall-package -P --upgrade-package --cache-dir --color --link-mode --python-preference",
    valued: "--from --spec -w --with --with-editable --with-requirements -c --constraints -b --build-constraints --overrides \
        --env-file -p --python --python-platform --torch-backend --index --default-index -i --index-url --extra-index-url \
        -f --find-links --index-strategy --keyring-provider --resolution --prerelease --fork-strategy --exclude-newer \
        -C --config-setting --allow-insecure-host --directory --project --config-file --pip-args",
};

fn has(list: &str, flag: &str) -> bool {
    list.split(' ').any(|known| known == flag)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Index {
    Npm,
    Pypi,
}

/// The error completes "left out, because ...".
pub(super) fn run(
    index: Index,
    mut words: Words,
    entry: &mut Entry,
    versions: &Versions,
) -> Result<Launch, String> {
    let (flags, mut source, mut with) = (if index == Index::Npm { NPM } else { PYPI }, None, Vec::new());
    let takes_value = |flag: &str| has(flags.needless, flag) || has(flags.valued, flag);
    while let Some((flag, value)) = flag(&mut words, takes_value) {
        let notes = &mut entry.notes;
        match (index, flag.as_str()) {
            (Index::Npm, "-p" | "--package") | (Index::Pypi, "--from" | "--spec") if source.is_none() => {
                source = Some(value)
            }
            (Index::Npm, "-p" | "--package") => with.push(value),
            (Index::Pypi, "-w" | "--with") => with.extend(requirements(&value)),
            (Index::Pypi, "-p" | "--python") => {
                notes.remarks.push(
                    "it asks for a version of Python. For another than the chart's, set spec.image".into(),
                );
            }
            (_, flag) if has(flags.switches, flag) || has(flags.needless, flag) => {}
            (_, flag) if !takes_value(flag) && value.is_empty() => return Err(unknown(flag)),
            (_, flag) if flag == "-i" || flag.contains("registry") || flag.contains("index") => {
                notes.losses.push("it comes from another index. Set that in the chart's packages".into());
            }
            (_, flag) => notes.losses.push(dropped(flag)),
        }
    }
    let first = words.pop_front().ok_or("it names no package. Add one")?;
    words.pop_front_if(|word| word == "--");
    if parts(&first).0 == "mcp-remote" {
        entry.remote = Some(remote::behind_proxy(words, entry)?);
        return Ok(Launch::default());
    }
    let command = source.as_ref().map(|_| program_name(parts(&first).0).to_owned());
    let exact = Some(pinned(index, &source.unwrap_or(first), versions, &mut entry.notes)?);
    let with = with.into_iter().map(Requirement).collect();
    let package = match index {
        Index::Npm => Package { npm: exact, pypi: None, with },
        Index::Pypi => Package { npm: None, pypi: exact, with },
    };
    Ok(Launch { package: Some(package), command, args: words.into(), ..Launch::default() })
}

/// uv takes several in one value, as in `a[x,y]>=1,<2,b@3`, where `b@3` is its own way to write `b==3`.
fn requirements(list: &str) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    for part in list.split(',').map(str::trim) {
        let continues = |last: &String| {
            part.starts_with(['<', '>', '=', '!', '~']) || (last.contains('[') && !last.contains(']'))
        };
        match all.last_mut().filter(|last| continues(last)) {
            Some(last) => *last += &format!(",{part}"),
            None => all.push(part.trim_end_matches("@latest").replace('@', "==")),
        }
    }
    all
}

/// The name, with any extras, and what is said of the version.
fn parts(requirement: &str) -> (&str, &str) {
    let end = requirement.match_indices(['@', '=', '<', '>', '~', '!']).map(|(at, _)| at).find(|at| *at > 0);
    let (name, version) = requirement.split_at(end.unwrap_or(requirement.len()));
    (name.trim(), version.trim_start_matches(['@', '=', ' ']))
}

fn pinned(index: Index, requirement: &str, versions: &Versions, notes: &mut Notes) -> Result<String, String> {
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
        return Err(format!(
            "{name} only leads to another server. Name that server's command or its `url` in place of {name}"
        ));
    }
    let version =
        versions.pin.iter().map(|pin| parts(pin)).find(|pin| pin.0 == bare).map_or(version, |pin| pin.1);
    let release = Vec::from_iter(version.split(['-', '+']).next().unwrap_or_default().split('.'));
    let is_exact = version.starts_with(|c: char| c.is_ascii_digit())
        && !release.iter().any(|part| ["x", "X", "*"].contains(part));
    let is_range = version.chars().all(|c| c.is_ascii_alphanumeric() || " .*+-!<>=~^,|".contains(c));
    let version = match index {
        _ if is_exact && (index == Index::Pypi || release.len() == 3) => version.to_owned(),
        _ if versions.resolve && is_range => {
            let found =
                if index == Index::Npm { resolve::npm(name, version) } else { resolve::pypi(bare, version) };
            let found = found.map_err(|why| {
                format!("the version of {bare} cannot be looked up: {why}. Or add --pin {bare}@VERSION")
            })?;
            notes.remarks.push(format!("{bare} is pinned to {found}"));
            found
        }
        _ => {
            return Err(format!(
                "{bare} has no exact version. Add --resolve for the newest, or --pin {bare}@VERSION"
            ));
        }
    };
    notes.remarks.extend(NEEDS.iter().filter(|it| it.0 == bare).map(|it| it.1.into()));
    Ok(format!("{name}{}{version}", if index == Index::Npm { "@" } else { "==" }))
}
