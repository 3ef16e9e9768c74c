//! A browser's cookies. Their prefix keeps any other host, even a sibling's, from setting them.

use std::collections::BTreeMap;
use std::sync::Arc;

use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use http::{HeaderMap, header};

use crate::broker::core::flow::{Action, Flow, Session};
use crate::broker::core::limits;
use crate::broker::core::refusal::{Cause, Refusal, Result};
use crate::broker::core::ring::Ring;
use crate::system::{now, random_text};

const FORM: &str = "__Host-form";
const SESSION: &str = "__Host-session";
const FLOW: &str = "__Host-flow-";

pub struct Browser {
    ring: Arc<Ring>,
    cookies: BTreeMap<String, String>,
    /// An empty value deletes one.
    changes: BTreeMap<String, String>,
}

pub fn expired() -> Refusal {
    Cause::InvalidRequest.saying("This page is more than 10 minutes old, was already used, or was opened in another browser. Start again from your program, with cookies allowed")
}

impl Browser {
    pub fn of(headers: &HeaderMap, ring: Arc<Ring>) -> Self {
        let lines = headers.get_all(header::COOKIE).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
        let cookies =
            lines.flat_map(Cookie::split_parse).flatten().map(|it| (it.name().into(), it.value().into()));
        Self { ring, cookies: cookies.collect(), changes: BTreeMap::new() }
    }

    /// The text by which a form in this browser asks for the action.
    pub fn form(&mut self, action: &Action) -> String {
        let own = self.cookies.entry(FORM.into()).or_insert_with(random_text::<16>).clone();
        self.changes.insert(FORM.into(), own.clone());
        self.ring.seal(action, &own, "", now())
    }

    pub fn action(&self, sent: &str) -> Result<Action> {
        self.cookies.get(FORM).and_then(|own| self.ring.open(sent, own, "", now())).ok_or_else(expired)
    }

    pub fn flow(&self, id: &str) -> Result<Flow> {
        self.cookies
            .get(&format!("{FLOW}{id}"))
            .and_then(|it| self.ring.open::<Flow>(it, id, "", now()))
            .filter(|it| !it.is_over(now()))
            .ok_or_else(expired)
    }

    pub fn keep(&mut self, flow: &Flow) -> Result<()> {
        let (name, sealed) = (format!("{FLOW}{}", flow.id), self.ring.seal(flow, &flow.id, "", now()));
        if name.len() + sealed.len() > limits::COOKIE {
            return Err(Cause::InvalidRequest.saying("This request does not fit in a cookie. The program must send a shorter state or redirect_uri, or fewer scopes"));
        }
        let others = self.cookies.keys().rev().filter(|it| it.starts_with(FLOW) && **it != name);
        self.changes.extend(others.skip(limits::FLOWS - 1).map(|it| (it.clone(), String::new())));
        self.changes.insert(name, sealed);
        Ok(())
    }

    pub fn end(&mut self, flow: &Flow) {
        self.changes.insert(format!("{FLOW}{}", flow.id), String::new());
    }

    pub fn session(&self) -> Option<Session> {
        self.ring.open(self.cookies.get(SESSION)?, "", "", now())
    }

    pub fn set_session(&mut self, session: Option<&Session>) {
        self.changes
            .insert(SESSION.into(), session.map(|it| self.ring.seal(it, "", "", now())).unwrap_or_default());
    }

    pub fn write_to(self, headers: &mut HeaderMap) {
        for (name, value) in self.changes {
            let age = if value.is_empty() { Duration::ZERO } else { Duration::ZERO + limits::STEP };
            let cookie = Cookie::build((name, value))
                .path("/")
                .secure(true)
                .http_only(true)
                .same_site(SameSite::Lax)
                .max_age(age);
            if let Ok(line) = cookie.to_string().parse() {
                headers.append(header::SET_COOKIE, line);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::broker::core::flow::Purpose;
    use crate::broker::core::rotation::StoredKeys;

    #[test]
    fn a_flow_ends_however_often_its_cookie_is_renewed() {
        let mut browser =
            Browser::of(&HeaderMap::new(), Ring::new(&StoredKeys::generate().unwrap()).unwrap().into());
        for (age, is_good) in [(60, true), (limits::FLOW.as_secs(), false)] {
            let flow = Flow::new(Purpose::Account, None, now() - age);
            browser.keep(&flow).unwrap();
            browser.cookies = browser.changes.clone();
            assert_eq!(browser.flow(&flow.id).is_ok(), is_good);
        }
    }
}
