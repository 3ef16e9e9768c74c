//! The rules, and the things that they are about.

pub mod clients;
pub mod flow;
pub mod grants;
pub mod limits;
pub mod person;
pub mod refusal;
pub mod ring;
pub mod rotation;
pub mod settings;
pub mod sites;
pub mod tokens;
