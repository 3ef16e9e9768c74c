//! What is learnt about one HTTP request on its way through the adapter.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderName};
use parking_lot::Mutex;

use super::audit::short;
use super::end::End;
use super::metrics::Labels;
use super::source::{Routed, Source};
use super::tap::{self, Exchange};
use super::{METRICS, STAND_IN_METRICS, audit, audit_log, trace};
use crate::adapter::core::caller::{Authenticated, Caller};
use crate::adapter::core::context::Sender;
use crate::adapter::core::failure::{Challenge, Failure};
use crate::adapter::core::reply::Outcome;
use crate::adapter::core::{limits, tool_search};
use crate::protocol::json::Object;
use crate::protocol::message::{Id, Invocation, Malformed, Message};
use crate::protocol::names::{meta, method};
use crate::protocol::{Era, input};

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// One message of the request.
#[derive(Default)]
struct Entry {
    id: Option<Id>,
    subject: audit::Subject,
    labels: Labels,
    span: Option<Box<trace::Span>>,
    end: Option<End>,
    /// Only if a tap was open when it arrived.
    exchange: Option<Box<Exchange>>,
}

struct Facts {
    began: Instant,
    context: audit::Context,
    era: Option<Era>,
    entries: Vec<Entry>,
    /// For the entries that have no end of their own.
    end: Option<End>,
    /// The failure behind that, while a tap is open.
    failure: Option<Box<Failure>>,
    is_tapped: bool,
    is_ours: bool,
    /// A rollout's check, or a tap, is audited but is no client's request.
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
            failure: None,
            is_tapped: tap::is_on(),
            is_ours: true,
            is_counted: true,
        };
        Self(Arc::new(Mutex::new(facts)))
    }

    /// For what the adapter does for a holder of its keys.
    pub fn of_errand(caller: &Caller, revision: Option<u32>) -> Self {
        let record = Self::begin(&http::Method::POST, revision);
        record.0.lock().context.caller = Some(short(&caller.0));
        record.0.lock().is_counted = false;
        record
    }

    /// No tap is to show it.
    pub fn untapped(&self) {
        self.0.lock().is_tapped = false;
    }

    pub fn source(&self, address: Option<IpAddr>, headers: &HeaderMap) {
        let context = &mut self.0.lock().context;
        // The last is the nearest proxy's, and so the least easily forged.
        let claimed = headers.get_all(FORWARDED_FOR).iter().next_back().and_then(|it| it.to_str().ok());
        let end = claimed.map(|it| &it[it.len().saturating_sub(limits::AUDIT_TEXT)..]);
        (context.source_address, context.forwarded_for) = (address, end.map(short));
    }

    pub fn source_address(&self) -> Option<IpAddr> {
        self.0.lock().context.source_address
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
        self.0.lock().context.sleeper = Some(name.into());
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
        if self.0.lock().is_tapped {
            // A client's answer names no member, so it may be for any.
            let is_withheld = matches!(message, Message::Response(..))
                && (source.member_for)(&Invocation::new("", Object::default()))
                    .is_some_and(|it| it.is_untappable);
            let (request, secrets) = (Some(message.clone()), source.secrets());
            entry.exchange = Some(Box::new(Exchange { request, answer: None, is_withheld, secrets }));
        }
        if let Message::Request(_, it) | Message::Notification(it) = message {
            self.introduction(it);
            let unwrapped = source.has_tool_search.then(|| tool_search::unwrapped(it)).flatten();
            let meant = unwrapped.as_ref().unwrap_or(it);
            entry.subject =
                audit::Subject::of(source.signer, source.audit_arguments, entry.id.as_ref(), meant);
            if let Some(Routed { member, is_untappable }) = (source.member_for)(meant) {
                entry.subject.member = member;
                if let Some(exchange) = &mut entry.exchange {
                    exchange.is_withheld = is_untappable;
                }
            }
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
        self.end(
            Some(id),
            || outcome.clone(),
            |duration| match outcome {
                Ok(result) if result.read("isError") == Some(true) => End::plain("tool_error", duration),
                Ok(result) if input::is_required(result) => End::plain("input_required", duration),
                Ok(_) => End::plain("ok", duration),
                Err(failure) => End::failed(failure, duration),
            },
        );
    }

    /// How the request with this id failed or, with none, how the whole HTTP request did.
    pub fn failed(&self, id: Option<&Id>, failure: &Failure) {
        if let Failure::Unauthenticated(Challenge { caller: Some(caller), .. }) = failure {
            self.0.lock().context.caller = Some(short(&caller.0));
        }
        self.end(id, || Err(failure.clone()), |duration| End::failed(failure, duration));
    }

    fn end(&self, id: Option<&Id>, answer: impl FnOnce() -> Outcome, after: impl FnOnce(Duration) -> End) {
        let facts = &mut *self.0.lock();
        let open =
            facts.entries.iter_mut().find(|it| id.is_some() && it.id.as_ref() == id && it.end.is_none());
        let end = Some(after(facts.began.elapsed()));
        match open {
            Some(entry) => {
                entry.end = end;
                if let Some(exchange) = &mut entry.exchange {
                    exchange.answer = Some(answer());
                }
            }
            None => {
                (facts.end, facts.failure) =
                    (end, facts.is_tapped.then(answer).and_then(Result::err).map(Box::new))
            }
        }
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
            if let Some(server) = &self.context.sleeper {
                STAND_IN_METRICS.requests.with_label_values(&[server.as_str(), end.outcome]).inc();
            } else if self.is_counted {
                METRICS.count(&entry.labels, entry.id.is_some(), self.era, &end);
            }
            let line = audit::Line::new(&self.context, &entry.subject, &end);
            audit_log::append(&line);
            if self.is_tapped {
                let mut exchange = entry.exchange.unwrap_or_default();
                exchange.answer = exchange.answer.or_else(|| self.failure.clone().map(|it| Err(*it)));
                exchange.show(entry.id.as_ref(), &line);
            }
            if let Some(span) = entry.span {
                span.end(&self.context, &end);
            }
        }
    }
}
