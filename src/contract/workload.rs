//! The part of the adapter's configuration that is fixed for the life of a pod.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::HOME;
use crate::api::{Http, MCPServerSpec, Remote, Span, Stdio, StdioMode, Transport, is_default};

/// The folders in which a process keeps its files, by their variables.
const FOLDERS: [(&str, &str); 2] = [("HOME", HOME), ("TMPDIR", "/tmp")];

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    pub startup_timeout: Span,
    pub stdio: Stdio,
    pub http: Http,
    /// Whether an HTTP server has only the HTTP+SSE transport of 2024.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sse: bool,
    /// Its headers are in `http`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<Remote>,
    /// Those of the [`FOLDERS`] that the spec has set or mounted. Only the launcher needs to know.
    #[serde(skip)]
    own_folders: Vec<&'static str>,
}

impl Workload {
    pub fn of(spec: &MCPServerSpec) -> Self {
        Self {
            startup_timeout: spec.startup_timeout,
            stdio: spec.stdio.clone().unwrap_or_default(),
            http: spec.http(),
            sse: spec.transport == Transport::Sse,
            remote: spec.remote.clone().map(|it| Remote {
                headers: Vec::new(),
                forward_headers: Vec::new(),
                ..it
            }),
            own_folders: FOLDERS
                .into_iter()
                .filter(|it| is_set_or_mounted(spec, *it))
                .map(|it| it.0)
                .collect(),
        }
    }

    /// The variables that name a folder of each process's own.
    pub fn private_folders(&self) -> Vec<&'static str> {
        let is_private =
            |name: &&str| self.stdio.mode == StdioMode::PerCaller && !self.own_folders.contains(name);
        FOLDERS.into_iter().map(|(name, _)| name).filter(is_private).collect()
    }
}

/// A mount inside the home, as of a configuration file, is meant to be found there.
fn is_set_or_mounted(spec: &MCPServerSpec, (variable, folder): (&str, &str)) -> bool {
    let is_set = spec.env.iter().any(|it| it.name == variable)
        || spec.secrets.iter().any(|secret| secret.env.contains_key(variable));
    let secrets = spec.secrets.iter().filter_map(|secret| secret.mount_path.as_ref());
    let mut mounts = spec.volume_mounts.iter().map(|mount| &mount.mount_path).chain(secrets).map(Path::new);
    is_set || mounts.any(|mount| mount == folder || (folder == HOME && mount.starts_with(HOME)))
}

impl Default for Workload {
    fn default() -> Self {
        Self {
            startup_timeout: Span::minutes(2),
            stdio: Stdio::default(),
            http: Http::default(),
            sse: false,
            remote: None,
            own_folders: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_the_spec_sets_or_mounts_stays_as_it_is() {
        for (fields, private) in [
            ("", &["HOME", "TMPDIR"][..]),
            ("env: [{name: HOME, value: /data}]", &["TMPDIR"]),
            ("volumeMounts: [{name: a, mountPath: /mcp-operator/home/}]", &["TMPDIR"]),
            ("secrets: [{name: a, mountPath: /mcp-operator/home/.aws}]", &["TMPDIR"]),
            ("volumeMounts: [{name: a, mountPath: /tmp}]", &["HOME"]),
            (
                "volumeMounts: [{name: a, mountPath: /tmp/data}, {name: b, mountPath: /data}]",
                &["HOME", "TMPDIR"],
            ),
        ] {
            let spec = serde_yaml::from_str(&format!("{{stdio: {{mode: PerCaller}}, {fields}}}")).unwrap();
            assert_eq!(Workload::of(&spec).private_folders(), private, "{fields}");
        }
        assert!(Workload::default().private_folders().is_empty());
    }
}
