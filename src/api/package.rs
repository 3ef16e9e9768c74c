//! `spec.package`: a server that is installed from an index.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, rule};

#[derive(Clone, Debug, Default, PartialEq, KubeSchema, Deserialize, Serialize)]
#[x_kube(validation = rule("has(self.npm) != has(self.pypi)", "set either npm or pypi"))]
pub struct Package {
    /// An npm package with its exact version, such as some-server@1.2.3.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = rule(
        r"self.matches(r'^(@[a-z0-9][-a-z0-9._]*/)?[A-Za-z0-9][-A-Za-z0-9._]*@[0-9]+\.[0-9]+\.[0-9]+([-+][-+0-9A-Za-z.]+)?$')",
        "write the package with an exact version, such as some-server@1.2.3: `npm view NAME version` gives the latest"
    ))]
    pub npm: Option<String>,

    /// A PyPI package with its exact version and any extras, such as some-server[extra]==1.2.3.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    #[x_kube(validation = rule(
        r"self.matches(r'^[A-Za-z0-9][-A-Za-z0-9._]*(\[[-A-Za-z0-9._,]+\])?==[0-9][-+!0-9A-Za-z.]*$')",
        "write the package with an exact version, such as some-server==1.2.3: `pip index versions NAME` gives the latest"
    ))]
    pub pypi: Option<String>,

    /// Further packages to install beside it, such as mcp<2 to hold back a dependency, or zod@3.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 16))]
    pub with: Vec<Requirement>,
}

/// A package of the same index, with any limits on its version.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[schemars(extend("maxLength" = 256, "x-kubernetes-validations" = [rule(
    r"self.matches(r'^(@[a-z0-9][-a-z0-9._]*/)?[A-Za-z0-9][-A-Za-z0-9._]*(\[[-A-Za-z0-9._,]+\])?( ?[<>=!~][-+!<>=~*,. 0-9A-Za-z]+|@[<>=~^*0-9A-Za-z][-+<>=~^*|. 0-9A-Za-z]*)?$')",
    "write a package's name with any limits on its version, such as mcp<2 or zod@^3, and no path or URL"
)]))]
pub struct Requirement(pub String);

impl Package {
    /// The name and version, as its installer takes them.
    pub fn requirement(&self) -> &str {
        self.npm.as_deref().or(self.pypi.as_deref()).unwrap_or_default()
    }
}
