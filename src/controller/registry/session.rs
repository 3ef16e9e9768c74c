//! The requests of the OCI distribution API, about one repository and under one login.

use http::{Method, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::{Client, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::login::Login;
use super::{Entrypoint, Unreadable};
use crate::contract::full_digest;
use crate::controller::plan::image_name::{Reference, is_digest};

/// What registries themselves allow a manifest.
const LARGEST_DOCUMENT: usize = 4 << 20;
const LONGEST_ENTRYPOINT: usize = 32 << 10;
const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const NO_IMAGE: Unreadable = Unreadable::Unusable("something that is not a Linux image");

/// Or an index of them.
#[derive(Deserialize)]
struct Manifest {
    config: Option<Descriptor>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

#[derive(Deserialize)]
struct Configuration {
    config: Option<Process>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Process {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

enum Proof {
    None,
    Login,
    Token(String),
}

pub struct Session<'r> {
    client: &'r Client,
    url: String,
    reference: Reference,
    login: Option<Login>,
    proof: Proof,
}

impl<'r> Session<'r> {
    pub fn new(client: &'r Client, scheme: &str, reference: Reference, login: Option<Login>) -> Self {
        Self { client, url: reference.url(scheme), reference, login, proof: Proof::None }
    }

    /// Asks with HEAD, which Docker Hub does not count as a pull.
    pub async fn digest(&mut self) -> Result<String, Unreadable> {
        let (version, path) =
            (self.reference.version.clone(), format!("manifests/{}", self.reference.version));
        let response = self.send(Method::HEAD, &path).await?;
        let stated = response.headers().get("docker-content-digest").and_then(|value| value.to_str().ok());
        let known = [Some(version.as_str()), stated].into_iter().flatten().find(|it| is_digest(it));
        match known {
            Some(digest) => Ok(digest.into()),
            None => Ok(digest_of(&body(self.send(Method::GET, &path).await?).await?)),
        }
    }

    pub async fn entrypoint(
        &mut self,
        digest: &str,
        architecture: Option<&str>,
    ) -> Result<Entrypoint, Unreadable> {
        let mut manifest: Manifest = self.document("manifests", digest).await?;
        if let Some(index) = &manifest.manifests {
            manifest = self.document("manifests", choose(index, architecture).ok_or(NO_IMAGE)?).await?;
        }
        let configuration: Configuration =
            self.document("blobs", &manifest.config.ok_or(NO_IMAGE)?.digest).await?;
        let process = configuration.config.unwrap_or_default();
        let (entrypoint, cmd) = (process.entrypoint.unwrap_or_default(), process.cmd.unwrap_or_default());
        if entrypoint.iter().chain(&cmd).map(|word| word.len() + 1).sum::<usize>() > LONGEST_ENTRYPOINT {
            return Err(Unreadable::Unusable("an entrypoint of more than 32 KiB"));
        }
        Ok(Entrypoint { entrypoint, cmd })
    }

    /// A document that has no digest to be checked by, if there is one at this path.
    pub async fn find<T: DeserializeOwned>(&mut self, path: &str) -> Result<Option<T>, Unreadable> {
        match self.send(Method::GET, path).await {
            Err(Unreadable::Missing | Unreadable::Status(400 | 405 | 406)) => Ok(None),
            response => Ok(serde_json::from_slice(&body(response?).await?).ok()),
        }
    }

    pub async fn document<T: DeserializeOwned>(&mut self, kind: &str, digest: &str) -> Result<T, Unreadable> {
        serde_json::from_slice(&self.content(kind, digest).await?).map_err(|_| NO_IMAGE)
    }

    pub async fn content(&mut self, kind: &str, digest: &str) -> Result<bytes::Bytes, Unreadable> {
        if !is_digest(digest) {
            return Err(NO_IMAGE);
        }
        let text = body(self.send(Method::GET, &format!("{kind}/{digest}")).await?).await?;
        if digest_of(&text) != digest {
            return Err(Unreadable::Unusable("a document that does not match its digest"));
        }
        Ok(text)
    }

    async fn send(&mut self, method: Method, path: &str) -> Result<Response, Unreadable> {
        let mut response = self.attempt(method.clone(), path).await?;
        if response.status() == StatusCode::UNAUTHORIZED && matches!(self.proof, Proof::None) {
            self.proof = self.meet_challenge(&response).await?;
            response = self.attempt(method, path).await?;
        }
        successful(response)
    }

    async fn attempt(&self, method: Method, path: &str) -> Result<Response, Unreadable> {
        let request =
            self.client.request(method, format!("{}/{path}", self.url)).header(header::ACCEPT, MANIFESTS);
        let request = match &self.proof {
            Proof::None => request,
            Proof::Login => self.with_login(request),
            Proof::Token(token) => request.bearer_auth(token),
        };
        request.send().await.map_err(unreachable)
    }

    async fn meet_challenge(&self, refusal: &Response) -> Result<Proof, Unreadable> {
        let Some(realm) = self.token_service(refusal) else { return Ok(Proof::Login) };
        let response = self.with_login(self.client.get(realm)).send().await.map_err(unreachable)?;
        let grant = serde_json::from_slice::<Grant>(&body(successful(response)?).await?).ok();
        grant.and_then(|grant| grant.token.or(grant.access_token)).map(Proof::Token).ok_or(Unreadable::Denied)
    }

    /// Where a Bearer challenge says to get a token.
    fn token_service(&self, refusal: &Response) -> Option<Url> {
        let headers = refusal.headers().get_all(header::WWW_AUTHENTICATE).iter();
        let mut challenges =
            headers.filter_map(|it| http_auth::parse_challenges(it.to_str().ok()?).ok()).flatten();
        let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
        let parameter = |wanted| {
            let found = bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let mut realm = Url::parse(&parameter("realm")?).ok()?;
        realm
            .query_pairs_mut()
            .append_pair("scope", &format!("repository:{}:pull", self.reference.repository))
            .extend_pairs(parameter("service").map(|service| ("service", service)));
        Some(realm)
    }

    fn with_login(&self, request: RequestBuilder) -> RequestBuilder {
        self.login
            .iter()
            .fold(request, |request, login| request.basic_auth(&login.user, Some(&login.password)))
    }
}

/// The image for this architecture or else the first for Linux. An index may also list signatures.
fn choose<'i>(index: &'i [Descriptor], architecture: Option<&str>) -> Option<&'i str> {
    let wanted = architecture.unwrap_or(if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" });
    let linux = index.iter().filter_map(|it| Some((it, it.platform.as_ref().filter(|it| it.os == "linux")?)));
    linux.min_by_key(|(_, platform)| platform.architecture != wanted).map(|(it, _)| it.digest.as_str())
}

fn successful(response: Response) -> Result<Response, Unreadable> {
    match response.status().as_u16() {
        200 => Ok(response),
        401 | 403 => Err(Unreadable::Denied),
        404 => Err(Unreadable::Missing),
        other => Err(Unreadable::Status(other)),
    }
}

async fn body(response: Response) -> Result<bytes::Bytes, Unreadable> {
    match Limited::new(reqwest::Body::from(response), LARGEST_DOCUMENT).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            Err(Unreadable::Unusable("a document of more than 4 MiB"))
        }
        Err(_) => Err(Unreadable::Unreachable("the connection broke".into())),
    }
}

fn digest_of(document: &[u8]) -> String {
    format!("sha256:{}", full_digest(document))
}

/// The innermost cause has no URL, which after a redirect may hold a credential.
fn unreachable(error: reqwest::Error) -> Unreadable {
    Unreadable::Unreachable(anyhow::Error::from(error.without_url()).root_cause().to_string())
}
