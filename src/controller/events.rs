//! What is news in a status.

use kube::runtime::events::{Event, EventType};

use super::problem::Problem;
use crate::api::MCPServerStatus;
use crate::api::conditions::{READY, ROLLED_BACK, STALLED};

pub fn between(before: &MCPServerStatus, after: &MCPServerStatus) -> Vec<Event> {
    let mut news = Vec::new();
    if let Some(ready) = after.condition(READY)
        && before.condition(READY).is_none_or(|was| was.reason != ready.reason)
    {
        let severity = if after.holds(STALLED) { EventType::Warning } else { EventType::Normal };
        news.push(event(severity, &ready.reason, ready.message.clone()));
    }
    if let Some(back) =
        after.condition(ROLLED_BACK).filter(|_| after.holds(ROLLED_BACK) && !before.holds(ROLLED_BACK))
    {
        news.push(event(EventType::Warning, ROLLED_BACK, back.message.clone()));
    }
    for revision in &after.ledger.history {
        let was = before.ledger.revision(revision.number).and_then(|was| was.tool_changes.as_ref());
        if let Some(changes) = revision.tool_changes.as_ref().filter(|changes| was != Some(changes)) {
            news.push(event(
                EventType::Normal,
                "NewTools",
                format!("Revision {} has other tools. {changes}", revision.number),
            ));
        }
    }
    let warnings = after.warnings.iter().filter(|warning| !before.warnings.contains(warning));
    news.extend(warnings.map(|warning| event(EventType::Warning, "NeedsAttention", warning.clone())));
    news
}

fn event(type_: EventType, reason: &str, note: String) -> Event {
    let Problem { reason, message } = Problem::new(reason, note);
    Event { type_, reason, note: Some(message), action: "Reconcile".into(), secondary: None }
}
