//! What every layer of the adapter shares.

pub mod caller;
pub mod context;
pub mod drain;
pub mod failure;
pub mod limits;
pub mod lists;
pub mod live_policy;
pub mod memory;
pub mod people;
pub mod reply;
pub mod secrets;
pub mod shares;
pub mod tokens;
pub mod tool_search;
pub mod vouch;
