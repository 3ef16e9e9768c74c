//! What a browser carries between the steps of signing in, and what its forms stand for.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::limits;
use super::refusal::{Cause, Result};
use super::tokens::Registration;
use crate::seal::Sealed;
use crate::system::random_text;

/// A client's request, once it has been checked.
#[derive(Clone, Deserialize, Serialize)]
pub struct Authorization {
    /// The client's short id, and its name.
    pub client: String,
    pub name: String,
    pub redirect: String,
    pub state: Option<String>,
    pub challenge: String,
    pub server: String,
    pub scopes: BTreeSet<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub enum Purpose {
    Authorize(Authorization),
    /// Connecting an account for one server, if the person is the one with this alias.
    Link {
        server: String,
        alias: String,
    },
    Account,
}

/// It is in a cookie, so only the browser in which it began can go on with it.
#[derive(Clone, Deserialize, Serialize)]
pub struct Flow {
    /// The older of two sorts first.
    pub id: String,
    pub began: u64,
    pub purpose: Purpose,
    /// The name of the `MCPPerson`, once they have signed in.
    pub person: Option<String>,
    pub trip: Option<Trip>,
}

impl Sealed for Flow {
    const PURPOSE: &str = "flow";
    const LIFETIME: Duration = limits::STEP;
}

/// The browser's way to the provider or to a service, and back.
#[derive(Clone, Deserialize, Serialize)]
pub struct Trip {
    /// The second half of `state`, and the ID token's nonce.
    pub nonce: String,
    pub verifier: String,
    /// Who is to answer, if that is known, and whether they have promised to say so.
    pub issuer: Option<(String, bool)>,
    /// None for the provider.
    pub approval: Option<Approval>,
    pub registration: Option<Registration>,
}

/// Lets these servers have the person's credential at a service.
#[derive(Clone, Deserialize, Serialize)]
pub struct Approval {
    pub service: String,
    pub servers: BTreeSet<String>,
}

impl Flow {
    pub fn new(purpose: Purpose, person: Option<String>, now: u64) -> Self {
        Self { id: format!("{now:x}{}", random_text::<8>()), began: now, purpose, person, trip: None }
    }

    pub fn is_over(&self, now: u64) -> bool {
        now >= self.began + limits::FLOW.as_secs()
    }
}

impl Trip {
    pub fn new(issuer: Option<(String, bool)>) -> Self {
        Self {
            nonce: random_text::<16>(),
            verifier: random_text::<32>(),
            issuer,
            approval: None,
            registration: None,
        }
    }

    /// Refuses an answer that is not the one which this trip waits for. `service` is the one whose callback it came to.
    pub fn check(&self, nonce: &str, service: Option<&str>, iss: Option<&str>) -> Result<()> {
        let is_issuer =
            self.issuer.as_ref().is_none_or(|(own, is_promised)| iss.map_or(!is_promised, |it| it == own));
        let is_awaited =
            self.nonce == nonce && self.approval.as_ref().map(|it| &*it.service) == service && is_issuer;
        is_awaited.then_some(()).ok_or_else(|| {
            Cause::InvalidRequest
                .saying("This answer is not from where you were sent. Start again from your program")
        })
    }
}

/// Who has signed in with this browser in the last minutes.
#[derive(Clone, Deserialize, Serialize)]
pub struct Session {
    pub person: String,
    pub name: String,
}

impl Sealed for Session {
    const PURPOSE: &str = "session";
    const LIFETIME: Duration = limits::STEP;
}

/// What a form does. It is sealed for one browser, and so is also the form's defence against forgery.
#[derive(Deserialize, Serialize)]
pub enum Action {
    Allow(Authorization),
    Deny(Authorization),
    /// With a new credential, or else with the one that the person has.
    Connect {
        flow: String,
        approval: Approval,
        is_new: bool,
    },
    Skip {
        flow: String,
    },
    RemoveGrant {
        person: String,
        grant: String,
    },
    Disconnect {
        person: String,
        service: String,
    },
    SignOut,
}

impl Sealed for Action {
    const PURPOSE: &str = "form";
    const LIFETIME: Duration = limits::STEP;
}
