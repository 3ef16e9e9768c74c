//! The wall clock, randomness, and the request to stop.

use std::time::SystemTime;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The Unix time.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// A number that no other replica, and no later one at the same address, will pick.
pub fn random() -> u64 {
    u64::from_ne_bytes(random_bytes())
}

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has randomness");
    bytes
}

/// So many random bytes, in hexadecimal.
pub fn random_text<const N: usize>() -> String {
    data_encoding::HEXLOWER.encode(&random_bytes::<N>())
}

pub fn on_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
