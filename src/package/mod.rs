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

const RECEIPT: &str = "installed.json";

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
}

/// What an installer left.
struct Installed {
    /// The folder of its programs and those of its dependencies.
    bin: PathBuf,
    /// Its own.
    programs: Vec<String>,
    /// What `npx` or `uvx` would run.
    namesake: String,
}

#[derive(Deserialize, Serialize)]
struct Receipt {
    bin: PathBuf,
    program: Option<String>,
}

pub fn install(options: &Install) -> Result<()> {
    let install = || {
        let installed = match options.index {
            Index::Npm => npm::install(&options.folder, &options.requirement, &options.with)?,
            Index::Pypi => pypi::install(&options.folder, &options.requirement, &options.with)?,
        };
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
    fn the_program_is_the_only_one_or_the_namesake() {
        let program = |programs: &[&str]| {
            let programs = programs.iter().map(|it| (*it).to_owned()).collect();
            Installed { bin: PathBuf::new(), programs, namesake: "a".into() }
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
