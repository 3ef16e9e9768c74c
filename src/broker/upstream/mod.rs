//! Those whom the broker asks: the identity provider, the services, and the hosts of clients' documents.

mod discovery;
mod documents;
mod http;
mod oauth;
mod provider;
mod services;

pub use documents::Documents;
pub use oauth::{ClientSecrets, TokenError};
pub use provider::Provider;
pub use services::Services;
