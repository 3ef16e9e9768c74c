//! OIDC tokens.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use base64::Engine;
use http::Method;
use jsonwebtoken::{Algorithm, EncodingKey};
use serde_json::{Value, json};

use crate::harness::{Adapter, Setup};
use crate::support::clients::{Balancer, Session};
use crate::support::issuer::{AUDIENCE, Issuer, new_key, now, sign};
use crate::support::{Request, eventually, require};

pub const EVERYTHING: &str = "access: [{everyone: true, tools: ['*']}]";
const CALLER: &str = "dev.mcp-operator/caller";

/// An adapter that trusts a new issuer, with further fields for the provider and for the spec.
pub async fn guarded(kind: &str, provider: &str, spec: &str) -> (Adapter, Arc<Issuer>) {
    trusting(Setup::new(kind), provider, spec).await
}

pub async fn trusting(setup: Setup, provider: &str, spec: &str) -> (Adapter, Arc<Issuer>) {
    let issuer = Issuer::start("127.0.0.1").await;
    let auth = format!(
        "oidc: [{}], resource: '{AUDIENCE}', scopeImplies: {{write: [read]}}",
        issuer.provider(provider)
    );
    (setup.spec(&format!("auth: {{{auth}}}, {spec}")).ready().await, issuer)
}

async fn inspect(adapter: &Adapter, token: &str) -> Value {
    adapter.send(Request::tool("inspect", json!({})).bearer(token)).await.value().await
}

async fn status(adapter: &Adapter, token: &str) -> u16 {
    adapter.send(Request::tool("echo", json!({})).bearer(token)).await.status
}

#[tokio::test]
async fn every_bad_token_is_refused_with_its_cause() {
    let (adapter, issuer) = guarded("", "", EVERYTHING).await;
    let (claims, encode) = (issuer.claims(json!({})), |part: &Value| {
        base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(part.to_string())
    });
    let shared = EncodingKey::from_secret(b"shared").unwrap();
    for (token, cause) in [
        (format!("{}.{}.", encode(&json!({"alg": "none"})), encode(&claims)), "nor a signed JWT"),
        (sign(Algorithm::ES256, "0", &new_key(), &claims), "not signed by a key of its issuer"),
        (sign(Algorithm::HS256, "0", &shared, &claims), "not signed by a key of its issuer"),
        (sign(Algorithm::HS256, "shared", &shared, &claims), "not signed by a key of its issuer"),
        (issuer.token(json!({"aud": null})), "needs an audience"),
        (issuer.token(json!({"aud": 7})), "audience"),
        (issuer.token(json!({"aud": []})), "audience"),
        (issuer.token(json!({"aud": "https://other.example.com/mcp"})), "another audience"),
        (issuer.token(json!({"exp": null})), "an expiry"),
        (issuer.token(json!({"exp": now() - 600})), "has expired"),
        (issuer.token(json!({"nbf": now() + 600})), "not valid yet"),
        (issuer.token(json!({"iss": "https://other.example.com"})), "does not trust"),
        (issuer.token(json!({"sub": null})), "its subject"),
        (issuer.token(json!({"nonce": "n"})), "is an ID token"),
    ] {
        let (status, _, message) =
            adapter.send(Request::tool("crash", json!({})).bearer(&token)).await.error().await;
        assert!(status == 401 && message.contains(cause), "{cause}: {message}");
    }
    assert_eq!(status(&adapter, &issuer.token(json!({"aud": ["other", AUDIENCE]}))).await, 200);
    assert_eq!(adapter.counter("mcp_adapter_process_starts_total").await, 1);
}

#[tokio::test]
async fn the_challenges_lead_to_the_metadata_and_to_the_missing_scope() {
    let (adapter, issuer) =
        guarded("", "advertisedScopes: [read]", "access: [{scopes: [write], tools: [echo]}]").await;
    let metadata = r#"resource_metadata="https://mcp.example.com/.well-known/oauth-protected-resource/mcp""#;
    let anonymous = adapter.send(Request::tool("echo", json!({}))).await;
    assert_eq!(
        (anonymous.status, anonymous.header("www-authenticate")),
        (401, Some(&*format!(r#"Bearer scope="read", {metadata}"#)))
    );
    let narrow =
        adapter.send(Request::tool("echo", json!({})).bearer(&issuer.token(json!({"scope": "read"})))).await;
    let step_up = format!(r#"Bearer error="insufficient_scope", scope="read write", {metadata}"#);
    assert_eq!((narrow.status, narrow.header("www-authenticate")), (403, Some(&*step_up)));

    let document = Request::bare(Method::GET)
        .send(&adapter.url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp"))
        .await
        .last()
        .await;
    let expected = json!({"resource": AUDIENCE, "authorization_servers": [issuer.url], "scopes_supported": ["read"], "bearer_methods_supported": ["header"]});
    assert_eq!(document, expected);
}

#[tokio::test]
async fn scopes_are_asked_for_from_the_first_sign_in_and_meet_their_short_names() {
    let rules = format!(
        "access: [{{scopes: ['{AUDIENCE}/see'], tools: [echo]}}, {{scopes: ['{AUDIENCE}/do'], tools: [work]}}]"
    );
    let (adapter, issuer) = guarded("", "claims: {scopes: scp}", &rules).await;
    let (token, both) =
        (issuer.token(json!({"scp": "see"})), format!(r#"scope="{AUDIENCE}/do {AUDIENCE}/see""#));
    let work = Request::tool("work", json!({}));
    for (call, refusal) in [(work.clone(), 401), (work.bearer(&token), 403)] {
        let reply = adapter.send(call).await;
        let challenge = reply.header("www-authenticate").unwrap();
        assert!(reply.status == refusal && challenge.contains(&both), "{challenge}");
    }
    assert_eq!(status(&adapter, &token).await, 200);
}

#[tokio::test]
async fn the_common_providers_claims_give_the_right_scopes_and_groups() {
    for (names, claims, subject) in [
        (
            "{subject: oid, scopes: 'scp, roles'}",
            json!({"oid": "0-1", "scp": "write x", "groups": ["sales"]}),
            "0-1",
        ),
        (
            "{subject: oid, scopes: 'scp, roles'}",
            json!({"oid": "0-2", "roles": ["write", "x"], "groups": ["sales"]}),
            "0-2",
        ),
        ("{scopes: scp}", json!({"scp": ["write", "x"], "groups": "sales"}), "ada"),
        (
            "{groups: realm_access.roles}",
            json!({"scope": "x write", "realm_access": {"roles": ["sales"]}}),
            "ada",
        ),
    ] {
        let (adapter, issuer) =
            guarded("--listen 127.0.0.1:0", &format!("claims: {names}"), EVERYTHING).await;
        let token = issuer.token(claims);
        let seen = inspect(&adapter, &token).await;
        assert_eq!(
            seen["meta"][CALLER],
            json!({"method": "oidc", "provider": "corp", "subject": subject, "groups": ["sales"], "scopes": ["read", "write", "x"]})
        );
        assert!(!seen.to_string().contains(&token), "the server saw the token");
    }
}

#[tokio::test]
async fn keys_rotate_survive_an_outage_and_cannot_be_asked_for_in_a_flood() {
    let (adapter, issuer) = guarded("", "", EVERYTHING).await;
    let (old, began) = (issuer.token(json!({})), std::time::Instant::now());
    for id in 0..100 {
        assert_eq!(
            status(
                &adapter,
                &sign(Algorithm::ES256, &format!("unknown-{id}"), &new_key(), &issuer.claims(json!({})))
            )
            .await,
            401
        );
    }
    assert!(issuer.requests.load(Ordering::Relaxed) as u64 <= 2 * (1 + began.elapsed().as_secs() / 5));

    issuer.is_down.store(true, Ordering::Relaxed);
    issuer.rotate();
    let (new, before) = (issuer.token(json!({})), issuer.requests.load(Ordering::Relaxed));
    eventually(async || {
        require(
            status(&adapter, &new).await == 401 && issuer.requests.load(Ordering::Relaxed) > before,
            "no fetch has failed yet",
        )
    })
    .await;
    assert_eq!(status(&adapter, &old).await, 200);

    issuer.is_down.store(false, Ordering::Relaxed);
    eventually(async || require(status(&adapter, &new).await == 200, "the new key is unknown")).await;
    assert_eq!(status(&adapter, &old).await, 401);
}

#[tokio::test]
async fn callers_share_neither_a_process_nor_a_session() {
    let (adapter, issuer) = guarded("", "", &format!("{EVERYTHING}, stdio: {{mode: PerCaller}}")).await;
    let [ada, ada_again, bob] =
        [json!({}), json!({"scope": "read"}), json!({"sub": "bob"})].map(|claims| issuer.token(claims));
    let pid = async |token| inspect(&adapter, token).await["pid"].take();
    assert_eq!(pid(&ada).await, pid(&ada_again).await);
    assert_ne!(pid(&ada).await, pid(&bob).await);

    let session = Session::open(&Balancer::one(&adapter.url).with_token(&ada)).await;
    assert_eq!(adapter.send(session.request("ping", json!({})).bearer(&ada_again)).await.status, 200);
    let (status, _, message) =
        adapter.send(session.request("ping", json!({})).bearer(&bob)).await.error().await;
    assert!(status == 404 && message.contains("another caller"), "{message}");
}

#[tokio::test]
async fn a_listen_ends_when_its_token_does() {
    let (adapter, issuer) = guarded("", "", EVERYTHING).await;
    let listen = Request::modern("subscriptions/listen", json!({"notifications": {}}));
    let stream = adapter.send(listen.bearer(&issuer.token(json!({"exp": now() - 2})))).await;
    assert_eq!(stream.error().await, (200, -31401, "The token has expired".into()));
}
