//! What the adapters need in order to verify callers with no call to the API server.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use serde_json::Value;

use super::Context;
use super::children::Kind;
use super::pass::Pass;
use super::problem::Problem;
use crate::api::names;
use crate::contract::{ApiKey, Credentials, KeyPurpose, Keys};

const CLUSTER_KEYS_FRESH: Duration = Duration::from_secs(300);
const SHORTEST_KEY: usize = 16;
/// They must all fit in the policy's ConfigMap.
const MOST_KEYS: usize = 2048;

/// The issuer of service account tokens and its keys, with when they were read.
pub type ClusterKeys = Option<(String, Value, Instant)>;

impl Pass<'_> {
    /// Never fails, or it would hold back a policy that revokes someone. What cannot be had is returned
    /// as a problem, and admits nobody but those whose keys the last pass saw.
    pub async fn credentials(&mut self, keys: &Keys) -> (Credentials, Option<Problem>) {
        let (auth, mut credentials, mut problem) = (&self.server.spec.auth, Credentials::default(), None);
        if auth.states_no_method() || auth.service_accounts.is_some() {
            match cluster_keys(self.context).await {
                Ok(cluster) => credentials.cluster = Some(cluster),
                Err(error) => problem = Some(unreadable("The keys of service account tokens", &error)),
            }
        }
        let secrets = Api::<Secret>::namespaced(
            self.context.client.clone(),
            &self.server.namespace().unwrap_or_default(),
        );
        let signer = keys.signer();
        for source in auth.api_keys.iter().flatten() {
            let provider = &source.secret_name;
            self.memory.references.insert((Kind::Secret, provider.clone()));
            let read = if names::is_possible(provider) { secrets.get_opt(provider).await } else { Ok(None) };
            if let Err(error) = &read {
                problem = Some(unreadable(&format!("Secret {provider:?}"), error));
                credentials
                    .api_keys
                    .extend(self.memory.api_keys.iter().filter(|key| key.provider == *provider).cloned());
                continue;
            }
            let Ok(Some(secret)) = read else {
                problem = Some(Problem::new(
                    "SecretMissing",
                    format!(
                        "Secret {provider:?} of spec.auth.apiKeys does not exist in this namespace: create it"
                    ),
                ));
                continue;
            };
            for (name, key) in secret.data.unwrap_or_default() {
                // A Secret made from a file usually ends in a line break.
                let key = key.0.trim_ascii();
                let digest = signer.digest(KeyPurpose::ApiKey, key);
                let flaw = if key.len() < SHORTEST_KEY || !key.iter().all(u8::is_ascii_graphic) {
                    format!(
                        "give it at least {SHORTEST_KEY} printable characters, such as from `openssl rand -hex 24`"
                    )
                } else if credentials.api_keys.iter().any(|other| other.digest == digest) {
                    "another caller has the same key, so give each its own".into()
                } else if credentials.api_keys.len() == MOST_KEYS {
                    format!("a server can have {MOST_KEYS} keys, so use oidc for more callers")
                } else {
                    let scopes = source.scopes.iter().map(|scope| scope.0.clone()).collect();
                    credentials.api_keys.push(ApiKey { provider: provider.clone(), name, digest, scopes });
                    continue;
                };
                problem = Some(Problem::new(
                    "UnusableApiKey",
                    format!("The key {name:?} in Secret {provider:?} is not accepted: {flaw}"),
                ));
            }
        }
        self.memory.api_keys.clone_from(&credentials.api_keys);
        (credentials, problem)
    }
}

fn unreadable(what: &str, error: &kube::Error) -> Problem {
    let cause =
        if let kube::Error::Api(status) = error { status.message.as_str() } else { "it did not answer" };
    Problem::new("CredentialsUnreadable", format!("{what} cannot be read from the API server: {cause}"))
}

/// Every service account may read these two documents. Once they were read, a failure keeps them.
async fn cluster_keys(context: &Context) -> kube::Result<(String, Value)> {
    let mut known = context.shared.cluster_keys.lock().await;
    let get = async |path| {
        context
            .client
            .request::<Value>(http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?)
            .await
    };
    let read = async {
        Ok::<_, kube::Error>((
            get("/.well-known/openid-configuration").await?["issuer"].as_str().unwrap_or_default().to_owned(),
            get("/openid/v1/jwks").await?,
        ))
    };
    let (issuer, keys) = match known.clone() {
        Some((issuer, keys, when)) if when.elapsed() < CLUSTER_KEYS_FRESH => return Ok((issuer, keys)),
        Some((issuer, keys, _)) => read.await.unwrap_or((issuer, keys)),
        None => read.await?,
    };
    *known = Some((issuer.clone(), keys.clone(), Instant::now()));
    Ok((issuer, keys))
}
