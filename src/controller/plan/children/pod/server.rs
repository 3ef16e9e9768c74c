//! The server's own container.

use serde_json::{Value, json};

use super::adapter::probe;
use super::{Part, SERVER, launcher, package, secret_variable, server_resources, server_security};
use crate::api::{MCPServer, MCPServerSpec, Transport};
use crate::contract::{ADMIN_PORT, DRAINED_PATH, HOME, PRIVATE_VARIABLE, SERVER_LIVE_PATH, Workload};
use crate::controller::plan::children::installation::Installation;
use crate::merge::merged;

const TOKEN_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(super) fn part(server: &MCPServer, installation: &Installation) -> Part {
    let spec = &server.spec;
    let (mut mounts, volumes): (Vec<_>, Vec<_>) = own_volumes(spec)
        .into_iter()
        .map(|OwnVolume { name, folder, source }| {
            let name = format!("mcp-operator-{name}");
            let read_only = source.get("emptyDir").is_none().then_some(true);
            (
                json!({"name": name, "mountPath": folder, "readOnly": read_only}),
                merged(json!({"name": name}), source),
            )
        })
        .unzip();
    mounts.extend(spec.volume_mounts.iter().map(|mount| json!(mount)));

    let mut command = spec.command.clone();
    if spec.package.is_some() {
        command.splice(..0, package::runner());
        mounts.push(package::mount());
    }
    if spec.package.is_some() || spec.transport == Transport::Stdio {
        mounts.push(launcher::program_mount());
    }
    let by_transport = match spec.transport {
        Transport::Stdio => {
            mounts.push(json!({"name": launcher::SOCKET_VOLUME, "mountPath": launcher::SOCKET_FOLDER}));
            json!({
                "command": [launcher::PROGRAM, "launch", "--socket", launcher::SOCKET, "--"],
                "args": ([&command[..], &spec.args[..]].concat()),
            })
        }
        Transport::StreamableHttp | Transport::Sse => json!({
            "command": command,
            "args": spec.args,
            // Holds SIGTERM back until the adapter has finished its calls.
            "lifecycle": {"preStop": {"httpGet": {"path": DRAINED_PATH, "port": ADMIN_PORT}}},
            "livenessProbe": merged(probe(SERVER_LIVE_PATH, 5, 4), json!({"terminationGracePeriodSeconds": 2})),
        }),
    };
    let container = json!({
        "name": SERVER,
        "image": spec.image,
        "imagePullPolicy": spec.image_pull_policy,
        "workingDir": spec.working_dir,
        "env": variables(spec),
        "envFrom": spec.env_from,
        "resources": server_resources(spec, installation),
        "volumeMounts": mounts,
        "securityContext": server_security(spec),
    });
    Part { container: merged(container, by_transport), volumes }
}

/// Secrets come first, so that `env` can build on them with `$(NAME)`.
fn variables(spec: &MCPServerSpec) -> Vec<Value> {
    let secrets = spec
        .secrets
        .iter()
        .flat_map(|secret| secret.env.iter().map(|(name, key)| secret_variable(name, &secret.name, key)));
    let mut variables: Vec<_> = secrets.chain(spec.env.iter().map(|variable| json!(variable))).collect();
    if !variables.iter().any(|variable| variable["name"] == "HOME") {
        variables.insert(0, json!({"name": "HOME", "value": HOME}));
    }
    // As a variable and not as a flag, which the launcher of an earlier release would refuse.
    let private = Workload::of(spec).private_folders();
    variables
        .extend((!private.is_empty()).then(|| json!({"name": PRIVATE_VARIABLE, "value": private.join(",")})));
    variables
}

struct OwnVolume {
    name: String,
    folder: String,
    source: Value,
}

fn own_volumes(spec: &MCPServerSpec) -> Vec<OwnVolume> {
    let volume =
        |name: &str, folder: &str, source| OwnVolume { name: name.into(), folder: folder.into(), source };
    let taken = |folder: &str| {
        spec.volume_mounts.iter().any(|mount| mount.mount_path.trim_end_matches('/') == folder)
    };
    let scratch = [("tmp", "/tmp"), ("home", HOME)].into_iter().filter(|(_, folder)| !taken(folder));
    let scratch = scratch.map(|(name, folder)| volume(name, folder, json!({"emptyDir": {}})));
    let secrets = spec.secrets.iter().enumerate().filter_map(|(index, secret)| {
        Some(volume(
            &format!("secret-{index}"),
            &secret.folder()?,
            json!({"secret": {"secretName": secret.name, "defaultMode": 0o444}}),
        ))
    });
    let token = spec.pod.mount_service_account_token.then(|| volume("token", TOKEN_FOLDER, token_source()));
    scratch.chain(secrets).chain(token).collect()
}

/// What Kubernetes would mount by itself, but into every container.
fn token_source() -> Value {
    json!({"projected": {"sources": [
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}},
    ]}})
}
