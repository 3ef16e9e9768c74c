//! A person with a credential of their own, and a stand-in for the sign-in service, which is asked every 5 s.

use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, Header};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use crate::support::issuer::{AUDIENCE, new_key, now, self_signed};
use crate::support::web;

/// Writes what the operator would mount, and gives the person's token. `delivery` is `header` or `env`, or else
/// `nobody` for an anonymous server, which has no token.
pub async fn mount(folder: &Path, delivery: &str) -> Option<String> {
    let own = rcgen::generate_simple_self_signed(["peer.mcp-operator.dev".into()]).unwrap();
    for (name, pem) in [
        ("ca.crt", own.cert.pem()),
        ("tls.crt", own.cert.pem()),
        ("tls.key", own.signing_key.serialize_pem()),
    ] {
        std::fs::write(folder.join(name), pem).unwrap();
    }
    if delivery == "nobody" {
        let policy = json!({"allowedOrigins": [], "anonymous": true, "requestSize": 8 << 20, "responseSize": 64 << 20, "timeoutMs": 300_000});
        std::fs::write(folder.join("policy.json"), policy.to_string()).unwrap();
        return None;
    }
    let ((acceptor, pem), listener) =
        (self_signed("127.0.0.1"), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (key, end, certificate) =
        (new_key(), now() + 3600, CertificateDer::from_pem_slice(pem.as_bytes()).unwrap());
    let broker = json!({
        "issuer": "https://sign-in.example.com",
        "address": listener.local_addr().unwrap(),
        "jwks": {"keys": [Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap()]},
        "certificates": [data_encoding::HEXLOWER.encode(digest(&SHA256, &certificate).as_ref())],
    });
    let answer =
        json!({"ok": {"until": end, "credential": {"value": "x".repeat(40), "issued": 0}}}).to_string();
    web::serve(listener, Some(acceptor), move |_| (200, answer.clone().into()));
    let policy = json!({
        "allowedOrigins": [], "anonymous": false, "requestSize": 8 << 20, "responseSize": 64 << 20, "timeoutMs": 300_000,
        "auth": {"apiKeys": [], "oidc": [], "scopeImplies": {}, "resource": AUDIENCE},
        "signIn": {"broker": broker, "server": "MCPServer/dev/echo", "admits": {"groups": ["staff"]}},
        "personalCredential": {"service": "forge", delivery: "Authorization"},
    });
    std::fs::write(folder.join("policy.json"), policy.to_string()).unwrap();
    let claims = json!({
        "iss": broker["issuer"], "aud": AUDIENCE, "sub": "00u1abcdefghijklmnop", "iat": now(), "exp": end, "jti": "0".repeat(16), "server": "MCPServer/dev/echo",
        "grant": "0".repeat(24), "name": "ada@example.com", "client_id": "https://claude.ai/oauth/claude-code-client-metadata", "groups": ["staff"],
    });
    jsonwebtoken::encode(
        &Header { typ: Some("at+jwt".into()), ..Header::new(Algorithm::ES256) },
        &claims,
        &key,
    )
    .ok()
}
