//! The certificate that clients see, followed as it is renewed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ResolvesServerCertUsingSni, WantsServerCert};
use rustls::{ConfigBuilder, ServerConfig};
use tokio_rustls::TlsAcceptor;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Certificate(Arc<Mutex<TlsAcceptor>>);

impl Certificate {
    /// A renewal that cannot be used leaves the last good certificate in place.
    pub fn follow(folder: PathBuf) -> Result<Self> {
        let files = read(&folder);
        let first = acceptor(&files)
            .with_context(|| format!("cannot use tls.crt and tls.key in {}", folder.display()))?;
        Ok(Self::starting_with(first, folder, files))
    }

    /// The same, but every handshake fails until there is one that can be used.
    pub fn awaiting(folder: PathBuf) -> Self {
        Self::follow(folder.clone()).unwrap_or_else(|_| {
            let none = builder().with_cert_resolver(Arc::new(ResolvesServerCertUsingSni::new()));
            Self::starting_with(Arc::new(none).into(), folder, Default::default())
        })
    }

    fn starting_with(first: TlsAcceptor, folder: PathBuf, mut files: [Vec<u8>; 2]) -> Self {
        let certificate = Self(Arc::new(Mutex::new(first)));
        let follower = certificate.clone();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(POLL_INTERVAL);
                if std::mem::replace(&mut files, read(&folder)) != files {
                    match acceptor(&files) {
                        Ok(renewed) => *follower.0.lock() = renewed,
                        Err(error) => tracing::error!(
                            "keeping the last certificate, since the new one cannot be used: {error:#}"
                        ),
                    }
                }
            }
        });
        certificate
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.lock().clone()
    }
}

pub fn is_usable(folder: &Path) -> bool {
    acceptor(&read(folder)).is_ok()
}

fn read(folder: &Path) -> [Vec<u8>; 2] {
    ["tls.crt", "tls.key"].map(|name| std::fs::read(folder.join(name)).unwrap_or_default())
}

fn acceptor([chain, key]: &[Vec<u8>; 2]) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
    // The parser's own error could quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(key).ok().context("tls.key is not a private key in PEM")?;
    Ok(Arc::new(builder().with_single_cert(chain, key)?).into())
}

fn builder() -> ConfigBuilder<ServerConfig, WantsServerCert> {
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    config.with_safe_default_protocol_versions().expect("the provider has them").with_no_client_auth()
}
