//! Installing with npm.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::{Installed, run_installer};

pub(super) fn install(folder: &Path, requirement: &str, with: &[String]) -> Result<Installed> {
    let mut npm = Command::new("npm");
    npm.args(["install", "--no-audit", "--no-fund", "--no-update-notifier"]);
    // By default an index that is down costs more than a minute before it is reported.
    npm.args(["--fetch-retry-mintimeout=1000", "--fetch-retry-maxtimeout=5000"]);
    // npm 12 would skip install scripts in silence, and refuse dependencies that are not from the index.
    // Earlier versions know none of these, and an .npmrc can still say ignore-scripts.
    npm.envs([
        ("NPM_CONFIG_DANGEROUSLY_ALLOW_ALL_SCRIPTS", "true"),
        ("NPM_CONFIG_ALLOW_GIT", "all"),
        ("NPM_CONFIG_ALLOW_REMOTE", "all"),
    ]);
    run_installer(npm.arg("--prefix").arg(folder).args(["--", requirement]).args(with))?;

    let (modules, name) =
        (folder.join("node_modules"), requirement.rsplit_once('@').map_or(requirement, |it| it.0));
    let manifest: Value = serde_json::from_slice(&std::fs::read(modules.join(name).join("package.json"))?)?;
    let unscoped = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
    let programs = match &manifest["bin"] {
        Value::String(_) => vec![unscoped(name)],
        Value::Object(named) => {
            // Several names for one script are one program.
            let are_aliases = named.values().all(|script| Some(script) == named.values().next());
            named.keys().take(if are_aliases { 1 } else { usize::MAX }).map(|name| unscoped(name)).collect()
        }
        _ => Vec::new(),
    };
    Ok(Installed { bin: modules.join(".bin"), programs, namesake: unscoped(name) })
}
