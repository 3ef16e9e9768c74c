//! The manual: every manifest in it passes `render`, and every link leads somewhere.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[path = "support/markdown.rs"]
mod markdown;

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

fn pages() -> Vec<(PathBuf, String)> {
    let files = [".", "docs", "docs/guides"].into_iter().flat_map(|it| std::fs::read_dir(it).unwrap());
    let pages = files.map(|it| it.unwrap().path()).filter(|it| it.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn yaml(path: &str) -> Value {
    serde_yaml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// A few fields of a spec, with what they need beside them. None for the chart's values, and for Argo CD's.
fn manifest(document: Value) -> Option<Value> {
    if document["kind"].is_string() {
        return document["kind"].as_str()?.starts_with("MCP").then_some(document);
    }
    let mut spec = document.get("spec").unwrap_or(&document).clone();
    let is_within = |known: &Value| spec.as_object().unwrap().keys().all(|key| known.get(key).is_some());
    let has_fields = |kind: &&str| {
        let crd = yaml(&format!("crds/{}s.yaml", kind.to_lowercase()));
        is_within(
            &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"],
        )
    };
    let Some(kind) = ["MCPServer", "MCPGateway"].into_iter().find(has_fields) else {
        assert!(
            is_within(&yaml("charts/mcp-operator/values.yaml"))
                || spec.to_string().contains("customizations"),
            "{spec}"
        );
        return None;
    };
    let needed = [
        (
            "image",
            json!("example"),
            kind == "MCPServer" && spec["package"].is_null() && spec["remote"].is_null(),
        ),
        ("access", json!([]), spec["auth"]["oidc"].is_array()),
        (
            "expose",
            json!({"host": "mcp.example.com", "parentRefs": [{"name": "public"}]}),
            spec["auth"]["signIn"].is_object(),
        ),
        ("gateways", json!(["tools"]), spec["personalCredential"].is_object()),
    ];
    for (field, value, _) in needed.into_iter().filter(|it| it.2) {
        spec.as_object_mut()?.entry(field).or_insert(value);
    }
    Some(
        json!({"apiVersion": "mcp-operator.dev/v1alpha1", "kind": kind, "metadata": {"name": "example"}, "spec": spec}),
    )
}

#[test]
fn every_manifest_passes_render() {
    let (mut rendered, mut refused) = (0, Vec::new());
    for (path, page) in pages() {
        let texts = markdown::blocks(&page).into_iter().flat_map(|(language, text)| match language {
            "yaml" => vec![text],
            "sh" => text
                .split("<<")
                .skip(1)
                .filter_map(|it| it.split_once('\n')?.1.split("\nEND").next())
                .collect(),
            _ => Vec::new(),
        });
        let documents =
            texts.flat_map(serde_yaml::Deserializer::from_str).map(|it| Value::deserialize(it).unwrap());
        for manifest in documents.filter_map(manifest) {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            write!(file, "{manifest}").unwrap();
            let output = Command::new(env!("CARGO_BIN_EXE_kubectl-mcp"))
                .arg("render")
                .arg(file.path())
                .output()
                .unwrap();
            refused.extend(
                (!output.status.success()).then(|| (path.clone(), String::from_utf8(output.stderr).unwrap())),
            );
            rendered += 1;
        }
    }
    assert!(rendered > 20 && refused.is_empty(), "{rendered}: {refused:#?}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
            .replace(' ', "-")
    };
    let mut broken = Vec::new();
    for (path, page) in pages() {
        for link in
            page.split("](").skip(1).filter_map(|it| it.split(')').next()).filter(|it| !it.contains("://"))
        {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = std::fs::read_to_string(&target).unwrap_or_default();
            let mut headings = text
                .lines()
                .filter(|it| it.starts_with('#'))
                .map(|it| anchor(it.trim_start_matches(['#', ' '])));
            if !target.exists() || !(wanted.is_empty() || headings.any(|it| it == wanted)) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
