//! The reads of a reconcile. Nothing here writes to the cluster or decides what to write.

mod ingress;
mod members;
mod pods;
mod policy;
mod remains;
mod workload;

pub use pods::pods;
pub use policy::{cluster_keys, keys, policy};
pub use remains::remains;
pub use workload::workload;
