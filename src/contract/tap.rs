//! What `kubectl mcp tap` asks of an adapter's peer port, and what it gets.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::outcome::{FAILURES, REFUSALS, WELL};
use crate::pattern::matches_pattern;

/// Takes a [`TapOrder`], and answers with a stream of [`TapEvent`]s.
pub const TAP_PATH: &str = "/tap";
pub const LONGEST_TAP: Duration = Duration::from_hours(1);
/// Stands for every outcome but those of [`WELL`].
const FAILED: &str = "failed";
/// Stands for the [`REFUSALS`].
const DENY: &str = "deny";

#[derive(Deserialize, Serialize)]
pub struct TapOrder {
    /// Whom the API server takes the watcher for.
    pub watcher: String,
    pub seconds: u64,
    #[serde(flatten)]
    pub filter: Filter,
}

#[derive(Clone, Default, clap::Args, Deserialize, Serialize)]
#[command(next_help_heading = "Which requests. Each may be repeated, and * stands for any text")]
#[serde(default)]
pub struct Filter {
    /// Only calls of this tool
    #[arg(long = "tool", value_name = "TOOL")]
    pub tools: Vec<String>,
    /// Only this caller's: its name in the audit log, or the last part of that, or a person's name
    #[arg(long = "caller", value_name = "CALLER")]
    pub callers: Vec<String>,
    /// Only those that ended so, such as ok, tool_error, error, timeout or access. `failed` is all but ok and input_required, and `deny` every refusal
    #[arg(long = "outcome", value_name = "OUTCOME", value_parser = outcome)]
    pub outcomes: Vec<String>,
}

fn outcome(pattern: &str) -> Result<String, String> {
    let words = [&[FAILED, DENY][..], &WELL, &FAILURES, &REFUSALS].concat();
    let is_known = words.iter().any(|it| matches_pattern(pattern, it));
    is_known.then(|| pattern.into()).ok_or_else(|| format!("write one of {}", words.join(", ")))
}

impl Filter {
    /// `caller` has the fields `caller` and `callerName` of an audit line.
    pub fn matches(&self, tool: Option<&str>, caller: [Option<&str>; 2], outcome: &str) -> bool {
        let last_parts = [':', '/'].map(|mark| caller[0].and_then(|it| it.rsplit(mark).next()));
        let account =
            caller[0].and_then(|it| Some(format!("{}:{}", it.split_once(':')?.0, it.split_once('/')?.1)));
        let kinds =
            [(!WELL.contains(&outcome)).then_some(FAILED), REFUSALS.contains(&outcome).then_some(DENY)];
        any(&self.tools, &[tool])
            && any(&self.callers, &[&caller[..], &last_parts, &[account.as_deref()]].concat())
            && any(&self.outcomes, &[Some(outcome), kinds[0], kinds[1]])
    }
}

fn any(patterns: &[String], names: &[Option<&str>]) -> bool {
    patterns.is_empty()
        || patterns.iter().any(|it| names.iter().flatten().any(|name| matches_pattern(it, name)))
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TapEvent {
    Began,
    /// A message that is left out is a string that says why. One that there never was is none.
    Exchange {
        audit: Box<RawValue>,
        request: Option<Box<RawValue>>,
        response: Option<Box<RawValue>>,
    },
    /// So many exchanges were dropped, because the watcher was behind.
    Missed(u64),
    /// Why it ends before its time, or never began.
    Refused(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outcome_that_no_request_can_have_is_refused() {
        assert_eq!(["deny", "*error", "denied"].map(|it| outcome(it).is_ok()), [true, true, false]);
    }

    #[test]
    fn each_list_that_is_given_must_have_a_match() {
        for (filter, expected) in [
            ("{}", true),
            ("{tools: [other, 'ticket_*'], outcomes: [failed]}", true),
            ("{tools: ['ticket_*'], outcomes: [ok]}", false),
            ("callers: [planner]", true),
            ("callers: [shop/planner]", true),
            ("callers: ['serviceAccount:*']", true),
            ("callers: ['serviceAccount:planner']", true),
            ("callers: [plan]", false),
            ("outcomes: [deny]", false),
        ] {
            let parsed: Filter = serde_yaml::from_str(filter).unwrap();
            let caller = [Some("serviceAccount:shop/planner"), None];
            assert_eq!(parsed.matches(Some("ticket_get"), caller, "tool_error"), expected, "{filter}");
        }
    }
}
