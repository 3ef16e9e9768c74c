//! What must hold of the sign-in service's parsers, whatever their input.

use std::net::IpAddr;
use std::sync::LazyLock;

use serde_json::json;

use super::core::clients::{Client, Voucher, document_url};
use super::core::ring::Ring;
use super::core::rotation::StoredKeys;
use super::core::settings::{ClientSettings, Settings};
use super::core::tokens::Code;

const LISTED: &str = "https://a.test/back";

static RING: LazyLock<Ring> =
    LazyLock::new(|| StoredKeys::generate().and_then(|it| Ring::new(&it)).expect("new keys are usable"));

pub fn fuzz(text: &str) {
    _ = (Settings::parse(text), StoredKeys::parse(text.as_bytes()));
    assert!(RING.open::<Code>(text, "", "", 0).is_none() && RING.verify("at+jwt", text).is_none());
    client(text);
}

/// Whatever a client says of itself, a code goes only to a listed address or to the person's own machine, and a
/// document is fetched only from a listed host.
fn client(text: &str) {
    let settings = ClientSettings {
        redirects: vec!["loopback".into(), LISTED.into()],
        metadata_hosts: ["a.test".into()].into(),
        known: Vec::new(),
    };
    let described = [serde_json::from_str(text).unwrap_or_default(), json!({"redirect_uris": [text]})];
    for client in described
        .iter()
        .map(|it| Client::described(it, Voucher::Nobody))
        .chain(Client::at_hand(&settings, text))
    {
        assert!(!client.name.contains(char::is_control));
        for url in client.redirects.iter().filter_map(|it| client.redirect(&settings, it).ok()) {
            let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            assert!(
                url.as_str() == LISTED
                    || host == "localhost"
                    || host.parse().is_ok_and(|it: IpAddr| it.is_loopback()),
                "{url}"
            );
        }
    }
    assert!(document_url(&settings, text).is_err() || text.starts_with("https://a.test/"));
}
