//! A small package for either index, whose one dependency may have a new version at any time.
//!
//! Its server answers every call with the version of that dependency.

use std::process::Command;

use serde_json::{Value, json};

use crate::cluster::tool;

pub const NAMES: [&str; 2] = ["drifting", "dependency"];

const JAVASCRIPT: &str = "#!/usr/bin/env node
const value = require('dependency/package.json').version;
require('readline').createInterface({input: process.stdin}).on('line', line => {
  const {id, method} = JSON.parse(line);
  const answer = method === 'server/discover' ? {error: {code: -32601, message: ''}} : {result: {...RESULT, structuredContent: {value}}};
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: '2.0', id, ...answer}));
});";
const PYTHON: &str = "import importlib.metadata, json, sys
result = RESULT | {'structuredContent': {'value': importlib.metadata.version('dependency')}}
for message in map(json.loads, sys.stdin):
    answer = {'error': {'code': -32601, 'message': ''}} if message['method'] == 'server/discover' else {'result': result}
    if 'id' in message: print(json.dumps({'jsonrpc': '2.0', 'id': message['id']} | answer), flush=True)";

fn program(source: &str) -> String {
    let result = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "drifting", "version": "1"}, "tools": [], "content": []});
    source.replace("RESULT", &result.to_string())
}

fn versions(name: &str, releases: usize) -> impl Iterator<Item = String> {
    (0..if name == NAMES[0] { 1 } else { releases }).map(|minor| format!("1.{minor}.0"))
}

fn manifest(name: &str, version: &str) -> Value {
    let mut manifest = json!({"name": name, "version": version});
    if name == NAMES[0] {
        (manifest["bin"], manifest["dependencies"]) = (json!({name: "main.js"}), json!({NAMES[1]: "^1"}));
    }
    manifest
}

pub fn npm_versions(name: &str, releases: usize, base: &str) -> Vec<u8> {
    let all = Value::from_iter(versions(name, releases).map(|version| {
        let mut manifest = manifest(name, &version);
        manifest["dist"] = json!({"tarball": format!("{base}/made/{name}-{version}.tgz")});
        (version, manifest)
    }));
    json!({"name": name, "dist-tags": {"latest": versions(name, releases).last()}, "versions": all})
        .to_string()
        .into()
}

pub fn wheels(name: &str, releases: usize) -> Vec<u8> {
    let files = versions(name, releases).map(|version| format!("{name}-{version}-py3-none-any.whl"));
    String::from_iter(files.map(|file| format!("<a href='/made/{file}'>{file}</a>"))).into()
}

/// The tarball or the wheel of this name, which is the same each time.
pub fn archive(file: &str) -> Option<Vec<u8>> {
    let (folder, mut parts) = (tempfile::tempdir().ok()?, file.trim_end_matches(".tgz").split('-'));
    let (name, version) = (parts.next()?, parts.next()?);
    let write = |path: &str, text: &str| {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
    };
    let mut pack = if file.ends_with(".tgz") {
        write("package/package.json", &manifest(name, version).to_string());
        write("package/main.js", &program(JAVASCRIPT));
        let mut tar = Command::new("tar");
        tar.args(["-cf", file, "--mtime=@0", "--sort=name", "package"]);
        tar
    } else {
        let (info, module) = (format!("{name}-{version}.dist-info"), format!("{name}.py"));
        let needs = if name == NAMES[0] { "Requires-Dist: dependency" } else { "" };
        write(
            &format!("{info}/METADATA"),
            &format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}\n"),
        );
        write(&format!("{info}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
        write(&format!("{info}/RECORD"), "");
        write(&module, &program(PYTHON));
        let mut zip = Command::new(tool("python/usr/local/bin/python"));
        zip.args(["-m", "zipfile", "-c", file, &info, &module]);
        zip
    };
    pack.current_dir(&folder).status().ok()?;
    std::fs::read(folder.path().join(file)).ok()
}
