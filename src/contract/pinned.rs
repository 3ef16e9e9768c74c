//! Trusting the other end of a connection by the very certificate that it has.
//!
//! Each server has one certificate for life, so a fingerprint says all that an authority would, in far fewer bytes.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

pub fn fingerprint(certificate: &CertificateDer) -> String {
    super::full_digest(certificate)
}

/// Admits whoever proves to have the key of one of these certificates.
#[derive(Debug)]
pub(super) struct Pinned {
    /// None admits any.
    fingerprints: Option<Vec<String>>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Signed = Result<HandshakeSignatureValid, Error>;

impl Pinned {
    pub fn new(fingerprints: Option<Vec<String>>) -> Arc<Self> {
        Arc::new(Self {
            fingerprints,
            algorithms: aws_lc_rs::default_provider().signature_verification_algorithms,
        })
    }

    fn check(&self, certificate: &CertificateDer) -> Result<(), Error> {
        let is_known = self.fingerprints.as_ref().is_none_or(|all| all.contains(&fingerprint(certificate)));
        is_known.then_some(()).ok_or(CertificateError::UnknownIssuer.into())
    }
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(own).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, text: &[u8], by: &CertificateDer, it: &DigitallySignedStruct) -> Signed {
        verify_tls12_signature(text, by, it, &self.algorithms)
    }

    fn verify_tls13_signature(&self, text: &[u8], by: &CertificateDer, it: &DigitallySignedStruct) -> Signed {
        verify_tls13_signature(text, by, it, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        own: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(own).map(|()| ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, text: &[u8], by: &CertificateDer, it: &DigitallySignedStruct) -> Signed {
        verify_tls12_signature(text, by, it, &self.algorithms)
    }

    fn verify_tls13_signature(&self, text: &[u8], by: &CertificateDer, it: &DigitallySignedStruct) -> Signed {
        verify_tls13_signature(text, by, it, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
