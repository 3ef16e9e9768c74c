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

use crate::api::names::{PLAIN_PORT, ROLE_LABEL, SERVING, STAND_IN, TLS_PORT};
use crate::api::{MCPServer, SleepState};
use crate::cli::cluster::{Cluster, plain};
use crate::contract::seat_ports;
use crate::readiness::is_ready;

/// None if no replica is ready.
pub async fn open(cluster: &Cluster, server: &MCPServer) -> Result<Option<SendRequest<Full<Bytes>>>> {
    let Some((pod, port, has_tls)) = target(cluster, server).await? else { return Ok(None) };
    let tls = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AnyCertificate));
    to_port(cluster, &pod, port, has_tls.then(|| tls.with_no_client_auth())).await.map(Some)
}

pub async fn to_port(
    cluster: &Cluster,
    pod: &str,
    port: u16,
    tls: Option<ClientConfig>,
) -> Result<SendRequest<Full<Bytes>>> {
    let forwarding = cluster.api::<Pod>().portforward(pod, &[port]).await.map_err(plain);
    let mut forwarding =
        forwarding.context("cannot forward a port, which takes get and create on pods/portforward")?;
    let stream = forwarding.take_stream(port).context("the port was not forwarded")?;
    let stream = match tls {
        Some(tls) => {
            Either::Left(TlsConnector::from(Arc::new(tls)).connect("localhost".try_into()?, stream).await?)
        }
        None => Either::Right(stream),
    };
    let (sender, connection) = handshake(TokioIo::new(stream)).await?;
    tokio::spawn(async move {
        _ = connection.await;
        forwarding.abort();
    });
    Ok(sender)
}

/// A pod, its port and whether that has TLS. While the server sleeps, that is the stand-in, as for its Service.
async fn target(cluster: &Cluster, server: &MCPServer) -> Result<Option<(String, u16, bool)>> {
    // A client may live for days, in which the server falls asleep and wakes many times.
    let is_awake = server.active_sleep().is_none()
        || cluster.server(&server.name_any()).await?.sleep_state() == SleepState::Awake;
    let own =
        if is_awake { find(cluster.pods(server).await?, SERVING, [PLAIN_PORT, TLS_PORT]) } else { None };
    if own.is_some() {
        return Ok(own);
    }
    let [plain, secure] = [false, true].map(|has_tls| seat_ports(&server.name_any(), has_tls)[0].clone());
    Ok(find(cluster.pods_with(&format!("{ROLE_LABEL}={STAND_IN}")).await?, STAND_IN, [&plain, &secure]))
}

fn find(pods: Vec<Pod>, role: &str, [plain, secure]: [&str; 2]) -> Option<(String, u16, bool)> {
    let mut ready =
        pods.iter().filter(|pod| is_ready(pod) && pod.labels().get(ROLE_LABEL).is_some_and(|it| it == role));
    ready.find_map(|pod| {
        let mut ports =
            pod.spec.iter().flat_map(|spec| &spec.containers).flat_map(|it| it.ports.iter().flatten());
        let port = ports.find(|it| it.name.as_deref().is_some_and(|name| name == plain || name == secure))?;
        Some((pod.name_any(), port.container_port.try_into().ok()?, port.name.as_deref() == Some(secure)))
    })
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
