//! `spec.remote` for an entry that names a URL.

use std::collections::BTreeMap;

use reqwest::Url;
use serde_json::{Value, json};

use super::credentials::{in_argument, is_plain, is_secret_variable};
use super::runner::Words;
use super::{Entry, Notes, Remote};

/// The flags of mcp-remote that only say how it reaches the URL, or signs in there.
const NEEDLESS: [&str; 5] = ["--allow-http", "--debug", "--silent", "http-only", "http-first"];
pub(super) const ONLY_SSE: &str = "it has the HTTP+SSE transport of 2024. Write the URL of its Streamable HTTP endpoint, which often ends in /mcp";

/// From the arguments of mcp-remote. The error completes "left out, because ...".
pub(super) fn behind_proxy(mut words: Words, entry: &mut Entry) -> Result<Remote, String> {
    let mut remote = Remote::default();
    while let Some(word) = words.pop_front() {
        match word.as_str() {
            "--header" => {
                let header = words.pop_front().unwrap_or_default();
                let (name, value) =
                    header.split_once(':').ok_or("a --header has no value. Write NAME: VALUE")?;
                remote.headers.insert(name.trim().into(), value.trim().into());
            }
            "sse-only" => return Err(ONLY_SSE.into()),
            _ if word.contains("://") && remote.url.is_empty() => remote.url = word,
            _ if word == "--transport" || NEEDLESS.contains(&&*word) => {}
            _ if word.starts_with('-') && is_plain(&word) => entry.notes.losses.push(format!(
                "mcp-remote's {word} was dropped. If it is needed, set its like in spec.remote"
            )),
            _ => {}
        }
    }
    // They were the proxy's, and reach the server only through a header.
    entry.env = BTreeMap::new();
    Ok(remote)
}

/// The field, and the keys of the `secret` that it reads. The error completes "left out, because ...".
pub(super) fn field(
    remote: &Remote,
    secret: &str,
    notes: &mut Notes,
) -> Result<(Value, Vec<String>), String> {
    let url = Url::parse(&remote.url).ok().filter(|_| !remote.url.contains(['{', '$']));
    let url = url.ok_or("its URL is not whole. Write it out, with no variable")?;
    if has_credential(&url) {
        return Err(
            "its URL may hold a credential. Send that in a header, or write its manifest by hand".into()
        );
    }
    if matches!(
        url.host_str(),
        Some("localhost" | "127.0.0.1" | "[::1]" | "0.0.0.0" | "host.docker.internal")
    ) {
        return Err("its URL points at this machine. Name the command that starts it, or an address that a pod can reach".into());
    }
    if url.path().trim_end_matches('/').ends_with("/sse") {
        notes.losses.push(
            "its URL ends in /sse, and only Streamable HTTP is served. Look for one that ends in /mcp".into(),
        );
    }
    if url.scheme() == "http" {
        notes.remarks.push("it has no TLS, so the chart's remotes.internal must list its host".into());
    }
    if remote.headers.is_empty() {
        notes
            .remarks
            .push("if it asks people to sign in, give it a credential in spec.remote.headers".into());
    }
    let mut keys = Vec::new();
    let headers = remote.headers.iter().map(|(name, value)| {
        if !is_secret_variable(&name.replace('-', "_"), value) {
            return json!({"name": name, "value": value});
        }
        keys.push(name.clone());
        json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": name}}})
    });
    let field = json!({"url": url.as_str().split('#').next(), "headers": Vec::from_iter(headers)});
    Ok((field, keys))
}

fn has_credential(url: &Url) -> bool {
    let has_user = !url.username().is_empty() || url.password().is_some();
    let in_query =
        url.query().is_some_and(|query| query.split('&').any(|pair| in_argument(None, pair).is_some()));
    // A tunnel's random host is as good as a key.
    has_user || in_query || !is_plain(url.path()) || !is_plain(url.host_str().unwrap_or_default())
}
