//! `connect`: a stdio server that passes every message, of either era, to a cluster's.

mod bridge;
mod entry;
mod session;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bridge::Bridge;
use bytes::BytesMut;
use tokio::io::AsyncReadExt;

use super::client::{Client, Credentials};
use super::client_entry::Style;
use super::cluster::Flags;
use super::output::note;
use super::verdict::Verdict;
use crate::protocol::lines::{Line, Lines};

/// How long a request waits for a replica, as during a `Recreate`. Clients commonly give up at 60 s.
const PATIENCE: Duration = Duration::from_secs(45);
/// The most that `limits.requestSize` can be.
const LONGEST_LINE: usize = 1 << 30;

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME
    name: String,
    /// Print the entry for a client's configuration instead
    #[arg(long, value_name = "CLIENT", num_args = 0..=1, require_equals = true, default_missing_value = "claude")]
    print_config: Option<Style>,
    /// In that entry give the server's URL, so that it needs neither this program nor rights in the cluster
    #[arg(long, requires = "print_config")]
    url: bool,
    #[command(flatten)]
    credentials: Credentials,
}

pub async fn run(kube: &Flags, options: Options) -> Result<Verdict> {
    if let Some(style) = options.print_config {
        return entry::print(kube, &options, style).await.map(|()| Verdict::Yes);
    }
    let bridge =
        Arc::new(Bridge::new(Client::new(kube, &options.name, options.credentials, PATIENCE).await?));
    let (mut stdin, mut lines, mut buffer) = (tokio::io::stdin(), Lines::default(), BytesMut::new());
    while stdin.read_buf(&mut buffer).await? > 0 {
        while let Some(line) = lines.next(&mut buffer, LONGEST_LINE) {
            match line {
                Line::Whole(text) if text.trim_ascii().is_empty() => {}
                Line::Whole(text) => bridge.take(text).await,
                Line::TooLong(_) => note("dropped a message of more than 1 GiB"),
            }
        }
        buffer.reserve(64 << 10);
    }
    bridge.close().await;
    Ok(Verdict::Yes)
}
