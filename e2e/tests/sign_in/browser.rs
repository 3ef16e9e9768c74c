//! A browser with no eyes. Each of its requests goes to another replica.

use std::collections::BTreeMap;

use cookie::Cookie;
use http::{HeaderMap, Method};
use reqwest::Url;

use super::program::{Fields, fields_of, form};
use super::rig::{ISSUER, Site};
use crate::support::Request;

#[derive(Clone)]
pub struct Browser<'r> {
    site: &'r dyn Site,
    /// Who is signed in at the provider and at the service.
    user: &'static str,
    pub cookies: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub html: String,
    pub location: Option<Url>,
}

impl Page {
    #[track_caller]
    pub fn says(&self, status: u16, words: &str) -> &Self {
        assert!(
            self.status == status && self.html.contains(words) && self.location.is_none(),
            "no {words:?} in {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn target(&self) -> Url {
        self.location.clone().unwrap_or_else(|| panic!("no redirect: {self:#?}"))
    }

    /// What the client is told.
    #[track_caller]
    pub fn answer(&self) -> Fields {
        fields_of(&self.target())
    }

    /// What the form with this button sends.
    #[track_caller]
    pub fn form(&self, button: &str, key: &str) -> Request {
        let own = self
            .html
            .split("<form")
            .skip(1)
            .find(|it| it.split("</form").next().unwrap().contains(&format!(">{button}")));
        let action = own
            .unwrap_or_else(|| panic!("no {button:?} in {self:#?}"))
            .split("value=\"")
            .nth(1)
            .unwrap()
            .split('"')
            .next()
            .unwrap();
        form(&[("action", action), ("key", key)]).header("origin", ISSUER)
    }
}

impl<'r> Browser<'r> {
    pub fn of(site: &'r dyn Site, user: &'static str) -> Self {
        Self { site, user, cookies: BTreeMap::new() }
    }

    /// It follows no redirect.
    pub async fn send(&mut self, request: Request, url: &str) -> Page {
        let cookies =
            itertools::join(self.cookies.iter().map(|(name, value)| format!("{name}={value}")), "; ");
        let mut reply =
            self.site.send(request.header("cookie", &cookies), url.trim_start_matches(ISSUER)).await;
        for line in reply.headers.get_all("set-cookie") {
            let cookie = Cookie::parse(line.to_str().unwrap()).unwrap();
            assert!(
                cookie.name().starts_with("__Host-")
                    && cookie.secure() == Some(true)
                    && cookie.http_only() == Some(true)
            );
            self.cookies.insert(cookie.name().into(), cookie.value().into());
        }
        self.cookies.retain(|_, value| !value.is_empty());
        let location = reply.header("location").map(|it| Url::parse(ISSUER).unwrap().join(it).unwrap());
        Page { status: reply.status, headers: reply.headers.clone(), html: reply.text().await, location }
    }

    pub async fn get(&mut self, url: &str) -> Page {
        self.send(Request::bare(Method::GET), url).await
    }

    /// As far as a page, or the client.
    pub async fn open(&mut self, url: &str) -> Page {
        let first = self.get(url).await;
        self.follow(first).await
    }

    pub async fn press(&mut self, page: &Page, button: &str) -> Page {
        self.enter(page, button, "").await
    }

    pub async fn enter(&mut self, page: &Page, button: &str, key: &str) -> Page {
        let first = self.send(page.form(button, key), "/submit").await;
        self.follow(first).await
    }

    async fn follow(&mut self, mut page: Page) -> Page {
        while let Some(url) = page.location.clone() {
            let authority = self.site.authorities().into_iter().find(|it| url.as_str().starts_with(&it.url));
            let url = authority.map_or(url.clone(), |it| it.approve(&url, self.user));
            if !url.as_str().starts_with(ISSUER) {
                break;
            }
            page = self.get(url.as_str()).await;
        }
        page
    }
}
