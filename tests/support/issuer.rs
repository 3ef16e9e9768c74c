//! A small OIDC issuer behind TLS, which signs whatever a test asks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const AUDIENCE: &str = "https://mcp.example.com/mcp";

pub fn now() -> u64 {
    jsonwebtoken::get_current_timestamp()
}

pub fn new_key() -> EncodingKey {
    EncodingKey::from_ec_der(
        EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new())
            .unwrap()
            .as_ref(),
    )
}

pub fn sign(algorithm: Algorithm, key_id: &str, key: &EncodingKey, claims: &Value) -> String {
    let mut header = Header::new(algorithm);
    header.kid = Some(key_id.into());
    jsonwebtoken::encode(&header, claims, key).unwrap()
}

/// A TLS server's configuration for `host`, and its certificate in PEM.
pub fn self_signed(host: &str) -> (tokio_rustls::TlsAcceptor, String) {
    // Behind a proxy, npm checks a host that is an address against the second name.
    let names = [host, "localhost"].map(String::from);
    let (key, mut params) =
        (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new(names).unwrap());
    // Of trusted certificates with one name, OpenSSL tries only the first.
    params.distinguished_name.push(rcgen::DnType::CommonName, fastrand::u64(..).to_string());
    let certificate = params.self_signed(&key).unwrap();
    let tls =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = tls.with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    (Arc::new(tls.unwrap()).into(), certificate.pem())
}

pub struct Issuer {
    pub url: String,
    pub ca: String,
    key: Mutex<(usize, EncodingKey)>,
    pub is_down: AtomicBool,
    pub requests: AtomicUsize,
}

impl Issuer {
    pub async fn start(ip: &str) -> Arc<Self> {
        let ((acceptor, ca), listener) = (self_signed(ip), TcpListener::bind((ip, 0)).await.unwrap());
        let url = format!("https://{}/tenant", listener.local_addr().unwrap());
        let issuer = Arc::new(Self {
            url,
            ca,
            key: Mutex::new((0, new_key())),
            is_down: false.into(),
            requests: 0.into(),
        });
        let served = issuer.clone();
        super::web::serve(listener, Some(acceptor), move |request| served.answer(request.uri().path()));
        issuer
    }

    fn answer(&self, path: &str) -> (u16, bytes::Bytes) {
        self.requests.fetch_add(1, Ordering::Relaxed);
        let (status, body) = match path {
            _ if self.is_down.load(Ordering::Relaxed) => (503, Value::Null),
            "/tenant/.well-known/openid-configuration" => {
                (200, json!({"issuer": self.url, "jwks_uri": format!("{}/keys", self.url)}))
            }
            "/tenant/keys" => {
                let (id, key) = &*self.key.lock();
                let mut jwk = json!(Jwk::from_encoding_key(key, Algorithm::ES256).unwrap());
                jwk["kid"] = id.to_string().into();
                (200, json!({"keys": [jwk, {"kty": "oct", "kid": "shared", "k": "c2hhcmVk"}]}))
            }
            _ => (404, Value::Null),
        };
        (status, body.to_string().into())
    }

    pub fn rotate(&self) {
        let mut key = self.key.lock();
        *key = (key.0 + 1, new_key());
    }

    /// An entry of `auth.oidc` named `corp`, with these further fields.
    pub fn provider(&self, fields: &str) -> String {
        format!(
            "{{name: corp, issuer: '{}', audiences: ['{AUDIENCE}'], ca: {}, {fields}}}",
            self.url,
            json!(self.ca)
        )
    }

    /// The claims of a good token for `ada`, with these in their place. A null removes one.
    pub fn claims(&self, changes: Value) -> Value {
        let mut claims = json!({"iss": self.url, "aud": AUDIENCE, "sub": "ada", "exp": now() + 3600});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        claims
    }

    pub fn token(&self, changes: Value) -> String {
        let (id, key) = &*self.key.lock();
        sign(Algorithm::ES256, &id.to_string(), key, &self.claims(changes))
    }
}
