//! The stand-in's backend: a sleeping server, as far as its catalogue describes it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::bridge::{Listening, acknowledgement, filter_of};
use crate::adapter::core::failure::Failure;
use crate::adapter::core::lists::Digests;
use crate::adapter::core::live_policy::LivePolicy;
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::tokens::Session;
use crate::api::SleepLists;
use crate::contract::{Catalogue, Items, Tool, digest};
use crate::protocol::Era;
use crate::protocol::error::RpcError;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;
use crate::protocol::names::{Listing, method};
use crate::protocol::profile::Profile;
use crate::protocol::subscription::is_for_lists_alone;
use crate::protocol::translate::{answer_to_legacy, answer_to_modern};

const ASLEEP: Failure = Failure::Unavailable("The server is asleep, and was not woken: try again shortly");

pub struct Stored {
    policy: LivePolicy,
    content: Mutex<Option<Arc<Content>>>,
    pub digests: watch::Sender<Digests>,
}

struct Content {
    /// That of the file.
    digest: String,
    profile: Profile,
    pins_sessions: bool,
    revision: String,
    /// By method, as in [`Catalogue::lists`].
    lists: HashMap<String, Option<Vec<Json>>>,
    /// Each tool's name and pin, once `toolDrift` needs them.
    pins: OnceLock<Vec<(String, String)>>,
}

impl Stored {
    pub fn new(policy: LivePolicy) -> Self {
        Self { policy, content: Mutex::default(), digests: watch::Sender::default() }
    }

    /// Takes the content of the catalogue's file. Without one that can be read, every request needs the server.
    pub fn load(&self, packed: &[u8]) -> Result<()> {
        let digest = digest(packed);
        if self.digest().as_ref() == Some(&digest) {
            return Ok(());
        }
        *self.content.lock() = None;
        let Catalogue { tools, lists, handshake } = Catalogue::unpack(packed)?;
        let handshake = handshake.context("it has no handshake")?;
        let result = Json::from(&*handshake.result).object().unwrap_or_default();
        let profile = Profile::from_discover(&result).or_else(|| Profile::from_initialize(&result));
        let lists = lists.into_iter().chain(tools.map(|it| (method::LIST_TOOLS.into(), Some(it))));
        let read = |items: Items| items.iter().map(|it| Json::from(&**it)).collect();
        *self.content.lock() = Some(Arc::new(Content {
            digest,
            profile: profile.context("its handshake is of no known revision")?,
            pins_sessions: handshake.pins_sessions,
            revision: handshake.revision.unwrap_or_default().to_string(),
            lists: lists.map(|(method, items)| (method, items.map(read))).collect(),
            pins: OnceLock::new(),
        }));
        self.digests.send_replace(handshake.digests);
        Ok(())
    }

    pub fn digest(&self) -> Option<String> {
        self.content().ok().map(|it| it.digest.clone())
    }

    /// The methods of the lists that its catalogue lacks.
    pub fn unlisted(&self) -> Vec<String> {
        let is_lacking = |method: &&str| self.content().is_ok_and(|it| !it.lists.contains_key(*method));
        Listing::ALL.into_iter().map(|it| it.method).filter(is_lacking).map(String::from).collect()
    }

    /// Whether a request gets its answer or its refusal here, with no need for the server.
    pub fn answers(&self, request: &Invocation) -> bool {
        let Ok(content) = self.content() else { return request.method == method::PING };
        match request.method.as_str() {
            it if method::is_housekeeping(it) => true,
            method::LISTEN => is_for_lists_alone(request),
            method::CALL_TOOL => self.is_hidden(&content, request),
            list => {
                let is_wanted =
                    self.policy.read(|it| it.sleep.as_ref().is_some_and(|it| it.lists == SleepLists::Stored));
                is_wanted
                    && content.lists.contains_key(list)
                    && request.params.get("cursor").is_none_or(Json::is_null)
            }
        }
    }

    /// For a client of this era.
    pub(super) fn answer(&self, request: &Invocation, era: Era) -> Outcome {
        let (content, method) = (self.content()?, request.method.as_str());
        let answer = match Listing::of(method) {
            _ if !self.answers(request) => return Err(ASLEEP),
            Some(listing) if let Some(Some(items)) = content.lists.get(method) => {
                let approved = (listing == Listing::TOOLS).then(|| self.approved(&content)).flatten();
                let shown =
                    items.iter().enumerate().filter(|(at, _)| approved.as_ref().is_none_or(|it| it[*at]));
                Ok(Object::default()
                    .with(listing.member, Vec::from_iter(shown.map(|(_, item)| item.clone()))))
            }
            None if method == method::CALL_TOOL => return Err(Failure::UNAPPROVED),
            None if method == method::DISCOVER && era == Era::Modern => Ok(content.profile.discover_result()),
            _ => Err(RpcError::method_not_found(method)),
        };
        Ok(match (era, content.profile.era) {
            (Era::Modern, _) => answer_to_modern(method, answer, &content.profile),
            (Era::Legacy, Era::Modern) => answer_to_legacy(method, answer),
            (Era::Legacy, Era::Legacy) => answer,
        }?)
    }

    /// A session that is pinned gets its process with its first call.
    pub(super) fn initialize(&self, session: &mut Session) -> Outcome {
        let Content { profile, pins_sessions, .. } = &*self.content()?;
        session.pinned = *pins_sessions;
        if session.pinned && profile.era == Era::Legacy {
            session.version = format!("{:.32}", profile.version.as_str().min(&session.version));
        }
        Ok(profile.initialize_result(&session.version, session.pinned))
    }

    pub(super) fn pins_sessions(&self) -> bool {
        self.content().is_ok_and(|it| it.pins_sessions)
    }

    /// The frontend tells of new lists by itself.
    pub(super) fn listen(&self, request: &Invocation) -> Result<Listening<'static>, Failure> {
        let lists = filter_of(request)?.lists_of(&self.content()?.profile);
        Ok(Listening::of(lists.clone(), acknowledgement(lists.to_json()), stream::pending().boxed()))
    }

    fn content(&self) -> Result<Arc<Content>, Failure> {
        self.content.lock().clone().ok_or(ASLEEP)
    }

    fn is_hidden(&self, content: &Content, call: &Invocation) -> bool {
        let Some(approved) = self.approved(content) else { return false };
        let name = call.name().unwrap_or_default();
        !content.pins().iter().zip(approved).any(|((own, _), is_approved)| is_approved && *own == name)
    }

    /// For each tool, whether it may be shown. None unless `toolDrift` hides some, and the tools are known.
    fn approved(&self, content: &Content) -> Option<Vec<bool>> {
        self.policy.read(|policy| {
            let all =
                policy.approved_tools.as_ref().filter(|_| content.lists.contains_key(method::LIST_TOOLS))?;
            let own = all.get(&content.revision);
            Some(content.pins().iter().map(|(_, pin)| own.is_some_and(|it| it.pins.contains(pin))).collect())
        })
    }
}

impl Content {
    fn pins(&self) -> &[(String, String)] {
        let pin = |item| {
            Tool::read(item).map(|(name, it)| (name.clone(), Tool::of(&it).pin(&name))).unwrap_or_default()
        };
        self.pins.get_or_init(|| {
            self.lists.get(method::LIST_TOOLS).into_iter().flatten().flatten().map(pin).collect()
        })
    }
}
