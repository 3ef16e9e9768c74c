//! What every layer of the adapter shares.

pub mod caller;
pub mod context;
pub mod drain;
pub mod failure;
pub mod limits;
pub mod memory;
pub mod reply;
pub mod response_limit;
pub mod seal;
pub mod system;
pub mod tokens;
