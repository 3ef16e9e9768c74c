//! A connection to a ready replica, through the API server's port forwarding.
//!
//! Each request has its own, so none is ever sent to a pod that a rollout has taken away.

use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::Full;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;

use crate::api::MCPServer;
use crate::api::names::{ROLE_LABEL, SERVING, TLS_PORT};
use crate::cli::cluster::{Cluster, plain};
use crate::contract::MCP_PORT;
use crate::readiness::is_ready;

/// None if no replica is ready.
pub async fn open(cluster: &Cluster, server: &MCPServer) -> Result<Option<SendRequest<Full<Bytes>>>> {
    let serves =
        |pod: &Pod| is_ready(pod) && pod.labels().get(ROLE_LABEL).is_some_and(|role| role == SERVING);
    let Some(pod) = cluster.pods(server).await?.into_iter().find(serves) else { return Ok(None) };
    let forwarding = cluster.api::<Pod>().portforward(&pod.name_any(), &[MCP_PORT]).await.map_err(plain);
    let mut forwarding =
        forwarding.context("cannot forward a port, which takes get and create on pods/portforward")?;
    let stream = forwarding.take_stream(MCP_PORT).context("the port was not forwarded")?;

    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let stream =
        if containers.flat_map(|it| it.ports.iter().flatten()).any(|it| it.name.as_deref() == Some(TLS_PORT))
        {
            let tls = ClientConfig::builder_with_provider(default_provider().into())
                .with_safe_default_protocol_versions()?
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(AnyCertificate));
            let tls = TlsConnector::from(Arc::new(tls.with_no_client_auth()));
            Either::Left(tls.connect("localhost".try_into()?, stream).await?)
        } else {
            Either::Right(stream)
        };
    let (sender, connection) = handshake(TokioIo::new(stream)).await?;
    tokio::spawn(async move {
        _ = connection.await;
        forwarding.abort();
    });
    Ok(Some(sender))
}

/// It is the API server that vouches for the other end, just as for a pod with no TLS.
#[derive(Debug)]
struct AnyCertificate;

type Verified<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verified<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
