//! Who is calling, as access rules and audit lines know it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub const ANONYMOUS: &str = "anonymous";

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AuthMethod {
    #[default]
    Anonymous,
    ServiceAccount,
    ApiKey,
    Oidc,
    SignIn,
}

/// What is known of a caller, as the server gets it in `_meta`.
#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub method: AuthMethod,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub provider: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// For one who has signed in, what people know them by, and their program.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub client_id: String,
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
    /// What the broker is shown when it is asked about them: their token or, behind a gateway, a statement.
    #[serde(skip)]
    pub proof: Option<Arc<str>>,
}

impl Identity {
    /// A provider's name has no colon, so two callers never get the same text.
    pub fn caller(&self) -> String {
        let Self { method, provider, subject, .. } = self;
        match method {
            AuthMethod::Anonymous => ANONYMOUS.into(),
            AuthMethod::ServiceAccount => format!("serviceAccount:{subject}"),
            AuthMethod::ApiKey => format!("apiKey:{provider}:{subject}"),
            AuthMethod::Oidc => format!("oidc:{provider}:{subject}"),
            AuthMethod::SignIn => format!("signIn:{subject}"),
        }
    }

    /// The reverse, with no groups and no scopes.
    pub fn of_caller(caller: &str) -> Option<Self> {
        let (method, (provider, subject)) = match caller.split_once(':') {
            None => return (caller == ANONYMOUS).then(Self::default),
            Some(("serviceAccount", rest)) => (AuthMethod::ServiceAccount, ("", rest)),
            Some(("apiKey", rest)) => (AuthMethod::ApiKey, rest.split_once(':')?),
            Some(("oidc", rest)) => (AuthMethod::Oidc, rest.split_once(':')?),
            Some(("signIn", rest)) => (AuthMethod::SignIn, (crate::api::SIGN_IN, rest)),
            Some(_) => return None,
        };
        Some(Self { method, provider: provider.into(), subject: subject.into(), ..Self::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_reads_back_as_itself() {
        for caller in
            ["anonymous", "serviceAccount:a/b", "apiKey:keys:ada", "oidc:corp:urn:ada", "signIn:a:b"]
        {
            assert_eq!(Identity::of_caller(caller).unwrap().caller(), caller);
        }
        assert!(["ada", "oidc:ada", "user:ada"].into_iter().all(|it| Identity::of_caller(it).is_none()));
    }
}
