//! Installing with npm.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Installed, Order, run_installer};

const LOCK: &str = "package-lock.json";

pub(super) fn install(&Order { folder, requirement, with, lock, ca }: &Order) -> Result<Installed> {
    std::fs::create_dir_all(folder)?;
    let mut npm = Command::new("npm");
    // With --prefix, npm would look for the image's own npmrc in the folder too.
    npm.arg(if lock.is_some() { "ci" } else { "install" }).current_dir(folder);
    npm.args(["--no-audit", "--no-fund", "--no-update-notifier"])
        .envs(ca.map(|file| ("NODE_EXTRA_CA_CERTS", file)));
    // The lock is made whatever an .npmrc says, and holds for any index.
    npm.args(["--package-lock", "--save", "--omit-lockfile-registry-resolved"]);
    // By default an index that is down costs more than a minute before it is reported.
    npm.args(["--fetch-retry-mintimeout=1000", "--fetch-retry-maxtimeout=5000"]);
    // npm 12 would skip install scripts in silence, and refuse dependencies that are not from the index.
    // Earlier versions know none of these, and an .npmrc can still say ignore-scripts.
    npm.envs([
        ("NPM_CONFIG_DANGEROUSLY_ALLOW_ALL_SCRIPTS", "true"),
        ("NPM_CONFIG_ALLOW_GIT", "all"),
        ("NPM_CONFIG_ALLOW_REMOTE", "all"),
    ]);
    if let Some(lock) = lock {
        let wanted = serde_json::from_str::<Value>(lock)?["packages"][""]["dependencies"].take();
        std::fs::write(folder.join("package.json"), json!({"dependencies": wanted}).to_string())?;
        std::fs::write(folder.join(LOCK), lock)?;
    } else {
        std::fs::write(folder.join("package.json"), "{}")?;
        npm.args(["--", requirement]).args(with);
    }
    run_installer(&mut npm)?;
    let lock = serde_json::from_slice::<Value>(&std::fs::read(folder.join(LOCK))?)?.to_string();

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
    Ok(Installed { bin: modules.join(".bin"), programs, namesake: unscoped(name), lock })
}
