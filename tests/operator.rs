//! The commands of `mcp-operator` that need no cluster.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[path = "support/invalid.rs"]
mod invalid;

use std::io::Write;
use std::process::{Command, Stdio};

fn operator(arguments: &[&str], input: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-operator"));
    command
        .args(arguments)
        .env("KUBECONFIG", "/nonexistent")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn the_committed_crds_are_what_the_types_generate() {
    for (kind, plural) in [("server", "servers"), ("gateway", "gateways"), ("person", "people")] {
        let generated = operator(&["crds", kind], "").unwrap();
        let [own, charts] =
            ["crds", "charts/mcp-operator/files"].map(|folder| format!("{folder}/mcp{plural}.yaml"));
        for path in [&own, &charts] {
            let is_current = std::fs::read_to_string(path).unwrap() == generated;
            assert!(is_current, "run: cargo run -q --bin mcp-operator crds {kind} | tee {own} >{charts}");
        }
        assert!(operator(&["crds"], "").unwrap().contains(&generated));
    }
}

#[test]
fn every_example_renders() {
    let examples: Vec<_> = ["examples", "examples/inventory"]
        .iter()
        .flat_map(|folder| std::fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "yaml"))
        .collect();
    assert!(!examples.is_empty());
    for example in examples {
        let objects =
            operator(&["render", example.to_str().unwrap(), "--adapter-image=example.com/adapter:7"], "")
                .unwrap();
        assert!(
            objects.contains("kind: Deployment") && objects.contains("image: example.com/adapter:7"),
            "{objects}"
        );
    }
}

#[test]
fn render_refuses_what_the_api_server_refuses() {
    let cases = Vec::from_iter(invalid::manifests());
    std::thread::scope(|threads| {
        for share in cases.chunks(cases.len().div_ceil(4)) {
            threads.spawn(move || {
                for (manifest, help) in share {
                    let error = operator(&["render", "-"], manifest).expect_err(manifest);
                    assert!(error.contains(help), "{manifest}: {error}");
                }
            });
        }
    });
}
