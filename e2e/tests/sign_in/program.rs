//! An OAuth client.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqwest::Url;
use serde_json::{Value, json};

use super::browser::{Browser, Page};
use super::rig::resource;
use super::rig::{ISSUER, Site};
use crate::support::Request;

pub type Fields = BTreeMap<String, String>;

pub const REDIRECT: &str = "http://127.0.0.1:1/back";
const VERIFIER: &str = "a-verifier-that-is-long-enough-for-the-specification";

pub fn fields_of(url: &Url) -> Fields {
    url.query_pairs().into_owned().collect()
}

pub fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))
}

pub fn form(fields: &[(&str, &str)]) -> Request {
    Request::post(Value::Null)
        .header("content-type", "application/x-www-form-urlencoded")
        .text(serde_urlencoded::to_string(fields).unwrap())
}

/// The `usual` ones with these `changes`, of which an empty one leaves its field out.
fn changed<'f>(usual: &[(&'f str, &'f str)], changes: &[(&'f str, &'f str)]) -> Vec<(&'f str, &'f str)> {
    BTreeMap::from_iter(usual.iter().chain(changes).copied())
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

#[derive(Clone, Debug)]
pub struct Tokens {
    pub access: String,
    pub refresh: String,
}

impl Tokens {
    pub fn claims(&self) -> Value {
        jsonwebtoken::dangerous::insecure_decode(&self.access).unwrap().claims
    }
}

pub struct Program<'r> {
    site: &'r dyn Site,
    pub id: String,
    resource: String,
}

impl<'r> Program<'r> {
    pub async fn register(site: &'r dyn Site, server: &str) -> Self {
        let metadata =
            json!({"client_name": "Notebook", "redirect_uris": [REDIRECT], "grant_types": ["unknown"]});
        let registered = site.send(Request::post(metadata), "/register").await.last().await;
        Self { site, id: registered["client_id"].as_str().unwrap().into(), resource: resource(server) }
    }

    pub fn url(&self, changes: &[(&str, &str)]) -> String {
        let challenge = challenge_of(VERIFIER);
        let usual = [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", REDIRECT),
            ("state", "own"),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("resource", &self.resource),
        ];
        Url::parse_with_params(&format!("{ISSUER}/authorize"), changed(&usual, changes)).unwrap().into()
    }

    /// Whatever comes after the provider.
    pub async fn allowed(&self, browser: &mut Browser<'_>, changes: &[(&str, &str)]) -> Page {
        let consent = browser.open(&self.url(changes)).await;
        browser.press(&consent, "Allow").await
    }

    /// The person presses these buttons after the provider.
    pub async fn sign_in(&self, user: &'static str, buttons: &[&str]) -> Tokens {
        let mut browser = Browser::of(self.site, user);
        let mut page = self.allowed(&mut browser, &[]).await;
        for button in buttons {
            page = browser.press(&page, button).await;
        }
        self.redeem(&page.answer()["code"], &[]).await.unwrap()
    }

    pub async fn redeem(&self, code: &str, changes: &[(&str, &str)]) -> Result<Tokens, (u16, Value)> {
        let usual = [
            ("grant_type", "authorization_code"),
            ("client_id", &self.id),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", REDIRECT),
            ("resource", &self.resource),
        ];
        self.tokens(&changed(&usual, changes)).await
    }

    pub async fn refresh(&self, tokens: &Tokens) -> Result<Tokens, (u16, Value)> {
        self.tokens(&[
            ("grant_type", "refresh_token"),
            ("client_id", &self.id),
            ("refresh_token", &tokens.refresh),
        ])
        .await
    }

    /// The error has the status and OAuth's code.
    async fn tokens(&self, fields: &[(&str, &str)]) -> Result<Tokens, (u16, Value)> {
        let reply = self.site.send(form(fields), "/token").await;
        let (status, answer) = (reply.status, reply.last().await);
        let text =
            |name: &str| answer[name].as_str().map(String::from).ok_or((status, answer["error"].clone()));
        Ok(Tokens { access: text("access_token")?, refresh: text("refresh_token")? })
    }
}

pub fn invalid_grant() -> (u16, Value) {
    (400, "invalid_grant".into())
}
