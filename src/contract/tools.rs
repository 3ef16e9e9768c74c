//! What a server's tools promise, in enough detail to say what changed between two versions.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{digest, full_digest};
use crate::protocol::json::Json;

/// How deep, and at how many places, a schema is followed. A change beyond that still changes its digest.
const MAX_DEPTH: usize = 8;
const MAX_FIELDS: usize = 128;

/// Each tool by name.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Toolset(pub BTreeMap<String, Tool>);

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Tool {
    /// The digests of the description, the input schema, the output schema and the annotations.
    parts: [String; 4],
    arguments: Fields,
    outputs: Fields,
}

/// Those of an entry that its digests cover.
const MEMBERS: [&str; 6] = ["name", "title", "description", "inputSchema", "outputSchema", "annotations"];
const PART_NAMES: [&str; 4] = ["description", "input schema", "output schema", "annotations"];

/// By path, such as `filter.tags[]`.
type Fields = BTreeMap<String, Field>;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Field {
    types: BTreeSet<String>,
    required: bool,
}

/// The tools that one revision may show, under `toolDrift: Hide`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Approved {
    /// That of the whole [`Toolset`].
    pub digest: String,
    /// The [`Tool::pin`] of each.
    pub pins: BTreeSet<String>,
}

/// One difference between two toolsets.
#[derive(Debug, PartialEq, Serialize)]
pub struct ToolChange {
    /// Whether a client that worked before may now fail.
    pub breaking: bool,
    pub text: String,
}

impl Tool {
    /// The name and the definition in an entry of `tools/list`. One that is too large or too odd to be
    /// parsed, or in which parsers would find different things, stands for its very bytes.
    pub fn read(listed: &Json) -> Option<(String, Value)> {
        let members = listed.object()?;
        let parsed = members.ambiguous(&MEMBERS).is_none().then(|| listed.read()).flatten();
        let as_bytes = || json!({"description": String::from_utf8_lossy(listed.as_bytes())});
        Some((members.read("name")?, parsed.unwrap_or_else(as_bytes)))
    }

    /// Whether an entry of `tools/list` has that mark.
    pub fn is_read_only(listed: &Json) -> bool {
        listed.object().and_then(|it| it.object("annotations")?.read("readOnlyHint")) == Some(true)
    }

    /// From a definition.
    pub fn of(listed: &Value) -> Self {
        let (input, output) = (&listed["inputSchema"], &listed["outputSchema"]);
        let parts = [&json!([listed["title"], listed["description"]]), input, output, &listed["annotations"]];
        Self {
            parts: parts.map(|part| digest(part.to_string().as_bytes())),
            arguments: fields(input),
            outputs: fields(output),
        }
    }

    /// Stands for a tool of this name with exactly this definition.
    pub fn pin(&self, name: &str) -> String {
        digest(json!([name, self.parts]).to_string().as_bytes())
    }

    /// Whether arguments of these types have all that it requires, and none of another type than it declares.
    pub fn takes(&self, given: &BTreeMap<String, &str>) -> bool {
        let fits = |field: &Field, kind: &str| {
            field.types.is_empty()
                || field.types.contains(kind)
                || (kind == "number" && field.types.contains("integer"))
        };
        let mut outermost = self.arguments.iter().filter(|(path, _)| !path.contains(['.', '[']));
        outermost.all(|(name, field)| given.get(name).map_or(!field.required, |kind| fits(field, kind)))
    }

    fn breaks(&self, newer: &Self) -> Vec<String> {
        let mut found = Vec::new();
        for (path, field) in newer.arguments.iter().filter(|(_, field)| field.required) {
            // What a new optional object requires asks nothing of an old client.
            let has_old_parent =
                path.rsplit_once('.').is_none_or(|(parent, _)| self.arguments.contains_key(parent));
            if has_old_parent && self.arguments.get(path).is_none_or(|old| old.required != field.required) {
                found.push(format!("now requires {path:.64}"));
            }
        }
        for (kind, old, new) in
            [("argument", &self.arguments, &newer.arguments), ("output", &self.outputs, &newer.outputs)]
        {
            let retyped =
                old.iter().filter(|(path, field)| new.get(*path).is_some_and(|new| new.types != field.types));
            found.extend(retyped.map(|(path, _)| format!("changed the type of {kind} {path:.64}")));
        }
        found
    }
}

impl Toolset {
    pub fn approved(&self) -> Approved {
        Approved { digest: self.digest(), pins: self.0.iter().map(|(name, tool)| tool.pin(name)).collect() }
    }

    /// Covers the names and the parts, and nothing that a later adapter might derive differently.
    pub fn digest(&self) -> String {
        let parts: BTreeMap<_, _> = self.0.iter().map(|(name, tool)| (name, &tool.parts)).collect();
        format!("sha256:{}", full_digest(json!(parts).to_string().as_bytes()))
    }

    /// The tools that a client of this set could fail to use on the `newer` one.
    pub fn broken_by<'t>(&'t self, newer: &'t Self) -> impl Iterator<Item = &'t String> {
        let is_broken =
            |(name, old): &(&String, &Tool)| newer.0.get(*name).is_none_or(|new| !old.breaks(new).is_empty());
        self.0.iter().filter(is_broken).map(|(name, _)| name)
    }

    /// Breaking changes first.
    pub fn changes(&self, newer: &Self) -> Vec<ToolChange> {
        let mut changes = Vec::new();
        for name in BTreeSet::from_iter(self.0.keys().chain(newer.0.keys())) {
            let mut say = |breaking, what: &str| {
                changes.push(ToolChange { breaking, text: format!("{name:.128} {what}") })
            };
            match (self.0.get(name), newer.0.get(name)) {
                (Some(old), Some(new)) => {
                    for what in old.breaks(new) {
                        say(true, &what);
                    }
                    for part in (0..PART_NAMES.len()).filter(|part| old.parts[*part] != new.parts[*part]) {
                        say(false, &format!("changed its {}", PART_NAMES[part]));
                    }
                }
                (Some(_), None) => say(true, "was removed"),
                _ => say(false, "was added"),
            }
        }
        changes.sort_by_key(|change| !change.breaking);
        changes
    }
}

fn fields(root: &Value) -> Fields {
    let mut found = Fields::new();
    let mut queue = std::collections::VecDeque::from([(String::new(), root, 0)]);
    while let Some((path, schema, depth)) = queue.pop_front() {
        for variant in variants(root, schema) {
            let required = |name: &str| {
                variant["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
            };
            let prefix = if path.is_empty() { String::new() } else { format!("{path}.") };
            let properties = variant["properties"].as_object().into_iter().flatten();
            let children = properties.map(|(name, child)| (format!("{prefix}{name}"), child, required(name)));
            for (path, child, required) in
                children.chain(variant.get("items").map(|items| (format!("{path}[]"), items, false)))
            {
                if depth < MAX_DEPTH && found.len() < MAX_FIELDS && !found.contains_key(&path) {
                    found.insert(
                        path.clone(),
                        Field { types: variants(root, child).flat_map(types).collect(), required },
                    );
                    queue.push_back((path, child, depth + 1));
                }
            }
        }
    }
    found
}

/// A schema and its alternatives, with local references followed.
fn variants<'s>(root: &'s Value, schema: &'s Value) -> impl Iterator<Item = &'s Value> {
    let follow = |schema: &'s Value| {
        schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?)).unwrap_or(schema)
    };
    let schema = follow(schema);
    let alternatives =
        ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|keyword| schema[keyword].as_array());
    std::iter::once(schema).chain(alternatives.flatten().map(follow))
}

fn types(schema: &Value) -> Vec<String> {
    let names = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    names.iter().filter_map(Value::as_str).map(|name| format!("{name:.16}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn toolset(tool: &str) -> Toolset {
        Toolset([("t".to_owned(), Tool::of(&serde_yaml::from_str(tool).unwrap()))].into())
    }

    #[test]
    fn each_change_is_named_and_only_what_can_fail_a_client_is_breaking() {
        let old = toolset(
            "inputSchema: {properties: {a: {type: string}, b: {type: array, items: {type: integer}}}}",
        );
        for (new, breaking) in [
            ("{properties: {a: {type: string}}, required: [a]}", Some("t now requires a")),
            ("{properties: {c: {type: string}}, required: [c]}", Some("t now requires c")),
            ("{properties: {a: {type: integer}}}", Some("t changed the type of argument a")),
            (
                "{properties: {b: {type: array, items: {$ref: '#/$defs/x'}}}, $defs: {x: {type: string}}}",
                Some("t changed the type of argument b[]"),
            ),
            (
                "{properties: {a: {anyOf: [{type: string}]}, c: {type: object, properties: {d: {}}, required: [d]}}}",
                None,
            ),
            ("{properties: {a: {type: string}, loop: {$ref: '#'}}}", None),
        ] {
            let changes = old.changes(&toolset(&format!("inputSchema: {new}")));
            assert_eq!(
                changes.first().filter(|it| it.breaking).map(|it| it.text.as_str()),
                breaking,
                "{new}"
            );
            assert_eq!(changes.last().unwrap().text, "t changed its input schema");
        }
        assert_eq!(
            old.changes(&Toolset::default()),
            [ToolChange { breaking: true, text: "t was removed".into() }]
        );
        assert_eq!(
            Toolset::default().changes(&old),
            [ToolChange { breaking: false, text: "t was added".into() }]
        );
    }

    #[test]
    fn the_digest_covers_every_part_but_not_the_order_of_keys() {
        let digest = |tool| toolset(tool).digest();
        assert_eq!(
            digest("{description: a, annotations: {x: 1, y: 2}}"),
            digest("{annotations: {y: 2, x: 1}, description: a}")
        );
        let others =
            ["{}", "title: a", "description: a", "inputSchema: {}", "outputSchema: {}", "annotations: {}"]
                .map(digest);
        assert_eq!(BTreeSet::from(others).len(), 6);
    }
}
