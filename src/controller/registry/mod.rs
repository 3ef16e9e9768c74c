//! Asking an image's registry for its digest and its entrypoint.
//!
//! Whoever may create a server chooses the host, so every answer is bounded in size and time, and
//! none is ever quoted. That is why this does not use a general OCI client.

mod login;
mod reference;
mod session;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use reference::Reference;
use reqwest::{Certificate, Client};
use session::Session;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::plan::{Entrypoint, Image};
use crate::pattern::matches_pattern;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an answer stands, so that a fleet with one image asks once.
const ANSWER_FRESH: Duration = Duration::from_secs(15);
const MOST_ENTRYPOINTS: usize = 256;

#[derive(clap::Args)]
#[group(id = "registries")]
pub struct Options {
    /// The registries that may be asked about images, in which * stands for any text
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', default_value = "*")]
    allowed_registries: Vec<String>,
    /// Those of them that have no TLS
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    plain_http_registries: Vec<String>,
    /// Certificates to trust for registries, beside the public ones
    #[arg(long, value_name = "PEM", env = "MCP_OPERATOR_REGISTRY_CA", hide_env_values = true)]
    registry_ca: Option<String>,
}

/// The credentials are part of it, so an answer reaches only those who could have had it themselves.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ImageQuery {
    pub image: String,
    pub wants_entrypoint: bool,
    /// Which image of an index to read. By default, that for the operator's own.
    pub architecture: Option<String>,
    pub pull_secrets: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("that is not a valid image name")]
    Name,
    #[error("only the node knows what localhost has")]
    Local,
    #[error("the chart's registries.allowed does not list {0}")]
    NotAllowed(String),
    #[error("the operator cannot reach its registry ({0})")]
    Unreachable(String),
    #[error("its registry refuses access, so check the name and spec.pod.imagePullSecrets")]
    Denied,
    #[error("its registry does not have it, so check the name and the tag")]
    Missing,
    #[error("its registry answered HTTP {0}")]
    Status(u16),
    #[error("its registry sent {0}")]
    Unusable(&'static str),
}

type Answer = Arc<OnceCell<Result<Image, Unreadable>>>;

pub struct Registries {
    options: Options,
    secure: Client,
    plain: Client,
    answers: Mutex<HashMap<ImageQuery, (Instant, Answer)>>,
    /// By an image's digest, under which they never change, and an architecture.
    entrypoints: Mutex<HashMap<(Reference, Option<String>), Entrypoint>>,
}

impl Registries {
    pub fn new(options: Options) -> Result<Self> {
        let client = |https_only| {
            let roots =
                Certificate::from_pem_bundle(options.registry_ca.as_deref().unwrap_or_default().as_bytes())?;
            let builder = Client::builder().user_agent(concat!("mcp-operator/", env!("CARGO_PKG_VERSION")));
            builder.https_only(https_only).tls_certs_merge(roots).connect_timeout(CONNECT_TIMEOUT).build()
        };
        let help = "cannot load the certificates for registries: check the chart's registries.ca, and that the image has CA roots";
        let (secure, plain) = (client(true).context(help)?, client(false).context(help)?);
        Ok(Self { options, secure, plain, answers: Mutex::default(), entrypoints: Mutex::default() })
    }

    /// With `afresh`, an answer from a moment ago will not do.
    pub async fn ask(&self, query: ImageQuery, afresh: bool) -> Result<Image, Unreadable> {
        let answer = {
            let mut answers = self.answers.lock();
            answers.retain(|known, (when, _)| when.elapsed() < ANSWER_FRESH && !(afresh && *known == query));
            answers.entry(query.clone()).or_insert_with(|| (Instant::now(), Answer::default())).1.clone()
        };
        let look_up = || async {
            let found = timeout(LOOKUP_TIMEOUT, self.look_up(&query)).await;
            found.unwrap_or(Err(Unreadable::Unreachable("timed out".into())))
        };
        answer.get_or_init(look_up).await.clone()
    }

    async fn look_up(&self, query: &ImageQuery) -> Result<Image, Unreadable> {
        let reference = Reference::parse(&query.image).ok_or(Unreadable::Name)?;
        let is_in = |hosts: &[String]| hosts.iter().any(|host| matches_pattern(host, &reference.registry));
        if reference.registry.split(':').next() == Some("localhost") {
            return Err(Unreadable::Local);
        }
        if !is_in(&self.options.allowed_registries) {
            return Err(Unreadable::NotAllowed(reference.registry));
        }
        let (client, scheme) = if is_in(&self.options.plain_http_registries) {
            (&self.plain, "http")
        } else {
            (&self.secure, "https")
        };
        let logins = login::for_image(&query.pull_secrets, &reference).into_iter().map(Some);
        for login in Vec::from_iter(logins.chain([None])) {
            let mut session = Session::new(client, scheme, &reference, login);
            match session.digest().await {
                Err(Unreadable::Denied) => {}
                Err(other) => return Err(other),
                Ok(digest) if !query.wants_entrypoint => return Ok(Image { digest, entrypoint: None }),
                Ok(digest) => {
                    let key = (
                        Reference { version: digest.clone(), ..reference.clone() },
                        query.architecture.clone(),
                    );
                    return Ok(Image { digest, entrypoint: Some(self.entrypoint(session, key).await?) });
                }
            }
        }
        Err(Unreadable::Denied)
    }

    async fn entrypoint(
        &self,
        mut session: Session<'_>,
        key: (Reference, Option<String>),
    ) -> Result<Entrypoint, Unreadable> {
        if let Some(known) = self.entrypoints.lock().get(&key) {
            return Ok(known.clone());
        }
        let entrypoint = session.entrypoint(&key.0.version, key.1.as_deref()).await?;
        let mut known = self.entrypoints.lock();
        if known.len() == MOST_ENTRYPOINTS {
            known.clear();
        }
        known.insert(key, entrypoint.clone());
        Ok(entrypoint)
    }
}

#[cfg(test)]
mod tests;
