//! Registries that misbehave. Real ones are in the tests on the cluster.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;

/// Sends `head` to every request, and then `rest` until the client leaves. Counts the requests.
async fn registry(head: String, rest: &'static [u8]) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (host, requests) = (listener.local_addr().unwrap().to_string(), Arc::new(AtomicUsize::new(0)));
    let counted = requests.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            _ = stream.read(&mut [0; 4096]).await;
            counted.fetch_add(1, Ordering::Relaxed);
            _ = stream
                .write_all(format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\nPRIVATE").as_bytes())
                .await;
            while !rest.is_empty() && stream.write_all(rest).await.is_ok() {}
        }
    });
    (host, requests)
}

fn registries(allowed: &str) -> Registries {
    let (allowed_registries, plain_http_registries) = (vec![allowed.into()], vec!["*".into()]);
    Registries::new(
        Options { allowed_registries, plain_http_registries, ..Options::default() },
        &Installation::with_flags(""),
    )
    .unwrap()
}

fn query(host: &str, wants_entrypoint: bool) -> ImageQuery {
    ImageQuery {
        image: format!("{host}/a:1"),
        wants_entrypoint,
        architecture: None,
        pull_secrets: Vec::new(),
    }
}

fn with_digest() -> String {
    format!("200 OK\r\ndocker-content-digest: sha256:{}", "0".repeat(64))
}

#[tokio::test]
async fn a_bad_answer_is_named_and_never_quoted() {
    for (head, rest, expected) in [
        ("200 OK".into(), &[b' '; 8192][..], "more than 4 MiB"),
        (with_digest(), b"", "does not match its digest"),
        ("500 PRIVATE".into(), b"", "HTTP 500"),
        ("401 No\r\nwww-authenticate: Bearer realm=PRIVATE".into(), b"", "refuses access"),
        ("307 Moved\r\nlocation: /again?PRIVATE".into(), b"", "too many redirects"),
    ] {
        let (host, _) = registry(head, rest).await;
        let cause = registries("*").ask(query(&host, true), false).await.err().unwrap().to_string();
        assert!(cause.contains(expected) && !cause.contains("PRIVATE"), "{cause}");
    }
}

#[tokio::test]
async fn a_registry_is_asked_once_for_each_login_and_never_if_it_is_not_allowed() {
    let (host, requests) = registry(with_digest(), b"").await;
    let (closed, open, plain) = (registries("*.example.com"), registries("127.*"), query(&host, false));
    assert!(matches!(closed.ask(plain.clone(), false).await, Err(Unreadable::NotAllowed(_))));
    let with_secret = ImageQuery { pull_secrets: vec![b"{}".into()], ..plain.clone() };
    for (query, afresh, so_far) in
        [(&plain, false, 1), (&plain, false, 1), (&with_secret, false, 2), (&plain, true, 3)]
    {
        open.ask(query.clone(), afresh).await.unwrap();
        assert_eq!(requests.load(Ordering::Relaxed), so_far);
    }
}
