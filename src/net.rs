//! Listening, for both programs.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

/// `[::]` takes both families, and stands for `0.0.0.0` on a machine with no IPv6.
pub async fn bind(address: SocketAddr) -> Result<TcpListener> {
    let everywhere = address.ip().is_unspecified().then(|| (Ipv4Addr::UNSPECIFIED, address.port()).into());
    let candidates: Vec<SocketAddr> = std::iter::once(address).chain(everywhere).collect();
    TcpListener::bind(&candidates[..]).await.with_context(|| format!("cannot listen on {address}"))
}
