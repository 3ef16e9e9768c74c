//! The writes that a plan can call for.

use super::children::{Child, Kind};

pub enum Write {
    Apply(Child),
    /// Only if it is still the object with this UID.
    Delete {
        kind: Kind,
        name: String,
        uid: Option<String>,
    },
    /// Gives the Deployment's `replicas` to a field manager that holds it until the autoscaler writes it.
    HandOverReplicas {
        replicas: i64,
        version: Option<String>,
    },
    AnnotatePod {
        pod: String,
        key: &'static str,
        value: String,
    },
}
