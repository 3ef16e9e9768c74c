//! Installing with pip, into a virtual environment.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Installed, run_installer};

/// Finds both entry points and the native programs that some wheels carry.
const LIST_PROGRAMS: &str = "import importlib.metadata as m, sys
for file in m.files(sys.argv[1]):
    if file.parts[0] == '..' and file.parent.name == 'bin': print(file.name)";

pub(super) fn install(folder: &Path, requirement: &str, with: &[String]) -> Result<Installed> {
    let environment = folder.join("venv");
    let (bin, python) = (environment.join("bin"), environment.join("bin/python"));
    run_installer(
        Command::new("python3").args(["-m", "venv", "--clear", "--without-pip"]).arg(&environment),
    )?;
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "--python"]).arg(&python);
    // pip passes over an index with no TLS, and then says that it lacks the package.
    let index = std::env::var("PIP_INDEX_URL").ok().and_then(|url| url.parse::<http::Uri>().ok());
    if let Some(host) =
        index.as_ref().filter(|url| url.scheme_str() == Some("http")).and_then(http::Uri::host)
    {
        pip.args(["--trusted-host", host]);
    }
    pip.args(["install", "--no-input", "--no-cache-dir", "--disable-pip-version-check"]);
    run_installer(pip.args(["--", requirement]).args(with))?;

    let name = requirement.split(['[', '=']).next().unwrap_or(requirement);
    let listed = Command::new(&python).args(["-c", LIST_PROGRAMS, name]).output()?;
    ensure!(listed.status.success(), "its files cannot be listed");
    let programs = String::from_utf8(listed.stdout)?.lines().map(String::from).collect();
    Ok(Installed { bin, programs, namesake: name.to_ascii_lowercase().replace(['_', '.'], "-") })
}
