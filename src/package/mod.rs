//! Installing an npm or a PyPI package into a pod's volume, and running it from there.

mod cause;
mod npm;
mod pypi;

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::contract::{CA_VARIABLE, LOCK_VARIABLE, MAX_LOCK, STORED_LOCK_VARIABLE};

const RECEIPT: &str = "installed.json";
const PUBLIC_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Index {
    Npm,
    Pypi,
}

#[derive(clap::Args)]
pub struct Install {
    /// The folder
    folder: PathBuf,
    /// Where the package comes from
    index: Index,
    /// Its name and version
    requirement: String,
    /// A further package to install beside it. May be repeated
    #[arg(long, value_name = "REQUIREMENT")]
    with: Vec<String>,
    /// The server has a command of its own, so do not look for the package's program
    #[arg(long)]
    own_command: bool,
    /// A file for the cause of a failure
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// A file for the versions that were installed
    #[arg(long, value_name = "FILE", env = LOCK_VARIABLE)]
    lock: Option<PathBuf>,
    /// Such a file of an earlier installation, whose versions are installed if it exists
    #[arg(long, value_name = "FILE", env = STORED_LOCK_VARIABLE)]
    stored_lock: Option<PathBuf>,
    /// Certificates to trust for the index, beside the public ones
    #[arg(long, value_name = "PEM", env = CA_VARIABLE, hide_env_values = true)]
    ca: Option<String>,
}

/// What an installer is asked for.
struct Order<'o> {
    folder: &'o Path,
    requirement: &'o str,
    with: &'o [String],
    lock: Option<&'o str>,
    /// A file with all the certificates to trust.
    ca: Option<&'o Path>,
}

/// What an installer left.
struct Installed {
    /// The folder of its programs and those of its dependencies.
    bin: PathBuf,
    /// Its own.
    programs: Vec<String>,
    /// What `npx` or `uvx` would run.
    namesake: String,
    /// Every version, and no address or credential of the index.
    lock: String,
}

#[derive(Deserialize, Serialize)]
struct Receipt {
    bin: PathBuf,
    program: Option<String>,
}

pub fn install(options: &Install) -> Result<()> {
    let install = || {
        let stored =
            options.stored_lock.as_ref().filter(|it| it.exists()).map(std::fs::read_to_string).transpose()?;
        let ca = options.ca.as_deref().map(trusted).transpose()?;
        let Install { folder, requirement, with, .. } = options;
        let order = Order { folder, requirement, with, lock: stored.as_deref(), ca: ca.as_deref() };
        let installed = match options.index {
            Index::Npm => npm::install(&order)?,
            Index::Pypi => pypi::install(&order)?,
        };
        let lock = stored.as_ref().unwrap_or(&installed.lock);
        if has_credential(lock) {
            tracing::warn!(
                "a dependency's URL holds a credential, so its versions are not kept for other pods"
            );
        } else if let Some(file) = &options.lock {
            ensure!(
                lock.len() <= MAX_LOCK,
                "the list of its dependencies is over {MAX_LOCK} bytes, so build an image"
            );
            std::fs::write(file, lock)?;
        }
        let program = (!options.own_command).then(|| installed.program()).transpose()?;
        let receipt = serde_json::to_vec(&Receipt { bin: installed.bin, program })?;
        Ok(std::fs::write(options.folder.join(RECEIPT), receipt)?)
    };
    install().inspect_err(|error| {
        if let Some(file) = &options.report {
            _ = std::fs::write(file, format!("{error:#}"));
        }
    })
}

/// Whether any URL in it has a user other than Git's usual one.
fn has_credential(lock: &str) -> bool {
    let authorities = lock.split("://").skip(1).filter_map(|rest| rest.split(['/', '"']).next());
    authorities.filter_map(|it| it.rsplit_once('@')).any(|(user, _)| user != "git")
}

/// pip takes one file in place of its own, so the runtime's roots go in too, if it has any.
fn trusted(pem: &str) -> Result<tempfile::TempPath> {
    let file = tempfile::NamedTempFile::new()?.into_temp_path();
    std::fs::write(&file, std::fs::read_to_string(PUBLIC_ROOTS).unwrap_or_default() + "\n" + pem)?;
    Ok(file)
}

/// Becomes the package's program with these arguments or, if the server has its own, this command.
pub fn run(folder: &Path, words: Vec<OsString>) -> Result<()> {
    let receipt = std::fs::read(folder.join(RECEIPT)).context("no package is installed there")?;
    let Receipt { bin, program } = serde_json::from_slice(&receipt)?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(std::iter::once(bin).chain(std::env::split_paths(&path)))?;
    let mut words = program.map(OsString::from).into_iter().chain(words);
    let program = words.next().context("no command was given")?;
    let error = Command::new(&program).args(words).env("PATH", path).exec();
    Err(error).with_context(|| format!("cannot run {}: check spec.command", program.display()))
}

impl Installed {
    fn program(&self) -> Result<String> {
        match &self.programs[..] {
            [] => bail!("it has no program: set spec.command, such as [python, -m, some_server]"),
            [only] => Ok(only.clone()),
            several if several.contains(&self.namesake) => Ok(self.namesake.clone()),
            several => bail!("it has several programs: set spec.command to one of {several:?}"),
        }
    }
}

/// Passes the installer's output on to the log. It may hold the index's credentials, so the error has none of it.
fn run_installer(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let started = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut child = started
        .with_context(|| format!("the runtime image has no {name}, so set spec.image to one that does"))?;
    let mut cause = None;
    for line in child.stderr.take().into_iter().flat_map(|stderr| BufReader::new(stderr).split(b'\n')) {
        let line = String::from_utf8_lossy(&line?).into_owned();
        eprintln!("{line}");
        cause = cause::in_line(&line).into_iter().chain(cause).min();
    }
    let status = child.wait()?;
    ensure!(status.success(), cause.map_or(format!("{name} ended with {status}"), |cause| cause.to_string()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_in_a_dependencys_url_is_found() {
        let found = [
            "git+https://a:b@h/r",
            "https://token@h/r",
            "git+ssh://git@h/r",
            "https://h/@scope/p",
            r#"https://h","@a"#,
        ];
        assert_eq!(found.map(has_credential), [true, true, false, false, false]);
    }

    #[test]
    fn the_program_is_the_only_one_or_the_namesake() {
        let program = |programs: &[&str]| {
            let programs = programs.iter().map(|it| (*it).to_owned()).collect();
            Installed { bin: PathBuf::new(), programs, namesake: "a".into(), lock: String::new() }
                .program()
                .unwrap_or_else(|it| it.to_string())
        };
        assert_eq!([program(&["b"]), program(&["b", "a"])], ["b", "a"]);
        assert!(
            program(&["b", "c"]).ends_with(r#"one of ["b", "c"]"#)
                && program(&[]).contains("set spec.command")
        );
    }
}
