//! The reads of a reconcile. Nothing here writes to the cluster or decides what to write.

mod ingress;
mod members;
mod pods;
mod policy;
mod remains;
mod stand_in;
mod workload;

pub use pods::pods;
pub use policy::{cluster_keys, keys, keys_in, policy};
pub use remains::remains;
pub use stand_in::stand_in;
pub use workload::workload;
