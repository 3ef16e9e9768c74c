//! What the broker keeps in the Kubernetes API, and reads there.

mod keys;
mod locks;
mod mirror;
mod people;

pub use keys::KeyStore;
pub use locks::Locks;
pub use mirror::Mirror;
pub use people::{Payer, People};
