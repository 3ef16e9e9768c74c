//! What the broker last said about one token, kept fresh while that is in use.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::broker::BrokerClient;
use super::credential::Credential;
use crate::adapter::core::caller::Authenticated;
use crate::adapter::core::limits;
use crate::api::PersonalCredential;
use crate::contract::{Admitted, Answer, Question};
use crate::system::now;

/// About what one takes, without its token and its credential.
const OVERHEAD: usize = 1024;

/// What is asked for, beyond whether the grant stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Want<'w> {
    Nothing,
    Credential(&'w PersonalCredential),
    /// For the member with this name.
    Statement(&'w str),
}

#[derive(Clone)]
pub enum Verdict {
    Admitted(Arc<Held>),
    Revoked,
    /// Each with the reason, for the caller.
    Refused(Arc<str>),
    Unknown(Arc<str>),
}

pub struct Held {
    /// Without its credential.
    pub admitted: Admitted,
    pub credential: Option<Arc<Credential>>,
}

impl Verdict {
    fn after(&self, answer: Answer, delivery: Option<&PersonalCredential>) -> Self {
        match (self, answer) {
            (Self::Revoked, _) | (_, Answer::Revoked) => Self::Revoked,
            (_, Answer::Ok(mut admitted)) => {
                let credential = delivery
                    .zip(admitted.credential.take())
                    .and_then(|(delivery, secret)| Credential::new(delivery, secret));
                Self::Admitted(Arc::new(Held { admitted, credential: credential.map(Arc::new) }))
            }
            (_, Answer::Expired) => {
                Self::Refused("The proof that you have signed in is too old: try again".into())
            }
            (_, Answer::Refused(reason)) => Self::Refused(reason.into()),
            (Self::Admitted(_) | Self::Refused(_), Answer::Unavailable(_)) => self.clone(),
            (Self::Unknown(_), Answer::Unavailable(reason)) => Self::Unknown(reason.into()),
        }
    }

    pub fn held(&self) -> Option<&Arc<Held>> {
        if let Self::Admitted(held) = self { Some(held) } else { None }
    }
}

struct Known {
    verdict: Verdict,
    /// When the last question that has ended began, and when it ended.
    asked: Option<(Instant, Instant)>,
    has_failed: bool,
    asking_since: Option<Instant>,
    /// When a client was last sent to connect its account.
    prompted: Option<Instant>,
}

pub struct Standing {
    broker: Arc<BrokerClient>,
    token: Arc<str>,
    subject: String,
    gateway: Option<String>,
    pub delivery: Option<PersonalCredential>,
    member: Option<String>,
    expires: u64,
    known: Mutex<Known>,
    turn: tokio::sync::Mutex<()>,
}

impl Standing {
    pub fn new(broker: Arc<BrokerClient>, who: &Authenticated, want: Want) -> Self {
        let verdict = Verdict::Unknown("The sign-in service does not answer: try again shortly".into());
        Self {
            broker,
            token: who.identity.proof.clone().unwrap_or_default(),
            subject: who.identity.subject.clone(),
            gateway: who.via.as_ref().map(|via| via.gateway.clone()),
            delivery: if let Want::Credential(delivery) = want { Some(delivery.clone()) } else { None },
            member: if let Want::Statement(member) = want { Some(member.into()) } else { None },
            expires: who.identity.expires.unwrap_or_default(),
            known: Mutex::new(Known {
                verdict,
                asked: None,
                has_failed: false,
                asking_since: None,
                prompted: None,
            }),
            turn: Default::default(),
        }
    }

    fn want(&self) -> Want<'_> {
        self.delivery
            .as_ref()
            .map(Want::Credential)
            .or(self.member.as_deref().map(Want::Statement))
            .unwrap_or(Want::Nothing)
    }

    pub fn is_for(&self, who: &Authenticated, want: Want) -> bool {
        self.want() == want
            && self.subject == who.identity.subject
            && self.gateway.as_ref() == who.via.as_ref().map(|via| &via.gateway)
    }

    /// For a request. It waits only if what is known is old, or is nothing to go on with.
    pub async fn verdict(self: &Arc<Self>, is_routine: bool) -> Verdict {
        let (verdict, age, is_asking, has_failed) = {
            let known = self.known.lock();
            (
                known.verdict.clone(),
                known.asked.map_or(Duration::MAX, |(_, ended)| ended.elapsed()),
                known.asking_since.is_some(),
                known.has_failed,
            )
        };
        let fresh_for = match (&verdict, self.want()) {
            (Verdict::Revoked, _) => return verdict,
            // They may have connected their account this very moment.
            (Verdict::Admitted(held), Want::Credential(_)) if held.credential.is_none() && !is_routine => {
                Duration::ZERO
            }
            (Verdict::Admitted(_), Want::Statement(_)) if !has_failed => limits::STATEMENT_FRESH,
            (Verdict::Admitted(_), _) | (Verdict::Unknown(_), Want::Nothing) => limits::STANDING_FRESH,
            _ => limits::BROKER_PAUSE,
        };
        if age >= fresh_for {
            return Box::pin(self.ask(is_routine, None)).await;
        }
        if age >= fresh_for / 2 && !is_asking {
            self.begin(true, None);
        }
        verdict
    }

    /// With an answer from after this moment, if that comes in time. `refused` is the digest of a credential.
    pub async fn ask(self: &Arc<Self>, is_routine: bool, refused: Option<String>) -> Verdict {
        let (is_stuck, since) = {
            let known = self.known.lock();
            let is_stuck =
                refused.is_some() || (self.want() != Want::Nothing && known.verdict.held().is_none());
            (is_stuck, known.asking_since.unwrap_or_else(Instant::now))
        };
        // Behind a question that is overdue, nobody waits again.
        let deadline = since + if is_stuck { limits::CREDENTIAL_PATIENCE } else { limits::BROKER_PATIENCE };
        if Instant::now() < deadline {
            _ = timeout_at(deadline, self.begin(is_routine, refused)).await;
        }
        self.known.lock().verdict.clone()
    }

    /// A task of its own, so that a client that leaves cannot cut short a question that others wait for.
    fn begin(self: &Arc<Self>, is_routine: bool, refused: Option<String>) -> tokio::task::JoinHandle<()> {
        let (this, wanted) = (self.clone(), Instant::now());
        self.known.lock().asking_since.get_or_insert(wanted);
        tokio::spawn(async move {
            let (_turn, began) = (this.turn.lock().await, Instant::now());
            {
                let mut known = this.known.lock();
                let is_answered = match &refused {
                    Some(digest) => known
                        .verdict
                        .held()
                        .and_then(|it| it.credential.as_ref())
                        .is_none_or(|it| it.digest() != *digest),
                    None => known.asked.is_some_and(|(began, _)| began >= wanted),
                };
                known.asking_since = (!is_answered).then_some(began);
                if is_answered {
                    return;
                }
            }
            let (token, subject, gateway, member) =
                (this.token.to_string(), this.subject.clone(), this.gateway.clone(), this.member.clone());
            let service = this.delivery.as_ref().map(|it| it.service.clone());
            let answer = this
                .broker
                .ask(Question {
                    server: String::new(),
                    token,
                    subject,
                    gateway,
                    service,
                    member,
                    refused,
                    is_routine,
                })
                .await;
            let mut known = this.known.lock();
            known.has_failed = matches!(answer, Answer::Unavailable(_));
            known.verdict = known.verdict.after(answer, this.delivery.as_ref());
            (known.asked, known.asking_since) = (Some((began, Instant::now())), None);
        })
    }

    /// Says whether that was done a short while ago, too.
    pub fn prompt(&self) -> bool {
        self.known
            .lock()
            .prompted
            .replace(Instant::now())
            .is_some_and(|it| it.elapsed() < limits::PROMPT_COUNTS)
    }

    /// None once its token has expired. The greater is kept for longer.
    pub fn worth(&self) -> Option<(bool, Option<Instant>)> {
        let known = self.known.lock();
        (now() < self.expires)
            .then(|| (matches!(known.verdict, Verdict::Revoked), known.asked.map(|it| it.1)))
    }

    pub fn size(&self) -> usize {
        let size = |held: &Arc<Held>| {
            held.credential.as_ref().map_or(0, |it| it.size())
                + held.admitted.statement.as_ref().map_or(0, String::len)
        };
        OVERHEAD + self.known.lock().verdict.held().map_or(0, size)
    }
}
