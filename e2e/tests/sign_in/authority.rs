//! An OIDC provider, an OAuth service and a hosted server's metadata in one, which misbehaves on request.
//! Each of its refresh tokens works once.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey};
use parking_lot::{Mutex, MutexGuard};
use reqwest::Url;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::program::{Fields, challenge_of, fields_of};
use crate::cluster::NODE;
use crate::support::issuer::{new_key, now, sign};
use crate::support::tls::Front;

/// Every token begins with it, so that a leak can be looked for.
pub const SECRET: &str = "s3cr3t";

#[derive(Default)]
pub struct State {
    /// By user, in the ID token and in userinfo.
    pub claims: HashMap<String, Value>,
    pub userinfo: HashMap<String, Value>,
    pub lifetime: u64,
    pub is_down: bool,
    pub gives_no_refresh_token: bool,
    /// By path, served as it is. A string is where to redirect to.
    pub documents: HashMap<String, Value>,
    /// Each path, with its form.
    pub requests: Vec<(String, Fields)>,
    /// Each with its user.
    pub refresh_tokens: HashMap<String, String>,
    access_tokens: HashMap<String, String>,
    codes: HashMap<String, (String, Fields)>,
}

pub struct Authority {
    pub url: String,
    name: &'static str,
    key: EncodingKey,
    state: Mutex<State>,
}

impl Authority {
    pub async fn start(name: &'static str) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self::serve(name, format!("http://{}", listener.local_addr().unwrap()), listener)
    }

    /// One that pods can reach, and its certificate.
    pub async fn with_tls(name: &'static str) -> (Arc<Self>, String) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let front = Front::start(NODE, &format!("http://{}", listener.local_addr().unwrap())).await;
        (Self::serve(name, front.url.trim_end_matches('/').into(), listener), front.ca)
    }

    fn serve(name: &'static str, url: String, listener: TcpListener) -> Arc<Self> {
        let state = State { lifetime: 3600, ..State::default() };
        let authority = Arc::new(Self { url, name, key: new_key(), state: Mutex::new(state) });
        let served = authority.clone();
        let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
            let served = served.clone();
            async move {
                let (head, body) = request.into_parts();
                let form =
                    serde_urlencoded::from_bytes(&body.collect().await?.to_bytes()).unwrap_or_default();
                let authorization = head.headers.get("authorization").map_or("", |it| it.to_str().unwrap());
                let (status, body) = served.answer(head.uri.path(), authorization, form);
                let response = http::Response::builder()
                    .status(status)
                    .header("location", body.as_str().unwrap_or_default());
                anyhow::Ok(response.body(Full::<bytes::Bytes>::from(body.to_string()))?)
            }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), service.clone()),
                );
            }
        });
        authority
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn count(&self, grant_type: &str) -> usize {
        self.state()
            .requests
            .iter()
            .filter(|(_, form)| form.get("grant_type").is_some_and(|it| it.ends_with(grant_type)))
            .count()
    }

    /// Where it sends a browser whose user is signed in, with no question asked.
    pub fn approve(&self, url: &Url, user: &str) -> Url {
        let (asked, code) = (fields_of(url), fastrand::u64(..).to_string());
        let back = Url::parse_with_params(
            &asked["redirect_uri"],
            [("code", &code), ("state", &asked["state"]), ("iss", &self.url)],
        );
        self.state().codes.insert(code, (user.into(), asked));
        back.unwrap()
    }

    fn answer(&self, path: &str, authorization: &str, form: Fields) -> (u16, Value) {
        let (mut state, url) = (self.state(), &self.url);
        state.requests.push((path.into(), form.clone()));
        let document = match path {
            _ if state.is_down => return (503, Value::Null),
            _ if let Some(document) = state.documents.get(path) => {
                return (if document.is_string() { 302 } else { 200 }, document.clone());
            }
            "/.well-known/openid-configuration" => json!({
                "issuer": url, "authorization_endpoint": format!("{url}/authorize"), "token_endpoint": format!("{url}/token"),
                "jwks_uri": format!("{url}/keys"), "userinfo_endpoint": format!("{url}/userinfo"),
                "registration_endpoint": format!("{url}/register"), "revocation_endpoint": format!("{url}/revoke"),
                "code_challenge_methods_supported": ["S256"], "authorization_response_iss_parameter_supported": true,
            }),
            "/.well-known/oauth-protected-resource/mcp" => {
                json!({"resource": format!("{url}/mcp"), "authorization_servers": [url]})
            }
            "/keys" => {
                let mut jwk = json!(Jwk::from_encoding_key(&self.key, Algorithm::ES256).unwrap());
                jwk["kid"] = "1".into();
                json!({"keys": [jwk]})
            }
            "/register" => json!({"client_id": "registered", "client_secret": format!("{SECRET}-client")}),
            "/revoke" => json!({}),
            "/userinfo" => {
                let user = &state.access_tokens[authorization.trim_start_matches("Bearer ")];
                with(json!({"sub": user}), state.userinfo.get(user))
            }
            "/token" => {
                return self
                    .tokens(&mut state, authorization, &form)
                    .map_or((400, json!({"error": "invalid_grant", "error_description": SECRET})), |it| {
                        (200, it)
                    });
            }
            _ => return (404, Value::Null),
        };
        (200, document)
    }

    fn tokens(&self, state: &mut State, authorization: &str, form: &Fields) -> Option<Value> {
        let secret = format!("{SECRET}-client");
        assert!(
            form.get("client_secret") == Some(&secret)
                || authorization == format!("Basic {}", BASE64_STANDARD.encode(format!("mcp:{secret}")))
        );
        let (user, nonce) = match form["grant_type"].as_str() {
            "authorization_code" => {
                let (user, asked) = state.codes.remove(&form["code"])?;
                assert_eq!(
                    [&asked["code_challenge"], &asked["redirect_uri"]],
                    [&challenge_of(&form["code_verifier"]), &form["redirect_uri"]]
                );
                (user, asked.get("nonce").cloned())
            }
            "refresh_token" => (state.refresh_tokens.remove(&form["refresh_token"])?, None),
            _ => (format!("{}@{}", state.access_tokens.get(&form["subject_token"])?, form["audience"]), None),
        };
        let access = format!("{SECRET}-{}-{user}-{}", self.name, state.access_tokens.len());
        let refresh = (!state.gives_no_refresh_token).then(|| format!("{access}-refresh"));
        state.access_tokens.insert(access.clone(), user.clone());
        state.refresh_tokens.extend(refresh.clone().map(|it| (it, user.clone())));
        let usual = json!({"iss": self.url, "aud": "mcp", "exp": now() + 600, "nonce": nonce, "sub": user, "email": format!("{user}@example.com"), "groups": ["staff", "unnamed"]});
        let id_token = sign(Algorithm::ES256, "1", &self.key, &with(usual, state.claims.get(&user)));
        Some(
            json!({"access_token": access, "refresh_token": refresh, "expires_in": state.lifetime, "id_token": id_token}),
        )
    }
}

/// Member by member, at any depth. A null removes one.
pub fn with(mut value: Value, changes: Option<&Value>) -> Value {
    let (Some(members), Some(Value::Object(changes))) = (value.as_object_mut(), changes) else {
        return changes.cloned().unwrap_or(value);
    };
    for (name, change) in changes {
        let changed = with(members.remove(name).unwrap_or_default(), Some(change));
        members.extend((!changed.is_null()).then(|| (name.clone(), changed)));
    }
    value
}
