//! An OAuth scope, as `spec.auth` and `spec.access` write it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule;

/// An OAuth scope.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[schemars(extend("maxLength" = 256, "x-kubernetes-validations" = [rule(
    r"self.matches(r'^[!#-\[\]-~]+$')", "write one scope in each entry, with no spaces or quotes"
)]))]
pub struct Scope(pub String);
