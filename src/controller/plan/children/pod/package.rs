//! The container that installs a package. It runs the package's own scripts, so it has none of the
//! server's variables and volumes.

use serde_json::{Value, json};

use super::{INSTALL_PACKAGE, Part, launcher, literal, server_security};
use crate::api::MCPServerSpec;
use crate::controller::plan::children::installation::Installation;

const VOLUME: &str = "mcp-operator-package";
const FOLDER: &str = "/mcp-operator/package";
const SCRATCH_VOLUME: &str = "mcp-operator-install";
const INDEX_VOLUME: &str = "mcp-operator-index";
const INDEX_FOLDER: &str = "/mcp-operator/index";

/// Writable, since some servers keep their state beside their code.
pub(super) fn mount() -> Value {
    json!({"name": VOLUME, "mountPath": FOLDER})
}

/// What goes before the server's `command` and `args`.
pub(super) fn runner() -> Vec<String> {
    [launcher::PROGRAM, "run-package", FOLDER, "--"].map(String::from).into()
}

pub(super) fn installer(spec: &MCPServerSpec, installation: &Installation) -> Option<Part> {
    let package = spec.package.as_ref()?;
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
    let mut volumes = Vec::from([VOLUME, SCRATCH_VOLUME].map(|name| json!({"name": name, "emptyDir": {}})));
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
        "env": Vec::from_iter(env.iter().map(|(name, value)| json!({"name": name, "value": value}))),
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": installation.install_memory}},
        "volumeMounts": mounts,
        "securityContext": server_security(spec),
    });
    Some(Part { container, volumes })
}
