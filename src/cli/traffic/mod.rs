//! The verbs that show what happens in a server's pods: [`tap`], [`audit`] and [`logs`].

pub mod audit;
mod audit_line;
mod container_log;
mod follow;
pub mod logs;
pub mod tap;
