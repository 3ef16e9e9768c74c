//! Callers who have signed in. A token says who they are, but only the broker knows whether their grant still stands,
//! and only it has their own credentials.

mod broker;
mod credential;
mod person;
mod standing;

use std::collections::HashMap;
use std::sync::Arc;

use broker::BrokerClient;
pub use credential::{Credential, LiveCredential};
use parking_lot::Mutex;
pub use person::{NOT_CONNECTED, Objection, Person};
use standing::{Standing, Want};

use super::caller::Authenticated;
use super::failure::Failure;
use super::limits;
use super::live_policy::LivePolicy;
use crate::contract::{AuthMethod, Policy};

/// The sizes are added up at one new standing in so many.
const TIDY_EVERY: usize = 64;

/// It outlives a change of policy, so that one during the broker's outage loses nothing.
pub struct People {
    broker: Arc<BrokerClient>,
    standings: Mutex<Standings>,
}

#[derive(Default)]
struct Standings {
    by_token: HashMap<Arc<str>, Vec<Arc<Standing>>>,
    added: usize,
}

impl People {
    pub fn new(policy: LivePolicy) -> Arc<Self> {
        Arc::new(Self { broker: Arc::new(BrokerClient::new(policy)), standings: Mutex::default() })
    }

    /// None for any other caller, and for one of whom a gateway has found out all that matters here.
    pub async fn admit(
        self: &Arc<Self>,
        policy: &Policy,
        who: &Arc<Authenticated>,
    ) -> Result<Option<Arc<Person>>, Objection> {
        let delivery = policy.personal_credential.as_ref();
        if who.identity.method != AuthMethod::SignIn || (who.via.is_some() && delivery.is_none()) {
            return Ok(None);
        }
        let standing = self.standing(who, delivery.map_or(Want::Nothing, Want::Credential))?;
        Ok(Some(Arc::new(Person::admit(self.clone(), who.clone(), standing).await?)))
    }

    fn standing(&self, who: &Authenticated, want: Want) -> Result<Arc<Standing>, Failure> {
        let lacking = || {
            Failure::SignIn(
                "The gateway does not know yet that this server needs your own account: try again shortly"
                    .into(),
            )
        };
        let (token, mut all) = (who.identity.proof.as_ref().ok_or_else(lacking)?, self.standings.lock());
        if let Some(known) =
            all.by_token.get(token).and_then(|own| own.iter().find(|it| it.is_for(who, want)))
        {
            return Ok(known.clone());
        }
        let new = Arc::new(Standing::new(self.broker.clone(), who, want));
        all.by_token.entry(token.clone()).or_default().push(new.clone());
        all.added += 1;
        if all.added.is_multiple_of(TIDY_EVERY) {
            all.tidy();
        }
        Ok(new)
    }
}

impl Standings {
    /// Keeps those in use and then the newest, with revocations first: forgetting one during an outage would undo it.
    fn tidy(&mut self) {
        let rank = |own: &[Arc<Standing>]| own.iter().map(|it| (Arc::strong_count(it) > 1, it.worth())).max();
        let mut all =
            Vec::from_iter(self.by_token.drain().filter(|(_, own)| rank(own) > Some((false, None))));
        all.sort_by_cached_key(|(_, own)| std::cmp::Reverse(rank(own)));
        let mut room = Some(limits::STANDINGS);
        self.by_token.extend(all.into_iter().take_while(|(token, own)| {
            room = room
                .and_then(|it| it.checked_sub(token.len() + own.iter().map(|it| it.size()).sum::<usize>()));
            room.is_some()
        }));
    }
}
