//! Who is calling.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use crate::protocol::json::Json;

/// Who sent a request. Anonymous callers cannot be told apart, so they count as one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Caller(pub Arc<str>);

const ANONYMOUS: &str = "anonymous";

impl Caller {
    /// Stands for the operator and the adapter themselves. Every other name has a colon, or is that of the anonymous.
    pub fn operator() -> Self {
        Self("operator".into())
    }

    pub fn is_anonymous(&self) -> bool {
        &*self.0 == ANONYMOUS
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AuthMethod {
    #[default]
    Anonymous,
    ServiceAccount,
    ApiKey,
    Oidc,
}

/// What is known of a caller, as the server gets it in `_meta`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Identity {
    pub method: AuthMethod,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub provider: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subject: String,
    pub groups: BTreeSet<String>,
    pub scopes: BTreeSet<String>,
    /// The scopes as its token has them, without those that they imply.
    #[serde(skip)]
    pub token_scopes: BTreeSet<String>,
    /// They may count as scopes, but cannot be asked for.
    #[serde(skip)]
    pub roles: BTreeSet<String>,
    /// The Unix time from which its token is refused.
    #[serde(skip)]
    pub expires: Option<u64>,
}

/// An identity, with the forms of it that each request needs.
pub struct Authenticated {
    pub identity: Identity,
    pub caller: Caller,
    /// For `_meta`. None if it is anonymous.
    pub described: Option<Json>,
}

impl Authenticated {
    pub fn new(identity: Identity) -> Arc<Self> {
        let Identity { method, provider, subject, .. } = &identity;
        // A provider's name has no colon, so two callers never get the same text.
        let caller = match method {
            AuthMethod::Anonymous => ANONYMOUS.into(),
            AuthMethod::ServiceAccount => format!("serviceAccount:{subject}"),
            AuthMethod::ApiKey => format!("apiKey:{provider}:{subject}"),
            AuthMethod::Oidc => format!("oidc:{provider}:{subject}"),
        };
        let described = (*method != AuthMethod::Anonymous).then(|| json!(identity).into());
        Arc::new(Self { caller: Caller(caller.into()), described, identity })
    }
}
