//! Asking the broker, over mutual TLS.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::adapter::core::limits;
use crate::adapter::core::live_policy::{InForce, LivePolicy};
use crate::contract::{Answer, Keys, PERSON_PATH, PeerTls, Question};

const LONGEST_ANSWER: usize = 64 << 10;

pub struct BrokerClient {
    policy: LivePolicy,
    way: Mutex<Option<Way>>,
    is_down: AtomicBool,
}

/// It is kept, with its connections, for as long as both ends have the same certificates.
struct Way {
    keys: Arc<Keys>,
    certificates: Vec<String>,
    tls: PeerTls,
}

impl BrokerClient {
    pub fn new(policy: LivePolicy) -> Self {
        Self { policy, way: Mutex::default(), is_down: AtomicBool::new(false) }
    }

    pub async fn ask(&self, question: Question) -> Answer {
        let answer =
            timeout(limits::CREDENTIAL_PATIENCE, self.post(question)).await.context("it timed out").flatten();
        match (self.is_down.swap(answer.is_err(), Ordering::Relaxed), &answer) {
            (false, Err(error)) => {
                tracing::warn!("cannot reach the sign-in service, so revocations are not seen: {error:#}")
            }
            (true, Ok(_)) => tracing::info!("the sign-in service is back"),
            _ => {}
        }
        answer.unwrap_or_else(|_| {
            Answer::Unavailable("The sign-in service cannot be reached: try again shortly".into())
        })
    }

    async fn post(&self, question: Question) -> Result<Answer> {
        let InForce { policy, keys } = self.policy.now();
        let own = policy.sign_in.as_ref().context("the policy names none")?;
        let tls = self.tls(keys, &own.broker.certificates)?;
        let body = Bytes::from(serde_json::to_vec(&Question { server: own.server.clone(), ..question })?);
        let attempt = || tls.post(&own.broker.address, PERSON_PATH, body.clone(), LONGEST_ANSWER);
        // A new connection may lead to another replica.
        match attempt().await {
            Err(_) => attempt().await,
            answer => answer,
        }
    }

    fn tls(&self, keys: Arc<Keys>, certificates: &[String]) -> Result<PeerTls> {
        let mut way = self.way.lock();
        if let Some(way) = way.as_ref().filter(|it| it.keys == keys && it.certificates == certificates) {
            return Ok(way.tls.clone());
        }
        let tls = keys.tls_toward(certificates)?;
        Ok(way.insert(Way { keys, certificates: certificates.into(), tls }).tls.clone())
    }
}
