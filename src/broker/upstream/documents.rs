//! Clients whose id is the URL of their metadata document.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::ensure;
use http::Method;
use parking_lot::Mutex;
use reqwest::Url;
use tokio::time::Instant;

use super::http::{Http, send};
use crate::broker::core::clients::{Client, Voucher};
use crate::broker::core::limits;
use crate::broker::core::refusal::{Cause, Result};

/// The least time between two fetches from one host.
const PAUSE: Duration = Duration::from_secs(1);

pub struct Documents {
    http: Http,
    known: Mutex<HashMap<Url, (Client, Instant)>>,
    last_fetches: Mutex<HashMap<String, Instant>>,
}

impl Documents {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self { http: Http::new("")?, known: Mutex::default(), last_fetches: Mutex::default() })
    }

    /// Anyone can ask for any URL of a listed host, so nothing of a failure is shown.
    pub async fn client(&self, url: Url) -> Result<Client> {
        let known = |age| {
            self.known.lock().get(&url).filter(|(_, fetched)| fetched.elapsed() < age).map(|it| it.0.clone())
        };
        if let Some(client) = known(limits::DOCUMENT_FRESH) {
            return Ok(client);
        }
        if !self.take_turn(url.authority()) {
            return known(limits::DOCUMENT_STANDS).ok_or_else(|| {
                Cause::Busy
                    .saying("The program's description cannot be fetched just now. Load this page again")
            });
        }
        match self.fetch(&url).await {
            Ok(client) => self.keep(url.clone(), client),
            Err(error) => tracing::info!("cannot use a client's metadata document: {error:#}"),
        }
        known(limits::DOCUMENT_STANDS).ok_or_else(|| {
            Cause::InvalidClient.saying(format!("The program's description at {:.200} cannot be used. An administrator can list the program in the chart's signIn.clients.known", url.as_str()))
        })
    }

    fn take_turn(&self, host: &str) -> bool {
        let mut last = self.last_fetches.lock();
        let is_free = last.get(host).is_none_or(|it| it.elapsed() >= PAUSE);
        last.extend(is_free.then(|| (host.into(), Instant::now())));
        is_free
    }

    async fn fetch(&self, url: &Url) -> anyhow::Result<Client> {
        let (status, document) = send(
            self.http.request(Method::GET, url.as_str())?.timeout(limits::DOCUMENT_TIMEOUT),
            limits::DOCUMENT,
        )
        .await?;
        ensure!(
            status == 200 && document["client_id"] == url.as_str(),
            "{url} answered {status}, and not with itself as client_id"
        );
        Ok(Client::described(&document, Voucher::Host(url.authority().into())))
    }

    fn keep(&self, url: Url, client: Client) {
        let mut known = self.known.lock();
        let oldest = known.iter().min_by_key(|(_, (_, fetched))| *fetched).map(|(url, _)| url.clone());
        if let Some(oldest) = oldest.filter(|_| known.len() >= limits::DOCUMENTS) {
            known.remove(&oldest);
        }
        known.insert(url, (client, Instant::now()));
    }
}
