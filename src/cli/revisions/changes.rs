//! How two specs, or two sets of tools, differ in their text.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::stored::Tools;
use crate::cli::output::harmless;
use crate::stdout::to_yaml;

/// Past it a diff is longer than it need be, and still whole.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// A tool that was added, changed or removed. A side is none if it lacks the tool, or if its text was not kept.
#[derive(Serialize)]
pub struct Definition<'t> {
    name: &'t str,
    before: Option<&'t Value>,
    pub after: Option<&'t Value>,
    #[serde(skip)]
    is_incomplete: bool,
}

pub fn definitions<'t>(before: &'t Tools, after: &'t Tools) -> Vec<Definition<'t>> {
    let pins = |name: &String| [before, after].map(|it| it.set.0.get(name).map(|tool| tool.pin(name)));
    let names = BTreeSet::from_iter(before.set.0.keys().chain(after.set.0.keys()));
    let changed = names.into_iter().filter(|name| matches!(pins(name), [old, new] if old != new));
    let definition = |name: &'t String| Definition {
        name,
        before: before.definitions.get(name),
        after: after.definitions.get(name),
        is_incomplete: [before, after]
            .iter()
            .any(|it| it.set.0.contains_key(name) && !it.definitions.contains_key(name)),
    };
    changed.map(definition).collect()
}

impl Definition<'_> {
    pub fn text(&self) -> String {
        let [before, after] = [self.before, self.after]
            .map(|it| it.map(|it| visible(&format!("{it:#}\n"))).unwrap_or_default());
        let gap = if self.is_incomplete { ", of which some text was not kept" } else { "" };
        format!("\nTool {}{gap}:\n{}", visible(&Value::from(self.name).to_string()), unified(&before, &after))
    }
}

pub fn of_specs(before: &Value, after: &Value) -> Result<String> {
    Ok(harmless(&unified(&to_yaml(before)?, &to_yaml(after)?)))
}

fn unified(before: &str, after: &str) -> String {
    TextDiff::configure().timeout(DIFF_TIME).diff_lines(before, after).unified_diff().to_string()
}

/// The paths at which two specs differ, such as `env.VERSION`.
pub fn fields(before: &Value, after: &Value) -> Vec<String> {
    let (Some(old), Some(new)) = (members(before), members(after)) else { return Vec::new() };
    let names = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let paths = |name: &&str| {
        let [old, new] = [&old, &new].map(|it| it.get(name).copied().unwrap_or(&Value::Null));
        let has_names = ["env", "secrets", "volumes"].contains(name);
        let inner = if has_names { changed_items(old, new) } else { fields(old, new) };
        match inner.is_empty() {
            true => Vec::from_iter((old != new).then(|| (*name).to_owned())),
            false => inner.iter().map(|it| format!("{name}.{it}")).collect(),
        }
    };
    names.into_iter().flat_map(paths).collect()
}

fn members(value: &Value) -> Option<BTreeMap<&str, &Value>> {
    match value {
        Value::Null => Some(BTreeMap::new()),
        _ => Some(value.as_object()?.iter().map(|(name, it)| (name.as_str(), it)).collect()),
    }
}

/// In two lists whose items have names.
fn changed_items(before: &Value, after: &Value) -> Vec<String> {
    let [old, new] = [before, after].map(|it| it.as_array().map_or(&[][..], Vec::as_slice));
    let changed = old.iter().filter(|it| !new.contains(it)).chain(new.iter().filter(|it| !old.contains(it)));
    BTreeSet::from_iter(changed.filter_map(|it| it["name"].as_str().map(String::from))).into_iter().collect()
}

/// JSON text with every character beyond ASCII that is no letter or digit as an escape. A model reads those
/// that a terminal does not show.
fn visible(text: &str) -> String {
    let escaped =
        |c: char| String::from_iter(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
    text.chars().map(|c| if c < '\x7f' || c.is_alphanumeric() { c.into() } else { escaped(c) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_named_by_its_path() {
        for (before, after, expected) in [
            ("{image: a, args: [x]}", "{image: a, args: [y]}", "args"),
            (
                "{env: [{name: A, value: '1'}, {name: B}]}",
                "{env: [{name: A, value: '2'}, {name: B}, {name: C}]}",
                "env.A env.C",
            ),
            ("{image: a}", "{image: b, resources: {limits: {memory: 1Gi}}}", "image resources.limits.memory"),
            ("{}", "{stdio: {}}", "stdio"),
        ] {
            let [before, after] = [before, after].map(|it| serde_yaml::from_str(it).unwrap());
            assert_eq!(fields(&before, &after).join(" "), expected);
        }
    }
}
