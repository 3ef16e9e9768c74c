//! One server's keys. The operator makes them once; its adapters and the operator use them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

const AUTHORITY: &str = "ca.crt";
const CERTIFICATE: &str = "tls.crt";
const PRIVATE_KEY: &str = "tls.key";
const FILES: [&str; 3] = [AUTHORITY, CERTIFICATE, PRIVATE_KEY];

/// The one name in every peer certificate. What tells servers apart is that each has its own authority.
const PEER_NAME: &str = "peer.mcp-operator.dev";

/// The entries of a key Secret, which are also the files of its mount.
#[derive(Clone, PartialEq)]
pub struct Keys(pub BTreeMap<String, Vec<u8>>);

impl Keys {
    /// The authority's own key is thrown away, so it can sign nothing else.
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
        FILES.iter().map(|name| Some(((*name).to_owned(), entry(name)?))).collect::<Option<_>>().map(Self)
    }

    pub fn read(folder: &Path) -> Option<Self> {
        Self::from_entries(|name| std::fs::read(folder.join(name)).ok())
    }

    pub fn digest(&self) -> String {
        super::digest(&self.0.values().flatten().copied().collect::<Vec<_>>())
    }

    pub fn tls(&self) -> Result<PeerTls> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(self.file(AUTHORITY)?)?)?;
        let roots = Arc::new(roots);
        let chain = vec![CertificateDer::from_pem_slice(self.file(CERTIFICATE)?)?];
        let key = PrivateKeyDer::from_pem_slice(self.file(PRIVATE_KEY)?)?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(
                WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?,
            )
            .with_single_cert(chain.clone(), key.clone_key())?;
        let client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)?;
        Ok(PeerTls { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
    }

    fn file(&self, name: &str) -> Result<&[u8]> {
        self.0.get(name).map(Vec::as_slice).with_context(|| format!("the keys lack {name}"))
    }
}

/// Both ends of mutual TLS between the holders of one server's keys.
#[derive(Clone)]
pub struct PeerTls {
    pub acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl PeerTls {
    /// Sends one request to an adapter's peer port. Pod addresses are reused, so nothing is sent
    /// until the other end has proved that it has the same keys.
    pub async fn send(
        &self,
        address: std::net::SocketAddr,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>> {
        let tcp = TcpStream::connect(address).await?;
        tcp.set_nodelay(true)?;
        let tls = self.connector.connect(PEER_NAME.try_into()?, tcp).await?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(tls)).await?;
        tokio::spawn(connection);
        Ok(sender.send_request(request).await?)
    }
}
