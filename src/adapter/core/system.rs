//! The wall clock, and randomness.

use std::time::SystemTime;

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
