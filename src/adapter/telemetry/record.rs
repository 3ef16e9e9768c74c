//! What is learnt about one HTTP request on its way through the adapter.

use std::sync::Arc;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use http::HeaderMap;
use parking_lot::Mutex;

use super::audit::short;
use super::end::End;
use super::metrics::Labels;
use super::{METRICS, STAND_IN_METRICS, audit, trace};
use crate::adapter::core::caller::{Authenticated, Caller};
use crate::adapter::core::context::Sender;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::tool_search;
use crate::contract::Signer;
use crate::protocol::message::{Id, Invocation, Malformed, Message};
use crate::protocol::names::{meta, method};
use crate::protocol::{Era, input};

/// Where a message came from, and what may be told of it.
pub struct Source<'r> {
    pub sender: Sender,
    pub headers: &'r HeaderMap,
    /// Makes the digest of the arguments.
    pub signer: &'r Signer,
    /// The arguments whose values may be logged.
    pub audit_arguments: &'r [String],
    /// Whether the server lists a tool.
    pub is_listed: &'r dyn Fn(&str) -> bool,
    /// Whether `call-tool` stands for another tool, which is then the one on record.
    pub has_tool_search: bool,
    pub member_for: &'r dyn Fn(&Invocation) -> Option<CompactString>,
}

/// One message of the request.
#[derive(Default)]
struct Entry {
    id: Option<Id>,
    subject: audit::Subject,
    labels: Labels,
    span: Option<Box<trace::Span>>,
    end: Option<End>,
}

struct Facts {
    began: Instant,
    context: audit::Context,
    era: Option<Era>,
    entries: Vec<Entry>,
    /// For the entries that have no end of their own.
    end: Option<End>,
    is_ours: bool,
    /// A rollout's check is audited, but is no client's request.
    is_counted: bool,
}

/// The record of one HTTP request. It is reported when the last clone is dropped.
#[derive(Clone)]
pub struct Record(Arc<Mutex<Facts>>);

impl Record {
    pub fn begin(http_method: &http::Method, revision: Option<u32>) -> Self {
        let context =
            audit::Context { http_method: short(http_method.as_str()), revision, ..Default::default() };
        let facts = Facts {
            began: Instant::now(),
            context,
            era: None,
            entries: Vec::new(),
            end: None,
            is_ours: true,
            is_counted: true,
        };
        Self(Arc::new(Mutex::new(facts)))
    }

    /// For a call that the operator has the adapter make.
    pub fn of_check(revision: Option<u32>) -> Self {
        let record = Self::begin(&http::Method::POST, revision);
        record.0.lock().context.caller = Some(short(&Caller::operator().0));
        record.0.lock().is_counted = false;
        record
    }

    pub fn caller(&self, Authenticated { caller, via, identity, .. }: &Authenticated) {
        let context = &mut self.0.lock().context;
        (context.caller, context.gateway) =
            (Some(short(&caller.0)), via.as_ref().map(|via| short(&via.gateway)));
        [context.caller_name, context.client_id] =
            [&identity.name, &identity.client_id].map(|it| (!it.is_empty()).then(|| short(it)));
    }

    /// The sleeping one that the request is for.
    pub fn server(&self, name: &str) {
        self.0.lock().context.server = Some(name.into());
    }

    pub fn era(&self, era: Era) {
        self.0.lock().era = Some(era);
    }

    pub fn client<T: AsRef<str>>(
        &self,
        info: impl Fn(&'static str) -> Option<T>,
        protocol_version: Option<&str>,
    ) {
        let context = &mut self.0.lock().context;
        [context.client_name, context.client_version] =
            ["name", "version"].map(|key| info(key).map(|text| short(text.as_ref())));
        context.protocol_version = protocol_version.map(short);
    }

    /// Notes a message. If a request is traced, the adapter's span takes the place of the client's in it.
    pub fn message(&self, source: &Source, message: &mut Message) {
        let mut entry = Entry { id: message.request_id().cloned(), ..Entry::default() };
        if let Message::Request(_, it) | Message::Notification(it) = message {
            self.introduction(it);
            let unwrapped = source.has_tool_search.then(|| tool_search::unwrapped(it)).flatten();
            let meant = unwrapped.as_ref().unwrap_or(it);
            entry.subject =
                audit::Subject::of(source.signer, source.audit_arguments, entry.id.as_ref(), meant);
            entry.subject.member = (source.member_for)(meant);
            entry.labels = Labels::of(&it.method, entry.subject.tool.as_deref(), source.is_listed);
            if let Some(id) = entry.id.as_ref().filter(|_| source.sender != Sender::Offer) {
                entry.span = trace::Span::begin(source.sender, source.headers, &entry.labels, id, it);
            }
        }
        self.0.lock().entries.push(entry);
    }

    /// Notes an item of a batch that is no message.
    pub fn malformed(&self, item: &Malformed) {
        let facts = &mut *self.0.lock();
        let end = End::failed(&Failure::BadRequest(item.error.clone()), facts.began.elapsed());
        facts.entries.push(Entry { end: Some(end), ..Entry::default() });
    }

    fn introduction(&self, message: &Invocation) {
        let (info, version) = match message.method.as_str() {
            method::INITIALIZE => {
                (message.params.object("clientInfo"), message.params.text("protocolVersion"))
            }
            _ => (message.meta.object(meta::CLIENT_INFO), message.meta.text(meta::VERSION)),
        };
        if version.is_some() {
            self.client(|key| info.as_ref()?.text(key), version.as_deref());
        }
    }

    /// How the request with this id ended.
    pub fn outcome(&self, id: &Id, outcome: &Outcome) {
        self.end(Some(id), |duration| match outcome {
            Ok(result) if result.read("isError") == Some(true) => End::plain("tool_error", duration),
            Ok(result) if input::is_required(result) => End::plain("input_required", duration),
            Ok(_) => End::plain("ok", duration),
            Err(failure) => End::failed(failure, duration),
        });
    }

    /// How the request with this id failed or, with none, how the whole HTTP request did.
    pub fn failed(&self, id: Option<&Id>, failure: &Failure) {
        self.end(id, |duration| End::failed(failure, duration));
    }

    fn end(&self, id: Option<&Id>, after: impl FnOnce(Duration) -> End) {
        let facts = &mut *self.0.lock();
        let open =
            facts.entries.iter_mut().find(|it| id.is_some() && it.id.as_ref() == id && it.end.is_none());
        *open.map_or(&mut facts.end, |entry| &mut entry.end) = Some(after(facts.began.elapsed()));
    }

    pub fn status(&self, status: http::StatusCode) {
        self.0.lock().context.status = Some(status.as_u16());
    }

    /// Another replica records this request.
    pub fn hand_over(&self) {
        self.0.lock().is_ours = false;
    }

    pub fn take_back(&self) {
        self.0.lock().is_ours = true;
    }

    /// Makes this replica's span the parent of a sibling's.
    pub fn continue_trace(&self, headers: &mut HeaderMap) {
        if let [Entry { span: Some(span), .. }] = &self.0.lock().entries[..] {
            span.write_to(headers);
        }
    }
}

impl Drop for Facts {
    fn drop(&mut self) {
        if !self.is_ours {
            for span in self.entries.drain(..).filter_map(|entry| entry.span) {
                span.end_as_hop();
            }
            return;
        }
        if self.entries.is_empty() {
            self.entries.push(Entry::default());
        }
        for entry in self.entries.drain(..) {
            let unanswered =
                if entry.id.is_some() || self.context.status.is_none() { End::CANCELLED } else { "ok" };
            let end = entry.end.or(self.end).unwrap_or_else(|| End::plain(unanswered, self.began.elapsed()));
            if let Some(server) = &self.context.server {
                STAND_IN_METRICS.requests.with_label_values(&[server.as_str(), end.outcome]).inc();
            } else if self.is_counted {
                METRICS.count(&entry.labels, entry.id.is_some(), self.era, &end);
            }
            audit::write(&self.context, &entry.subject, &end);
            if let Some(span) = entry.span {
                span.end(&self.context, &end);
            }
        }
    }
}
