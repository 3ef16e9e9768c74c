//! One server's keys. The operator makes them once; its adapters and the operator use them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use aws_lc_rs::hmac;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ServerConfig};
use serde::de::DeserializeOwned;
use tokio_rustls::TlsAcceptor;

use super::Consent;
use super::pinned::{Pinned, fingerprint};

const AUTHORITY: &str = "ca.crt";
const CERTIFICATE: &str = "tls.crt";
const PRIVATE_KEY: &str = "tls.key";

/// The one name in every peer certificate. What tells servers apart is its fingerprint.
pub const PEER_NAME: &str = "peer.mcp-operator.dev";

/// The address of a deleted pod often swallows packets, so only a timeout shows that it is gone.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer, so that a pod that is there but stalled can be told from one that is gone.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
/// Less than a pod goes on after SIGTERM, so that no request is sent on a connection that the pod is just closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// Keeps one kind of digest from telling anything about another. The numbers are part of what is stored.
#[derive(Clone, Copy)]
pub enum KeyPurpose {
    Content = 1,
    ApiKey = 2,
    Arguments = 3,
    Caller = 4,
}

/// The entries of a key Secret, which are also the files of its mount.
#[derive(Clone, Default, PartialEq)]
pub struct Keys(pub BTreeMap<String, Vec<u8>>);

impl Keys {
    pub const FILES: [&str; 3] = [AUTHORITY, CERTIFICATE, PRIVATE_KEY];

    /// Adapters of format 1 know their peers by the authority. Its own key is thrown away, so it can sign nothing else.
    pub fn generate() -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.distinguished_name.push(DnType::CommonName, "mcp-operator peers");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let certificate = CertificateParams::new([PEER_NAME.to_owned()])?.signed_by(&key, &authority)?;
        let files = [
            (AUTHORITY, authority.pem()),
            (CERTIFICATE, certificate.pem()),
            (PRIVATE_KEY, key.serialize_pem()),
        ];
        Ok(Self(files.into_iter().map(|(name, text)| (name.to_owned(), text.into_bytes())).collect()))
    }

    /// The keys, if `entry` has every one of them.
    pub fn from_entries(entry: impl Fn(&str) -> Option<Vec<u8>>) -> Option<Self> {
        Self::FILES
            .iter()
            .map(|name| Some(((*name).to_owned(), entry(name)?)))
            .collect::<Option<_>>()
            .map(Self)
    }

    pub fn read(folder: &Path) -> Option<Self> {
        Self::from_entries(|name| std::fs::read(folder.join(name)).ok())
    }

    pub fn digest(&self) -> String {
        super::digest(&self.0.values().flatten().copied().collect::<Vec<_>>())
    }

    /// What others know the holder of these keys by.
    pub fn fingerprint(&self) -> Result<String> {
        Ok(fingerprint(&self.certificate()?))
    }

    pub fn tls(&self) -> Result<PeerTls> {
        self.tls_toward(&[self.fingerprint()?])
    }

    pub fn tls_toward(&self, fingerprints: &[String]) -> Result<PeerTls> {
        Ok(PeerTls { client: peer_client(self.toward(fingerprints)?)? })
    }

    /// The client's end of mutual TLS with whoever has one of the certificates with these fingerprints.
    pub fn toward(&self, fingerprints: &[String]) -> Result<ClientConfig> {
        let config = ClientConfig::builder_with_provider(default_provider().into());
        let config = config.with_safe_default_protocol_versions()?.dangerous();
        let config = config.with_custom_certificate_verifier(Pinned::new(Some(fingerprints.into())));
        Ok(config.with_client_auth_cert(vec![self.certificate()?], self.private_key()?)?)
    }

    /// The server's end, for holders of the same keys and for these gateways.
    pub fn acceptor(&self, gateways: &[Consent]) -> Result<TlsAcceptor> {
        let known = gateways.iter().map(|it| it.certificate.clone()).chain([self.fingerprint()?]);
        self.acceptor_for(Some(known.collect()))
    }

    /// For whoever has the key of any certificate, and so is yet to be told from a stranger.
    pub fn acceptor_for_anyone(&self) -> Result<TlsAcceptor> {
        self.acceptor_for(None)
    }

    fn acceptor_for(&self, fingerprints: Option<Vec<String>>) -> Result<TlsAcceptor> {
        let config = ServerConfig::builder_with_provider(default_provider().into());
        let config = config
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Pinned::new(fingerprints));
        Ok(Arc::new(config.with_single_cert(vec![self.certificate()?], self.private_key()?)?).into())
    }

    fn certificate(&self) -> Result<CertificateDer<'static>> {
        Ok(CertificateDer::from_pem_slice(self.file(CERTIFICATE)?)?)
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>> {
        Ok(PrivateKeyDer::from_pem_slice(self.file(PRIVATE_KEY)?)?)
    }

    pub fn signer(&self) -> Signer {
        Signer(hmac::Key::new(hmac::HMAC_SHA256, &self.0[PRIVATE_KEY]))
    }

    fn file(&self, name: &str) -> Result<&[u8]> {
        self.0.get(name).map(Vec::as_slice).with_context(|| format!("the keys lack {name}"))
    }
}

/// What is derived from a server's private key.
#[derive(Clone)]
pub struct Signer(hmac::Key);

impl Signer {
    /// The key for the tokens that clients carry. Changing how it is derived would end their sessions.
    pub fn sealing_key(&self) -> Vec<u8> {
        hmac::sign(&self.0, b"mcp-operator sealed tokens").as_ref().to_vec()
    }

    /// A fingerprint from which even a short password cannot be guessed.
    pub fn digest(&self, purpose: KeyPurpose, content: &[u8]) -> String {
        let mut signing = hmac::Context::with_key(&self.0);
        signing.update(&[purpose as u8]);
        signing.update(content);
        super::digest(signing.sign().as_ref())
    }
}

/// Mutual TLS toward another holder of the same keys, or toward the broker.
#[derive(Clone)]
pub struct PeerTls {
    /// Pod addresses are reused, so it sends nothing until the other end has proved that it has the same keys.
    pub client: PeerClient,
}

type PeerClient = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

fn peer_client(tls: ClientConfig) -> Result<PeerClient> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(SILENCE_TIMEOUT));
    #[cfg(target_os = "linux")]
    tcp.set_tcp_user_timeout(Some(SILENCE_TIMEOUT));
    let name = FixedServerNameResolver::new(PEER_NAME.try_into()?);
    let https =
        HttpsConnectorBuilder::new().with_tls_config(tls).https_only().with_server_name_resolver(name);
    let mut client = Client::builder(TokioExecutor::new());
    Ok(client
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build(https.enable_http1().wrap_connector(tcp)))
}

#[derive(Debug, thiserror::Error)]
#[error("the adapter's answer is too large")]
pub struct TooLarge;

impl PeerTls {
    /// Asks an adapter's peer port for a JSON value of at most `limit` bytes.
    pub async fn ask<T: DeserializeOwned>(&self, address: SocketAddr, path: &str, limit: usize) -> Result<T> {
        tokio::time::timeout(ANSWER_TIMEOUT, self.post(address, path, Bytes::new(), limit)).await?
    }

    /// The same with a body, and with no timeout.
    pub async fn post<T: DeserializeOwned>(
        &self,
        address: impl std::fmt::Display,
        path: &str,
        body: Bytes,
        limit: usize,
    ) -> Result<T> {
        let response = self
            .client
            .request(http::Request::post(format!("https://{address}{path}")).body(Full::new(body))?)
            .await?;
        anyhow::ensure!(response.status().is_success(), "it answered {}", response.status());
        let body = Limited::new(response.into_body(), limit).collect().await.map_err(|error| {
            if error.is::<LengthLimitError>() { TooLarge.into() } else { anyhow::Error::from_boxed(error) }
        })?;
        Ok(serde_json::from_slice(&body.to_bytes())?)
    }
}
