//! An audit line, as far as people read it in a table.

use serde::Deserialize;

use crate::contract::Filter;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AuditLine {
    audit: bool,
    pub timestamp: String,
    pub namespace: Option<String>,
    pub server: Option<String>,
    caller: Option<String>,
    caller_name: Option<String>,
    method: Option<String>,
    http_method: String,
    tool: Option<String>,
    name: Option<String>,
    outcome: String,
    error_code: Option<i64>,
    duration_ms: f64,
}

impl AuditLine {
    /// None for any other line of an adapter's log.
    pub fn read(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|it: &Self| it.audit)
    }

    pub fn matches(&self, filter: &Filter) -> bool {
        filter.matches(
            self.tool.as_deref(),
            [self.caller.as_deref(), self.caller_name.as_deref()],
            &self.outcome,
        )
    }

    /// Who asked, for what, how it ended, and how long that took.
    pub fn cells(&self) -> [String; 4] {
        let subject =
            self.tool.as_ref().or(self.name.as_ref()).map(|it| format!(" {it}")).unwrap_or_default();
        [
            self.caller_name.clone().or(self.caller.clone()).unwrap_or("-".into()),
            format!("{}{subject}", self.method.as_ref().unwrap_or(&self.http_method)),
            self.error_code.map_or(self.outcome.clone(), |code| format!("{} {code}", self.outcome)),
            format!("{:.0}ms", self.duration_ms),
        ]
    }
}
