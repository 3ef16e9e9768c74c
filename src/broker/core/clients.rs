//! The programs that ask for tokens, and where their codes may be sent.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqwest::Url;
use serde_json::Value;

use super::limits;
use super::refusal::{Cause, Result};
use super::settings::{ClientSettings, is_loopback};
use crate::contract::digest;
use crate::system::random_text;

/// Such an id holds the whole registration. Anyone may register, so it needs no signature.
const REGISTERED: &str = "dcr.";
/// In `clients.redirects`, any address on the person's own machine.
const LOOPBACK: &str = "loopback";

#[derive(Clone)]
pub struct Client {
    pub name: String,
    pub redirects: Vec<String>,
    pub voucher: Voucher,
}

/// Who says that the client is what its name says.
#[derive(Clone, PartialEq)]
pub enum Voucher {
    Nobody,
    Administrator,
    Host(String),
}

impl Client {
    /// One that needs no fetching.
    pub fn at_hand(settings: &ClientSettings, id: &str) -> Option<Self> {
        if let Some(known) = settings.known.iter().find(|it| it.id == id) {
            return Some(Self {
                name: plain(&known.name),
                redirects: known.redirects.clone(),
                voucher: Voucher::Administrator,
            });
        }
        let text = BASE64_URL_SAFE_NO_PAD.decode(id.strip_prefix(REGISTERED)?).ok()?;
        let (_, name, redirects): (String, String, _) = serde_json::from_slice(&text).ok()?;
        Some(Self { name: plain(&name), redirects, voucher: Voucher::Nobody })
    }

    /// From a request to register, or from a metadata document.
    pub fn described(metadata: &Value, voucher: Voucher) -> Self {
        let redirects = metadata["redirect_uris"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Self {
            name: plain(metadata["client_name"].as_str().unwrap_or_default()),
            redirects: redirects.map(String::from).collect(),
            voucher,
        }
    }

    /// Drops the redirects that are not allowed, and gives the id.
    pub fn register(&mut self, settings: &ClientSettings) -> Result<String> {
        self.redirects.retain(|redirect| allowed(settings, redirect).is_some());
        if self.redirects.is_empty() {
            return Err(Cause::InvalidRedirect.saying("None of redirect_uris is allowed: an administrator can add one to the chart's signIn.clients.redirects"));
        }
        let content = serde_json::json!([random_text::<6>(), self.name, self.redirects]);
        let id = format!("{REGISTERED}{}", BASE64_URL_SAFE_NO_PAD.encode(content.to_string()));
        let too_long = || {
            Cause::InvalidRedirect
                .saying("The redirect_uris take more than 600 bytes: register fewer, or shorter ones")
        };
        (id.len() <= limits::CLIENT_ID).then_some(id).ok_or_else(too_long)
    }

    /// The redirect, if both the installation and the client list it. A program on the person's own machine takes any free port.
    pub fn redirect(&self, settings: &ClientSettings, asked: &str) -> Result<Url> {
        let refusal = |help| {
            Cause::InvalidRedirect.saying(format!("The program asks to be answered at {asked:.200}, {help}"))
        };
        let url = allowed(settings, asked).ok_or_else(|| refusal("which is not allowed here. An administrator can add that to the chart's signIn.clients.redirects"))?;
        let is_same = |listed: &String| {
            listed == asked
                || listed
                    .parse()
                    .ok()
                    .and_then(without_port)
                    .is_some_and(|it| Some(it) == without_port(url.clone()))
        };
        self.redirects.iter().any(is_same).then(|| url.clone()).ok_or_else(|| {
            refusal("which it has not registered. Remove the server from the program, and add it again")
        })
    }
}

fn allowed(settings: &ClientSettings, redirect: &str) -> Option<Url> {
    let url: Url = redirect.parse().ok()?;
    let is_bare = url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
    let is_listed =
        settings.redirects.iter().any(|it| it == redirect || (it == LOOPBACK && is_loopback(&url)));
    (is_bare && is_listed).then_some(url)
}

fn without_port(mut url: Url) -> Option<Url> {
    (is_loopback(&url) && url.set_port(None).is_ok()).then_some(url)
}

/// Where the client's metadata document is, if it may be fetched.
pub fn document_url(settings: &ClientSettings, id: &str) -> Result<Url> {
    let is_document = |url: &Url| {
        url.scheme() == "https" && url.as_str() == id && url.path() != "/" && url.fragment().is_none()
    };
    let url = id.parse().ok().filter(is_document).ok_or_else(|| {
        Cause::InvalidClient.saying(
            "The program's client_id is not known here. Remove the server from the program, and add it again",
        )
    })?;
    // The authority has any user and port, so those must be listed too.
    let host = url.authority().to_owned();
    settings.metadata_hosts.contains(&host).then_some(url).ok_or_else(|| {
        Cause::InvalidClient.saying(format!("The program describes itself at {host:.100}, which is not trusted here. An administrator can add that to the chart's signIn.clients.metadataHosts"))
    })
}

/// What tokens and audit lines know a client by.
pub fn short_id(id: &str) -> String {
    if id.starts_with(REGISTERED) { format!("{REGISTERED}{}", digest(id.as_bytes())) } else { id.into() }
}

/// A short name that cannot hide or reorder the text around it.
pub fn plain(name: &str) -> String {
    let is_hidden = |it: &char| {
        it.is_control()
            || matches!(it, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
    };
    let name = String::from_iter(name.trim().chars().filter(|it| !is_hidden(it)).take(limits::NAME));
    if name.is_empty() { "Unnamed".into() } else { name }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::settings;
    use super::*;
    use crate::testing::seeded;

    fn defaults() -> ClientSettings {
        settings::tests::with(json!({})).unwrap().clients
    }

    fn registered(redirects: Value) -> Result<Client> {
        let id =
            Client::described(&json!({"redirect_uris": redirects}), Voucher::Nobody).register(&defaults())?;
        Ok(Client::at_hand(&defaults(), &id).unwrap())
    }

    #[test]
    fn a_code_goes_only_to_the_persons_machine_or_to_a_listed_address() {
        let cursor = "cursor://anysphere.cursor-mcp/oauth/callback";
        let client =
            registered(json!(["http://localhost:1/cb", "http://[::1]/cb", cursor, "https://evil.test/cb"]))
                .unwrap();
        assert_eq!(client.redirects.len(), 3);
        for good in ["http://localhost:1/cb", "http://localhost:54321/cb", "http://[::1]:9/cb", cursor] {
            assert!(client.redirect(&defaults(), good).is_ok(), "{good}");
        }
        let anywhere = |redirect: &str| Client { redirects: vec![redirect.into()], ..client.clone() };
        for bad in [
            "https://evil.test/cb",
            "http://localhost.evil.test/cb",
            "http://localhost@evil.test/cb",
            "http://evil.test\\@localhost/cb",
            "http://a@localhost/cb",
            "http://localhost/cb#x",
            "https://claude.ai/api/mcp/auth_callback/../x",
            "https://claude.ai/api/mcp/auth_callback?x",
            "https://vscode.dev/redirect",
            "javascript:alert(1)",
            "loopback",
            "",
        ] {
            assert!(
                anywhere(bad).redirect(&defaults(), bad).is_err() && registered(json!([bad])).is_err(),
                "{bad}"
            );
        }
        for unregistered in
            ["http://localhost:1/other", "http://127.0.0.1:1/cb", "https://claude.ai/api/mcp/auth_callback"]
        {
            assert!(client.redirect(&defaults(), unregistered).is_err(), "{unregistered}");
        }
    }

    #[test]
    fn the_known_clients_work_as_they_are() {
        for (id, redirect) in [
            ("https://claude.ai/oauth/mcp-oauth-client-metadata", "https://claude.ai/api/mcp/auth_callback"),
            ("https://claude.ai/oauth/claude-code-client-metadata", "http://localhost:49152/callback"),
            ("https://vscode.dev/oauth/client-metadata.json", "http://127.0.0.1:33419/"),
        ] {
            assert!(
                Client::at_hand(&defaults(), id).unwrap().redirect(&defaults(), redirect).is_ok(),
                "{id}"
            );
        }
    }

    #[test]
    fn a_document_is_fetched_only_from_a_listed_host() {
        assert!(document_url(&defaults(), "https://chatgpt.com/oauth/client.json").is_ok());
        for id in [
            "http://claude.ai/a",
            "https://claude.ai:8443/a",
            "https://claude.ai.evil.test/a",
            "https://claude.ai@evil.test/a",
            "https://a@claude.ai/a",
            "https://claude.ai/a/../b",
            "https://claude.ai/",
            "https://claude.ai/a#b",
            "https://10.0.0.1/a",
            "file:///etc/passwd",
        ] {
            assert!(document_url(&defaults(), id).is_err(), "{id}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn whatever_a_made_up_id_holds_its_name_is_short_and_plain(name in "(.|\u{202e}|\n){0,200}") {
            let id = format!("dcr.{}", BASE64_URL_SAFE_NO_PAD.encode(json!(["", name, []]).to_string()));
            let name = Client::at_hand(&ClientSettings::default(), &id).unwrap().name;
            let marks = ['\u{202e}', '\n'];
            prop_assert!((1..=64).contains(&name.chars().count()) && !name.contains(marks));
        }
    }
}
