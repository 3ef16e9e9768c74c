//! A signed-in caller, for the length of one request.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::People;
use super::credential::Credential;
use super::standing::{Held, Standing, Verdict, Want};
use crate::adapter::core::caller::Authenticated;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::protocol::error::RpcError;
use crate::system::now;

/// The code of the error for a request that needs an account which its caller has not connected.
pub const NOT_CONNECTED: i64 = -31_428;

/// Why a person cannot go on.
pub enum Objection {
    Revoked,
    Other(Failure),
}

impl From<Failure> for Objection {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

pub struct Person {
    people: Arc<People>,
    pub who: Arc<Authenticated>,
    standing: Arc<Standing>,
    seen: Mutex<Seen>,
}

struct Seen {
    /// None while the broker is down, on a server that needs nothing of it.
    held: Option<Arc<Held>>,
    /// How often the server has refused their credential.
    refusals: u8,
}

/// What is needed of the broker cannot be done without.
fn needed(verdict: Verdict) -> Result<Arc<Held>, Objection> {
    let reason = match verdict {
        Verdict::Admitted(held) if now() < held.admitted.until => return Ok(held),
        Verdict::Admitted(_) => "The sign-in service has not answered for too long: try again shortly".into(),
        Verdict::Revoked => return Err(Objection::Revoked),
        Verdict::Refused(reason) | Verdict::Unknown(reason) => reason.to_string(),
    };
    Err(Failure::SignIn(reason).into())
}

impl Person {
    /// A token is good by itself until the broker says otherwise.
    pub(super) async fn admit(
        people: Arc<People>,
        who: Arc<Authenticated>,
        standing: Arc<Standing>,
    ) -> Result<Self, Objection> {
        let held = match standing.verdict(false).await {
            Verdict::Unknown(_) if standing.delivery.is_none() => None,
            verdict => Some(needed(verdict)?),
        };
        Ok(Self { people, who, standing, seen: Mutex::new(Seen { held, refusals: 0 }) })
    }

    /// Whether the server is to get their own credential, and never the shared one.
    pub fn acts_as_self(&self) -> bool {
        self.standing.delivery.is_some()
    }

    pub fn credential(&self) -> Option<Arc<Credential>> {
        self.seen.lock().held.as_ref()?.credential.clone()
    }

    pub fn is_unconnected(&self) -> bool {
        self.acts_as_self() && self.credential().is_none()
    }

    /// Changes whenever they connect or disconnect an account.
    pub fn connections(&self) -> String {
        self.seen.lock().held.as_ref().map(|it| it.admitted.connections.clone()).unwrap_or_default()
    }

    /// The service's name, and where they can connect it.
    pub fn link(&self) -> (String, String) {
        let link = |held: &Arc<Held>| (held.admitted.title.clone(), held.admitted.link.clone());
        self.seen.lock().held.as_ref().map(link).unwrap_or_default()
    }

    pub fn not_connected(&self) -> Failure {
        let (title, url) = self.link();
        let message = format!("This needs your own {title} account. Connect it at {url} and then try again");
        Failure::Refused(RpcError::new(NOT_CONNECTED, message).with_data(json!({"url": url})))
    }

    /// Notes that their client is being sent to the link. Says whether it already was, a short while ago.
    pub fn prompt(&self) -> bool {
        self.standing.prompt()
    }

    /// Asks the broker again.
    pub async fn refresh(&self) {
        if let Some(held) = self.standing.ask(false, None).await.held() {
            self.seen.lock().held = Some(held.clone());
        }
    }

    /// Whether a request that failed so is to be made again: first with a renewed credential, and then as with none.
    pub async fn should_repeat(&self, failure: Option<&Failure>) -> bool {
        let Some(refused) =
            self.credential().filter(|_| matches!(failure, Some(Failure::CredentialRefused(401))))
        else {
            return false;
        };
        let is_first = self.seen.lock().refusals == 0;
        let renewed = if is_first {
            self.standing.ask(false, Some(refused.digest())).await.held().cloned()
        } else {
            None
        };
        let seen = &mut *self.seen.lock();
        let without = |held: &Arc<Held>| Arc::new(Held { admitted: held.admitted.clone(), credential: None });
        (seen.held, seen.refusals) = (renewed.or(seen.held.as_ref().map(without)), seen.refusals + 1);
        true
    }

    /// For a gateway's member that needs their credential.
    pub async fn statement(&self, member: &str) -> Result<Option<Arc<str>>, Failure> {
        match needed(self.people.standing(&self.who, Want::Statement(member))?.verdict(false).await) {
            Ok(held) => Ok(held.admitted.statement.as_deref().map(Arc::from)),
            Err(Objection::Revoked) => Err(Failure::Forbidden("Your sign-in was revoked")),
            Err(Objection::Other(failure)) => Err(failure),
        }
    }

    /// Waits until their grant is revoked, or they have disconnected the account that is in use.
    pub async fn objection(&self) -> Objection {
        let had_credential = self.credential().is_some();
        loop {
            match self.next_verdict().await {
                Verdict::Revoked => return Objection::Revoked,
                Verdict::Admitted(held)
                    if had_credential
                        && held.credential.is_none()
                        && held.admitted.connections != self.connections() =>
                {
                    return Failure::Forbidden("The account that this used was disconnected").into();
                }
                _ => {}
            }
        }
    }

    /// Waits until they have connected or disconnected an account since `seen`, which then has that.
    pub async fn connections_changed(&self, seen: &mut String) {
        loop {
            if let Some(held) = self.next_verdict().await.held()
                && held.admitted.connections != *seen
            {
                return seen.clone_from(&held.admitted.connections);
            }
        }
    }

    async fn next_verdict(&self) -> Verdict {
        sleep(limits::BROKER_PAUSE).await;
        self.standing.verdict(true).await
    }
}
