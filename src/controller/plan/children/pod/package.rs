//! The container that installs a package. It runs the package's own scripts, so it has none of the
//! server's variables and volumes.

use serde_json::{Value, json};

use super::{
    INSTALL_PACKAGE, Part, launcher, literal, outbound_variables, server_resources, server_security, variable,
};
use crate::api::{MCPServer, MCPServerSpec, names, quantity};
use crate::contract::{LOCK_FILE, LOCK_VARIABLE, STORED_LOCK_VARIABLE};
use crate::controller::plan::children::installation::Installation;

const VOLUME: &str = "mcp-operator-package";
const FOLDER: &str = "/mcp-operator/package";
const SCRATCH_VOLUME: &str = "mcp-operator-install";
const INDEX_VOLUME: &str = "mcp-operator-index";
const INDEX_FOLDER: &str = "/mcp-operator/index";
const LOCK_VOLUME: &str = "mcp-operator-lock";
const LOCK_FOLDER: &str = "/mcp-operator/lock";
const STORED_LOCK_VOLUME: &str = "mcp-operator-stored-lock";
const STORED_LOCK_FOLDER: &str = "/mcp-operator/stored-lock";
/// A server's memory limit below this would not do for npm or pip.
const LEAST_MEMORY: f64 = (512 << 20) as f64;
/// The chart's default. Whoever raised it knows that installers need more.
const USUAL_MEMORY: f64 = (1 << 30) as f64;

/// Writable, since some servers keep their state beside their code.
pub(super) fn mount() -> Value {
    json!({"name": VOLUME, "mountPath": FOLDER})
}

/// What goes before the server's `command` and `args`.
pub(super) fn runner() -> Vec<String> {
    [launcher::PROGRAM, "run-package", FOLDER, "--"].map(String::from).into()
}

/// The variable and the mount by which the adapter finds what the installer installed.
pub(super) fn lock() -> (Value, Value) {
    (
        variable((LOCK_VARIABLE, format!("{LOCK_FOLDER}/{LOCK_FILE}"))),
        json!({"name": LOCK_VOLUME, "mountPath": LOCK_FOLDER}),
    )
}

pub(super) fn installer(server: &MCPServer, installation: &Installation, revision: u32) -> Option<Part> {
    let (spec, package) = (&server.spec, server.spec.package.as_ref()?);
    let (kind, index, secret, files): (_, _, _, &[_]) = if package.npm.is_some() {
        let index = ("NPM_CONFIG_REGISTRY", &installation.npm_index);
        ("npm", index, &installation.npm_secret, &[("NPM_CONFIG_USERCONFIG", ".npmrc")])
    } else {
        let index = ("PIP_INDEX_URL", &installation.pypi_index);
        ("pypi", index, &installation.pypi_secret, &[("PIP_CONFIG_FILE", "pip.conf"), ("NETRC", ".netrc")])
    };
    let mut env = vec![("HOME", "/tmp".to_owned())];
    env.extend(index.1.as_ref().map(|url| (index.0, literal(url))));
    let mut mounts =
        vec![launcher::program_mount(), mount(), json!({"name": SCRATCH_VOLUME, "mountPath": "/tmp"})];
    let mut volumes =
        Vec::from([VOLUME, SCRATCH_VOLUME, LOCK_VOLUME].map(|name| json!({"name": name, "emptyDir": {}})));
    // As variables and not as flags, which the installer of an earlier release would refuse.
    let ((lock_variable, lock_mount), stored) =
        (lock(), names::lock(server, revision, package.requirement()));
    env.push((STORED_LOCK_VARIABLE, format!("{STORED_LOCK_FOLDER}/{LOCK_FILE}")));
    mounts.extend([
        lock_mount,
        json!({"name": STORED_LOCK_VOLUME, "mountPath": STORED_LOCK_FOLDER, "readOnly": true}),
    ]);
    volumes.push(json!({"name": STORED_LOCK_VOLUME, "configMap": {"name": stored, "optional": true}}));
    if let Some(secret) = secret {
        env.extend(files.iter().map(|(variable, file)| (*variable, format!("{INDEX_FOLDER}/{file}"))));
        mounts.push(json!({"name": INDEX_VOLUME, "mountPath": INDEX_FOLDER, "readOnly": true}));
        volumes.push(json!({"name": INDEX_VOLUME, "secret": {"secretName": secret, "optional": true}}));
    }
    let mut args =
        vec!["install-package", FOLDER, kind, package.requirement(), "--report=/dev/termination-log"];
    args.extend((!spec.command.is_empty()).then_some("--own-command"));
    let with = Vec::from_iter(package.with.iter().map(|requirement| format!("--with={}", requirement.0)));
    args.extend(with.iter().map(String::as_str));
    let container = json!({
        "name": INSTALL_PACKAGE,
        "image": spec.image,
        "imagePullPolicy": spec.image_pull_policy,
        "command": [launcher::PROGRAM],
        "args": args,
        "env": Vec::from_iter(env.into_iter().map(variable).chain([lock_variable]).chain(outbound_variables(installation))),
        "resources": resources(spec, installation),
        "volumeMounts": mounts,
        "securityContext": server_security(spec),
    });
    Some(Part { container, volumes })
}

/// The server's CPU and memory, so that a quota or a LimitRange that admits the one admits the other.
fn resources(spec: &MCPServerSpec, installation: &Installation) -> Value {
    let own = json!(server_resources(spec, installation));
    let [cpu, memory] =
        ["cpu", "memory"].map(|name| ["requests", "limits"].map(|list| own[list][name].as_str()));
    let amount = |text: &str| quantity::amount(text).unwrap_or_default();
    let least =
        Some(amount(&installation.install_memory)).filter(|it| *it > USUAL_MEMORY).unwrap_or(LEAST_MEMORY);
    let limit = memory[1].filter(|it| amount(it) >= least).unwrap_or(&installation.install_memory);
    let limit = memory[0].or(memory[1]).filter(|request| amount(request) > amount(limit)).unwrap_or(limit);
    // A limit with no request is also the request, which the server's container has asked for already.
    let [cpu_request, memory_request] =
        [(cpu, "10m"), (memory, "32Mi")].map(|([request, limit], least)| request.or(limit).unwrap_or(least));
    json!({"requests": {"cpu": cpu_request, "memory": memory_request}, "limits": {"cpu": cpu[1], "memory": limit}})
}
