//! Asking an image's registry for its digest, its entrypoint and its signatures.
//!
//! Whoever may create a server chooses the host, so every answer is bounded in size and time, and
//! none is ever quoted. That is why this does not use a general OCI client.

mod login;
mod session;
mod signature;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use reqwest::{Certificate, Client};
use session::Session;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::plan::children::Installation;
use super::plan::image_name::{Reference, canonical_host};
use super::plan::{Entrypoint, Image};
use crate::pattern::matches_pattern;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an answer stands, so that a fleet with one image asks once.
const ANSWER_FRESH: Duration = Duration::from_secs(15);
const MOST_ENTRYPOINTS: usize = 256;
const MOST_SIGNED: usize = 8192;

#[derive(Default, clap::Args)]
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
    /// Where to ask in place of a registry, such as docker.io=mirror.example.com/hub. May be repeated
    #[arg(long, value_name = "HOST=PREFIX", value_parser = mirror)]
    registry_mirror: Vec<(String, String)>,
    /// A .dockerconfigjson to try after a server's own pull Secrets. It is read each time
    #[arg(long, value_name = "FILE")]
    registry_logins: Option<PathBuf>,
}

fn mirror(text: &str) -> Result<(String, String)> {
    let (host, prefix) = text.split_once('=').context("write HOST=PREFIX")?;
    Ok((canonical_host(host), prefix.trim_end_matches('/').into()))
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
    keys: signature::Keys,
    /// The digests that were seen to be signed.
    signed: Mutex<HashSet<String>>,
}

impl Registries {
    pub fn new(options: Options, installation: &Installation) -> Result<Self> {
        let keys = installation.approval.image_keys.as_deref().map(signature::Keys::parse).transpose();
        let keys = keys.context("cannot read the chart's approval.imageKeys")?.unwrap_or_default();
        let trusted = [&options.registry_ca, &installation.outbound.ca]
            .map(|it| it.as_deref().unwrap_or_default())
            .join("\n");
        let client = |https_only| {
            let roots = Certificate::from_pem_bundle(trusted.as_bytes())?;
            let builder = Client::builder().user_agent(concat!("mcp-operator/", env!("CARGO_PKG_VERSION")));
            builder.https_only(https_only).tls_certs_merge(roots).connect_timeout(CONNECT_TIMEOUT).build()
        };
        let help = "cannot load the certificates for registries: check the chart's ca and registries.ca, and that the image has CA roots";
        let (secure, plain) = (client(true).context(help)?, client(false).context(help)?);
        Ok(Self {
            options,
            secure,
            plain,
            answers: Mutex::default(),
            entrypoints: Mutex::default(),
            keys,
            signed: Mutex::default(),
        })
    }

    /// With `afresh`, an answer from a moment ago will not do.
    pub async fn ask(&self, query: ImageQuery, afresh: bool) -> Result<Image, Unreadable> {
        let answer = {
            let mut answers = self.answers.lock();
            answers.retain(|known, (when, _)| when.elapsed() < ANSWER_FRESH && !(afresh && *known == query));
            answers.entry(query.clone()).or_insert_with(|| (Instant::now(), Answer::default())).1.clone()
        };
        answer.get_or_init(|| in_time(self.look_up(&query))).await.clone()
    }

    /// Whether one of the installation's keys has signed an image, which is named with its digest.
    pub async fn is_signed(&self, image: &str, pull_secrets: &[Vec<u8>]) -> Result<bool, Unreadable> {
        if self.signed.lock().contains(image) {
            return Ok(true);
        }
        let verify = async {
            let (mut session, digest) = self.open(self.locate(image)?, pull_secrets).await?;
            self.keys.have_signed(&mut session, &digest).await
        };
        let is_signed = in_time(verify).await?;
        let mut signed = self.signed.lock();
        if signed.len() == MOST_SIGNED {
            signed.clear();
        }
        signed.extend(is_signed.then(|| image.into()));
        Ok(is_signed)
    }

    async fn look_up(&self, query: &ImageQuery) -> Result<Image, Unreadable> {
        let reference = self.locate(&query.image)?;
        let (session, digest) = self.open(reference.clone(), &query.pull_secrets).await?;
        let key = (Reference { version: digest.clone(), ..reference }, query.architecture.clone());
        let entrypoint =
            if query.wants_entrypoint { Some(self.entrypoint(session, key).await?) } else { None };
        Ok(Image { digest, entrypoint })
    }

    /// Where to ask about an image, if that is allowed.
    fn locate(&self, image: &str) -> Result<Reference, Unreadable> {
        let reference = Reference::parse(image).ok_or(Unreadable::Name)?;
        if !is_in(&self.options.allowed_registries, &reference) {
            return Err(Unreadable::NotAllowed(reference.registry));
        }
        match self.options.registry_mirror.iter().find(|(host, _)| *host == reference.registry) {
            Some((_, prefix)) => {
                let mirrored = Reference::parse(&format!("{prefix}/{}", reference.repository))
                    .ok_or(Unreadable::Name)?;
                Ok(Reference { version: reference.version, ..mirrored })
            }
            None if reference.is_local() => Err(Unreadable::Local),
            None => Ok(reference),
        }
    }

    /// A session under the first login that the registry takes, and the image's digest.
    async fn open(
        &self,
        reference: Reference,
        pull_secrets: &[Vec<u8>],
    ) -> Result<(Session<'_>, String), Unreadable> {
        let is_plain = is_in(&self.options.plain_http_registries, &reference);
        let (client, scheme) = if is_plain { (&self.plain, "http") } else { (&self.secure, "https") };
        let mut secrets = pull_secrets.to_vec();
        if let Some(file) = &self.options.registry_logins {
            secrets.extend(tokio::fs::read(file).await);
        }
        let logins = login::for_image(&secrets, &reference).into_iter().map(Some);
        for login in Vec::from_iter(logins.chain([None])) {
            let mut session = Session::new(client, scheme, reference.clone(), login);
            match session.digest().await {
                Err(Unreadable::Denied) => {}
                digest => return Ok((session, digest?)),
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

fn is_in(hosts: &[String], image: &Reference) -> bool {
    hosts.iter().any(|host| matches_pattern(host, &image.registry))
}

async fn in_time<T>(asking: impl Future<Output = Result<T, Unreadable>>) -> Result<T, Unreadable> {
    timeout(LOOKUP_TIMEOUT, asking).await.unwrap_or(Err(Unreadable::Unreachable("timed out".into())))
}

#[cfg(test)]
mod tests;
