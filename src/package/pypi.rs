//! Installing with pip, into a virtual environment.

use std::process::Command;

use anyhow::{Result, ensure};

use super::{Installed, Order, run_installer};

/// Finds both entry points and the native programs that some wheels carry.
const LIST_PROGRAMS: &str = "import importlib.metadata as m, sys
for file in m.files(sys.argv[1]):
    if file.parts[0] == '..' and file.parent.name == 'bin': print(file.name)";
const LIST_VERSIONS: &str = "import importlib.metadata as m
print(*sorted(f'{it.name}=={it.version}' for it in m.distributions()), sep='\\n')";

pub(super) fn install(&Order { folder, requirement, with, lock, ca }: &Order) -> Result<Installed> {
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
    // As constraints, so that a pod on another architecture still gets what only that needs.
    if let Some(lock) = lock {
        let constraints = folder.join("constraints.txt");
        std::fs::write(&constraints, lock)?;
        pip.arg("--constraint").arg(constraints);
    }
    run_installer(pip.envs(ca.map(|file| ("PIP_CERT", file))).args(["--", requirement]).args(with))?;

    let name = requirement.split(['[', '=']).next().unwrap_or(requirement);
    let output = |script| {
        let listed = Command::new(&python).args(["-c", script, name]).output()?;
        ensure!(listed.status.success(), "its files cannot be listed");
        Ok(String::from_utf8(listed.stdout)?)
    };
    let (programs, lock) =
        (output(LIST_PROGRAMS)?.lines().map(String::from).collect(), output(LIST_VERSIONS)?);
    Ok(Installed { bin, programs, namesake: name.to_ascii_lowercase().replace(['_', '.'], "-"), lock })
}
