//! A private npm and PyPI index, with the published packages that `e2e/setup.sh` downloaded.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::cluster::{NODE, tool};
use crate::support::web;

pub const TOKEN: &str = "index-t0ken";

/// Returns its URL. npm's API is under `/npm`, and pip's under `/simple`.
pub async fn start() -> String {
    let listener = TcpListener::bind((NODE, 0)).await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let lock: Value =
        serde_json::from_slice(&std::fs::read(tool("packages/package-lock.json")).unwrap()).unwrap();
    let logins =
        [format!("Bearer {TOKEN}"), format!("Basic {}", BASE64_STANDARD.encode(format!("user:{TOKEN}")))];
    let base = url.clone();
    web::serve(listener, None, move |request| {
        if !logins
            .iter()
            .any(|login| request.headers().get("authorization").is_some_and(|given| given == login))
        {
            return (401, "{}".into());
        }
        let path = request.uri().path().replace("%2f", "/");
        let found = match path[1..].split_once('/') {
            Some(("npm", name)) => versions(&lock, name, &base),
            Some(("tarballs", folder)) => tarball(folder.trim_end_matches(".tgz")),
            Some(("simple", name)) => wheels(name.trim_end_matches('/')),
            Some(("wheels", file)) => std::fs::read(tool("packages/wheels").join(file)).ok(),
            _ => None,
        };
        found.map_or((404, "{}".into()), |body| (200, body.into()))
    });
    url
}

/// npm's lock file says as much of each version as an index does.
fn versions(lock: &Value, name: &str, base: &str) -> Option<Vec<u8>> {
    let mut versions = serde_json::Map::new();
    for (folder, package) in lock["packages"].as_object()? {
        if folder.ends_with(&format!("node_modules/{name}")) {
            let mut package = package.clone();
            (package["name"], package["dist"]) =
                (name.into(), json!({"tarball": format!("{base}/tarballs/{folder}.tgz")}));
            versions.insert(package["version"].as_str()?.into(), package);
        }
    }
    let latest = versions.keys().next_back()?;
    Some(json!({"name": name, "dist-tags": {"latest": latest}, "versions": versions}).to_string().into())
}

fn tarball(folder: &str) -> Option<Vec<u8>> {
    let mut tar = std::process::Command::new("tar");
    tar.args(["-c", "--exclude=./node_modules", "--transform=s,^.,package,", "-C"]);
    Some(tar.arg(tool("packages").join(folder)).arg(".").output().ok()?.stdout)
}

fn wheels(name: &str) -> Option<Vec<u8>> {
    let files = std::fs::read_dir(tool("packages/wheels"))
        .ok()?
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    let own = files.filter(|file| file.to_lowercase().starts_with(&format!("{}-", name.replace('-', "_"))));
    Some(String::from_iter(own.map(|file| format!("<a href='/wheels/{file}'>{file}</a>"))).into_bytes())
        .filter(|page| !page.is_empty())
}
