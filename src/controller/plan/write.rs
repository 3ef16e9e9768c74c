//! The writes that a plan can call for.

use super::children::{Child, Kind};

#[derive(Clone, PartialEq)]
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
    /// Makes the server the owner of a child that is never applied again.
    Adopt {
        kind: Kind,
        name: String,
    },
    AnnotatePod {
        pod: String,
        key: &'static str,
        value: String,
    },
}
