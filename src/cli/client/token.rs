//! What to show the server: a token that was given, or one made for a service account that it admits.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use http::HeaderValue;
use itertools::Itertools;
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, ResourceExt};
use tokio::sync::Mutex;

use crate::api::MCPServer;
use crate::cli::cluster::{Cluster, plain};
use crate::cli::output::note;
use crate::pattern::matches_pattern;

/// The least that Kubernetes gives. A token is replaced halfway.
const LIFETIME_SECONDS: u16 = 600;
const MOST_ATTEMPTS: usize = 8;
const HOW: &str = "Choose who calls with --service-account or --token-file";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Who calls")]
pub struct Credentials {
    /// The account to make a token for [default: the first that the server admits and for which you may make one]
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    pub service_account: Option<String>,
    /// A file with an API key or an access token, which is read again for each request
    #[arg(long, value_name = "FILE", conflicts_with = "service_account")]
    pub token_file: Option<PathBuf>,
}

pub(super) enum Tokens {
    None,
    File(PathBuf),
    Accounts { candidates: Vec<String>, audience: String, made: Mutex<Option<Made>>, is_told: bool },
}

pub(super) struct Made {
    account: String,
    token: String,
    /// By the wall clock, which goes on while a laptop sleeps.
    stale: SystemTime,
}

impl Tokens {
    pub fn new(given: Credentials, server: &MCPServer) -> Result<Self> {
        // With access rules it matters who calls, so a choice that is made here is told.
        let is_told = given.service_account.is_none() && server.spec.access.is_some();
        let candidates = match (given.token_file, given.service_account) {
            (Some(file), _) => return Ok(Self::File(file)),
            (_, Some(account)) if account.contains('/') => vec![account],
            (_, Some(name)) => vec![format!("{}/{name}", server.namespace().unwrap_or_default())],
            _ if server.spec.auth.anonymous => return Ok(Self::None),
            _ => admitted(server),
        };
        anyhow::ensure!(
            !candidates.is_empty(),
            "spec.auth names no service account to make a token for. {HOW}"
        );
        Ok(Self::Accounts { candidates, audience: server.audience(), made: Mutex::default(), is_told })
    }

    pub async fn header(&self, cluster: &Cluster) -> Result<Option<HeaderValue>> {
        let token = match self {
            Self::None => return Ok(None),
            Self::File(file) => {
                std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?
            }
            Self::Accounts { candidates, audience, made, is_told } => {
                let mut made = made.lock().await;
                match made.as_ref().filter(|made| SystemTime::now() < made.stale) {
                    Some(made) => made.token.clone(),
                    None => {
                        let new = make(cluster, candidates, audience).await?;
                        if *is_told && made.is_none() {
                            note(&format!(
                                "Calling as the service account {}. --service-account chooses another",
                                new.account
                            ));
                        }
                        made.insert(new).token.clone()
                    }
                }
            }
        };
        Ok(Some(format!("Bearer {}", token.trim()).try_into().context("a token is one line of ASCII")?))
    }

    pub async fn advice(&self) -> String {
        match self {
            Self::None => HOW.into(),
            Self::File(file) => format!("The token was that in {}", file.display()),
            Self::Accounts { made, .. } => made
                .lock()
                .await
                .as_ref()
                .map_or(HOW.into(), |made| format!("The caller was {}. {HOW}", made.account)),
        }
    }
}

/// Accounts that the server admits, with those that a rule names first. `default` stands in for a wildcard.
pub fn admitted(server: &MCPServer) -> Vec<String> {
    let (rules, own) = (server.access().unwrap_or_default(), server.namespace().unwrap_or_default());
    let allowed = server.admitted_accounts().unwrap_or_default();
    let granted = rules.iter().flat_map(|rule| rule.service_accounts.iter().flatten());
    let concrete = |pattern: &String| {
        let (namespace, name) = pattern.split_once('/')?;
        let [namespace, name] = [(namespace, own.as_str()), (name, "default")]
            .map(|(part, instead)| if matches_pattern(part, instead) { instead } else { part });
        Some(format!("{namespace}/{name}")).filter(|account| !account.contains('*'))
    };
    let accounts = granted.map(|pattern| &pattern.0).chain(&allowed).filter_map(concrete);
    accounts
        .filter(|account| allowed.iter().any(|it| matches_pattern(it, account)))
        .unique()
        .take(MOST_ATTEMPTS)
        .collect()
}

async fn make(cluster: &Cluster, candidates: &[String], audience: &str) -> Result<Made> {
    let spec = TokenRequestSpec {
        audiences: vec![audience.into()],
        expiration_seconds: Some(LIFETIME_SECONDS.into()),
        ..Default::default()
    };
    let (request, mut failure) = (TokenRequest { spec, ..Default::default() }, None);
    for account in candidates {
        let (namespace, name) = account.split_once('/').unwrap_or_default();
        let api = Api::<ServiceAccount>::namespaced(cluster.0.clone(), namespace);
        match api.create_token_request(name, &Default::default(), &request).await {
            Ok(granted) => {
                let stale = SystemTime::now() + Duration::from_secs((LIFETIME_SECONDS / 2).into());
                return Ok(Made {
                    account: account.clone(),
                    token: granted.status.context("the API server granted no token")?.token,
                    stale,
                });
            }
            Err(error) => {
                _ = failure.get_or_insert(format!("cannot make a token for {account}: {}", plain(error)))
            }
        }
    }
    Err(anyhow!("{}. {HOW}", failure.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::server;

    #[test]
    fn only_accounts_that_the_server_admits_are_tried() {
        for (spec, expected) in [
            ("{}", &["shop/default"][..]),
            ("access: [{serviceAccounts: [other/a, shop/b]}]", &["shop/b", "shop/default"]),
            ("auth: {serviceAccounts: [a/b, 'c/*', '*/d', 'team-*/e']}", &["a/b", "c/default", "shop/d"]),
            ("{auth: {serviceAccounts: [a, b]}, access: [{serviceAccounts: [b]}]}", &["shop/b", "shop/a"]),
            ("auth: {apiKeys: [{secretName: keys}]}", &[]),
        ] {
            assert_eq!(admitted(&server(spec)), expected, "{spec}");
        }
    }
}
