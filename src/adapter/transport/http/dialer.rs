//! Opening a connection to an HTTP server, with TLS if it has that, and only where the policy lets it be.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CertificateError, ClientConfig, RootCertStore};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use crate::adapter::core::limits;
use crate::adapter::core::live_policy::LivePolicy;
use crate::contract::{CA_VARIABLE, Fault, PEER_NAME, Place, Policy, Remotes};

pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub struct Dialer {
    place: Place,
    port: u16,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    /// Whether the way may be long, or lead nowhere.
    pub is_remote: bool,
    /// Has the installation's word on remote servers. An adapter that runs alone is bound by none.
    guard: Option<LivePolicy>,
}

impl Dialer {
    /// For a server beside the adapter.
    pub fn local(url: &Url) -> Result<Self> {
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "the upstream must be an http:// or https:// URL, such as http://localhost:3000/mcp"
        );
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.').into();
        let (place, port) = (Place { host, is_https: false }, url.port_or_known_default().unwrap_or(80));
        Ok(Self { place, port, tls: None, is_remote: false, guard: None })
    }

    /// `ca` has the certificates to trust, or is empty for the public ones.
    pub fn remote(url: &Url, ca: &str, guard: Option<LivePolicy>) -> Result<Self> {
        let mut dialer = Self { is_remote: true, guard, ..Self::local(url)? };
        if url.scheme() == "https" {
            let name = dialer.place.host.clone().try_into().context("the URL's host is not a valid name")?;
            let config = ClientConfig::builder_with_provider(default_provider().into())
                .with_safe_default_protocol_versions()?;
            let config = config.with_root_certificates(roots(ca)?).with_no_client_auth();
            (dialer.place.is_https, dialer.tls) = (true, Some((Arc::new(config).into(), name)));
        }
        Ok(dialer)
    }

    /// For another adapter, which proves by `tls` that it is the one that is meant.
    pub fn peer(url: &Url, tls: ClientConfig) -> Result<Self> {
        Ok(Self {
            tls: Some((Arc::new(tls).into(), PEER_NAME.try_into()?)),
            is_remote: true,
            ..Self::local(url)?
        })
    }

    /// Also gives what ends once the policy no longer allows this connection.
    pub async fn connect(&self) -> Result<(Stream, impl Future<Output = ()> + use<>), Fault> {
        let stream = if self.is_remote {
            self.connect_afar().await?
        } else {
            TcpStream::connect((&*self.place.host, self.port)).await.map_err(|_| Fault::Unreachable)?
        };
        let address = stream.set_nodelay(true).and_then(|()| stream.peer_addr());
        let forbidden = self.until_forbidden(address.map_err(|_| Fault::Unreachable)?.ip());
        let Some((connector, name)) = &self.tls else { return Ok((Either::Left(stream), forbidden)) };
        let secured = timeout(limits::REMOTE_CONNECT, connector.connect(name.clone(), stream)).await;
        let secured = secured.map_err(|_| Fault::Unreachable)?.map_err(|error| insecure(&error))?;
        Ok((Either::Right(Box::new(secured)), forbidden))
    }

    /// The name is looked up once, so the address that was checked is the one that is dialled.
    async fn connect_afar(&self) -> Result<TcpStream, Fault> {
        let rules = || self.guard.as_ref().map(|guard| guard.read(remotes));
        let mut name = self.place.host.clone();
        if let Some(rules) = rules() {
            rules.check_name(&self.place).map_err(Fault::NotAllowed)?;
            name = rules.lookup_name(&self.place);
        }
        let found = timeout(limits::ANSWER_TIMEOUT, lookup_host((name, self.port))).await;
        let addresses = Vec::from_iter(found.ok().and_then(Result::ok).ok_or(Fault::NoAddress)?);
        if let Some(rules) = rules() {
            addresses
                .iter()
                .try_for_each(|it| rules.check(&self.place, it.ip()))
                .map_err(Fault::NotAllowed)?;
        }
        for address in of_each_family(&addresses) {
            if let Ok(Ok(stream)) = timeout(limits::REMOTE_CONNECT, TcpStream::connect(address)).await {
                keep_alive(&stream);
                return Ok(stream);
            }
        }
        Err(Fault::Unreachable)
    }

    fn until_forbidden(&self, address: IpAddr) -> impl Future<Output = ()> + use<> {
        let guarded = self.guard.as_ref().map(|guard| (guard.subscribe(), self.place.clone()));
        async move {
            match guarded {
                Some((mut policy, place)) => {
                    _ = policy.wait_for(|it| remotes(&it.policy).check(&place, address).is_err()).await
                }
                None => std::future::pending().await,
            }
        }
    }

    /// Waits for a policy under which the server may be somewhere else.
    pub async fn rules_changed(&self) {
        let Some(guard) = &self.guard else { return std::future::pending().await };
        let before = guard.read(remotes);
        _ = guard.subscribe().wait_for(|it| remotes(&it.policy) != before).await;
    }
}

fn remotes(policy: &Policy) -> Remotes {
    policy.remotes.clone().unwrap_or_default()
}

/// The first few of each, since a network often has a way to only one.
fn of_each_family(addresses: &[SocketAddr]) -> Vec<SocketAddr> {
    let first = addresses.first().map(SocketAddr::is_ipv4);
    let some = |is_same: bool| {
        let family = addresses.iter().filter(move |it| (Some(it.is_ipv4()) == first) == is_same);
        family.take(limits::REMOTE_ADDRESSES / 2).copied()
    };
    some(true).chain(some(false)).collect()
}

/// A NAT on the way forgets a quiet stream, and tells neither end.
fn keep_alive(stream: &TcpStream) {
    use rustix::net::sockopt;
    _ = sockopt::set_socket_keepalive(stream, true);
    _ = sockopt::set_tcp_keepidle(stream, limits::REMOTE_PROBE_INTERVAL);
    _ = sockopt::set_tcp_keepintvl(stream, limits::PROBE_INTERVAL);
}

fn roots(own: &str) -> Result<RootCertStore> {
    let (mut roots, installation) = (RootCertStore::empty(), std::env::var(CA_VARIABLE).unwrap_or_default());
    if own.is_empty() {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    for certificate in
        CertificateDer::pem_slice_iter(if own.is_empty() { &installation } else { own }.as_bytes())
    {
        let added = certificate.map_err(anyhow::Error::from).and_then(|it| Ok(roots.add(it)?));
        added.context(
            "a certificate in spec.remote.ca or the chart's ca cannot be read: paste it whole, in PEM",
        )?;
    }
    Ok(roots)
}

/// The library's own words would quote the certificate.
fn insecure(error: &io::Error) -> Fault {
    use CertificateError::*;
    let cause = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(flaw)) => match flaw {
            UnknownIssuer | BadSignature => "its certificate is from an unknown authority",
            NotValidForName | NotValidForNameContext { .. } => "its certificate is for another name",
            Expired | ExpiredContext { .. } => "its certificate has expired",
            _ => "its certificate is not valid",
        },
        Some(rustls::Error::InvalidMessage(_)) => "it does not speak TLS at that port",
        Some(_) => "it refused the TLS handshake",
        None => return Fault::Unreachable,
    };
    Fault::Certificate(cause.into())
}
