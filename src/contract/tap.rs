//! What `kubectl mcp tap` asks of an adapter's peer port, and what it gets.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::pattern::matches_pattern;

/// Takes a [`TapOrder`], and answers with a stream of [`TapEvent`]s.
pub const TAP_PATH: &str = "/tap";
pub const LONGEST_TAP: Duration = Duration::from_hours(1);
/// Stands for every outcome but those of [`WELL`].
const FAILED: &str = "failed";
const WELL: [&str; 2] = ["ok", "input_required"];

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
    /// Only those that ended so, such as ok, tool_error, error, timeout or access. `failed` is all but ok and input_required
    #[arg(long = "outcome", value_name = "OUTCOME")]
    pub outcomes: Vec<String>,
}

impl Filter {
    /// `caller` has the fields `caller` and `callerName` of an audit line.
    pub fn matches(&self, tool: Option<&str>, caller: [Option<&str>; 2], outcome: &str) -> bool {
        let last_parts = [':', '/'].map(|mark| caller[0].and_then(|it| it.rsplit(mark).next()));
        any(&self.tools, &[tool])
            && any(&self.callers, &[caller, last_parts].concat())
            && any(&self.outcomes, &[Some(outcome), (!WELL.contains(&outcome)).then_some(FAILED)])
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
    fn each_list_that_is_given_must_have_a_match() {
        for (filter, expected) in [
            ("{}", true),
            ("{tools: [other, 'ticket_*'], outcomes: [failed]}", true),
            ("{tools: ['ticket_*'], outcomes: [ok]}", false),
            ("callers: [planner]", true),
            ("callers: [shop/planner]", true),
            ("callers: ['serviceAccount:*']", true),
            ("callers: [plan]", false),
        ] {
            let parsed: Filter = serde_yaml::from_str(filter).unwrap();
            let caller = [Some("serviceAccount:shop/planner"), None];
            assert_eq!(parsed.matches(Some("ticket_get"), caller, "tool_error"), expected, "{filter}");
        }
    }
}
