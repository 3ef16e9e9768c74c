//! What the adapters need in order to verify callers with no call to the API server.

use std::collections::BTreeMap;

use serde_json::Value;

use super::problem::Problem;
use crate::api::MCPServer;
use crate::contract::{ApiKey, Credentials, KeyPurpose, Policy, Signer};

const SHORTEST_KEY: usize = 16;
/// They must all fit in the policy's ConfigMap.
const MOST_KEYS: usize = 2048;

/// The issuer of service account tokens, and its keys.
pub type ClusterKeys = (String, Value);
type Entries = BTreeMap<String, Vec<u8>>;

/// What was read for `spec.auth`. An error says why the API server did not give it.
#[derive(Default)]
pub struct CredentialSources {
    pub cluster_keys: Option<Result<ClusterKeys, String>>,
    /// By name, each Secret of `apiKeys` that may exist.
    pub secrets: BTreeMap<String, Result<Entries, String>>,
}

/// Never fails, or it would hold back a policy that revokes someone. What cannot be had is returned as a
/// problem, and admits nobody but those whom the `last` policy did.
pub fn credentials(
    server: &MCPServer,
    sources: &CredentialSources,
    signer: Option<&Signer>,
    last: &Policy,
) -> (Credentials, Option<Problem>) {
    let (mut credentials, mut problem) = (Credentials::default(), None);
    let unreadable = |what: &str, cause| {
        Some(Problem::new(
            "CredentialsUnreadable",
            format!("{what} cannot be read from the API server: {cause}"),
        ))
    };
    credentials.cluster = match &sources.cluster_keys {
        Some(Err(cause)) => {
            problem = unreadable("The keys of service account tokens", cause);
            last.auth.accounts.clone().map(|accounts| (accounts.issuer, accounts.jwks))
        }
        read => read.clone().and_then(Result::ok),
    };
    let keys = &mut credentials.api_keys;
    for source in server.spec.auth.api_keys.iter().flatten() {
        let provider = &source.secret_name;
        match sources.secrets.get(provider) {
            None => {
                let message = format!(
                    "Secret {provider:?} of spec.auth.apiKeys does not exist in this namespace: create it"
                );
                problem = Some(Problem::new("SecretMissing", message));
            }
            Some(Err(cause)) => {
                problem = unreadable(&format!("Secret {provider:?}"), cause);
                keys.extend(last.auth.api_keys.iter().filter(|key| key.provider == *provider).cloned());
            }
            Some(Ok(entries)) => {
                let Some(signer) = signer else { continue };
                for (name, key) in entries {
                    match digest_of(key, signer, keys) {
                        Ok(digest) => {
                            let scopes = source.scopes.iter().map(|scope| scope.0.clone()).collect();
                            keys.push(ApiKey {
                                provider: provider.clone(),
                                name: name.clone(),
                                digest,
                                scopes,
                            });
                        }
                        Err(flaw) => {
                            let message =
                                format!("The key {name:?} in Secret {provider:?} is not accepted: {flaw}");
                            problem = Some(Problem::new("UnusableApiKey", message));
                        }
                    }
                }
            }
        }
    }
    (credentials, problem)
}

/// The error says why the key cannot join the `others`.
fn digest_of(key: &[u8], signer: &Signer, others: &[ApiKey]) -> Result<String, String> {
    // A Secret made from a file usually ends in a line break.
    let key = key.trim_ascii();
    let digest = signer.digest(KeyPurpose::ApiKey, key);
    if key.len() < SHORTEST_KEY || !key.iter().all(u8::is_ascii_graphic) {
        Err(format!(
            "give it at least {SHORTEST_KEY} printable characters, such as from `openssl rand -hex 24`"
        ))
    } else if others.iter().any(|other| other.digest == digest) {
        Err("another caller has the same key, so give each its own".into())
    } else if others.len() == MOST_KEYS {
        Err(format!("a server can have {MOST_KEYS} keys, so use oidc for more callers"))
    } else {
        Ok(digest)
    }
}
