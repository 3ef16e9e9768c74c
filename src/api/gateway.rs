//! The `MCPGateway` resource.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Lists two tools that find and call the others, for catalogues too large for a model's context.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolSearch {
    /// Tools to list all the same, by their prefixed names. `*` matches any text.
    #[schemars(length(max = 64), inner(length(max = 128)))]
    pub always_listed: Vec<String>,
}
