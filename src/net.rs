//! Listening.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;

/// Connections that wait to be accepted. Past Tokio's 128, each client of a burst would lose a second.
const BACKLOG: i32 = 4096;

/// `[::]` takes both families, and stands for `0.0.0.0` on a machine with no IPv6.
pub async fn bind(address: SocketAddr) -> Result<TcpListener> {
    let everywhere = address.ip().is_unspecified().then(|| (Ipv4Addr::UNSPECIFIED, address.port()).into());
    let candidates: Vec<SocketAddr> = std::iter::once(address).chain(everywhere).collect();
    let listener =
        TcpListener::bind(&candidates[..]).await.with_context(|| format!("cannot listen on {address}"))?;
    rustix::net::listen(&listener, BACKLOG)?;
    Ok(listener)
}

/// The usual soft limit of 1024 descriptors is far below what one port takes.
pub fn allow_many_connections() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
