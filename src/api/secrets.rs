//! `spec.secrets`: the credentials that a server reads.

use std::collections::BTreeMap;

use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, rule};

/// One Secret, and how the server gets it.
#[derive(Clone, Debug, PartialEq, KubeSchema, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SecretUse {
    /// The Secret's name.
    #[schemars(length(max = 253))]
    #[x_kube(validation = rule(
        "self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",
        "write the name of a Secret in the server's own namespace, such as inventory-api"
    ))]
    pub name: String,

    /// The folder in which each key becomes a read-only file. Defaults to /run/secrets/NAME when env
    /// is not given either.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    #[x_kube(validation = rule("self.startsWith('/')", "write an absolute path, such as /run/secrets/inventory"))]
    pub mount_path: Option<String>,

    /// Variables to set, each written as NAME: key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
}

impl SecretUse {
    /// Where the Secret is mounted, if it is.
    pub fn folder(&self) -> Option<String> {
        self.mount_path.clone().or_else(|| self.env.is_empty().then(|| format!("/run/secrets/{}", self.name)))
    }
}
