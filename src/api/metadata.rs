//! `spec.inheritedMetadata`: what the server's children are marked with.

use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, rule};

// A key that the API server refuses would keep the policy from being written.
const KEYS: &str = "self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))";
const KEYS_HELP: &str = "write each key as a name of up to 63 characters with an optional prefix, such as team or example.com/team";

#[derive(Clone, Debug, Default, PartialEq, KubeSchema, Deserialize, Serialize)]
pub struct InheritedMetadata {
    /// Labels of each child. The operator's own cannot be replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 32))]
    #[x_kube(validation = rule(KEYS, KEYS_HELP))]
    pub labels: BTreeMap<String, LabelValue>,

    /// Annotations of each child.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 32))]
    #[x_kube(validation = rule(KEYS, KEYS_HELP))]
    pub annotations: BTreeMap<String, AnnotationValue>,
}

/// A label's value.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[schemars(extend("maxLength" = 63, "x-kubernetes-validations" = [rule(
    "self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')", "write letters and digits, with only dashes, dots and underscores between them"
)]))]
pub struct LabelValue(pub String);

/// An annotation's value.
#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
#[schemars(extend("maxLength" = 2000))]
pub struct AnnotationValue(pub String);
