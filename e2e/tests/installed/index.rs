//! A private npm and PyPI index, with the published packages that `e2e/setup.sh` downloaded.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::drifting;
use crate::cluster::{NODE, tool};
use crate::support::web;

pub const TOKEN: &str = "index-t0ken";

pub struct Index {
    /// npm's API is under `/npm`, and pip's under `/simple`.
    pub url: String,
    /// How many versions the dependency of [`drifting`] has.
    pub releases: Arc<AtomicUsize>,
}

pub async fn start(tls: Option<TlsAcceptor>) -> Index {
    let listener = TcpListener::bind((NODE, 0)).await.unwrap();
    let url =
        format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
    let lock: Value =
        serde_json::from_slice(&std::fs::read(tool("packages/package-lock.json")).unwrap()).unwrap();
    let logins =
        [format!("Bearer {TOKEN}"), format!("Basic {}", BASE64_STANDARD.encode(format!("user:{TOKEN}")))];
    let index = Index { url, releases: Arc::new(1.into()) };
    let (base, releases) = (index.url.clone(), index.releases.clone());
    web::serve(listener, tls, move |request| {
        if !logins
            .iter()
            .any(|login| request.headers().get("authorization").is_some_and(|given| given == login))
        {
            return (401, "{}".into());
        }
        let path = request.uri().path().replace("%2f", "/");
        let releases = releases.load(Ordering::Relaxed);
        let found = match path[1..].trim_end_matches('/').split_once('/') {
            Some(("npm", name)) if drifting::NAMES.contains(&name) => {
                Some(drifting::npm_versions(name, releases, &base))
            }
            Some(("simple", name)) if drifting::NAMES.contains(&name) => {
                Some(drifting::wheels(name, releases))
            }
            Some(("made", file)) => drifting::archive(file),
            Some(("npm", name)) => versions(&lock, name, &base),
            Some(("tarballs", folder)) => tarball(folder.trim_end_matches(".tgz")),
            Some(("simple", name)) => wheels(name),
            Some(("wheels", file)) => std::fs::read(tool("packages/wheels").join(file)).ok(),
            _ => None,
        };
        found.map_or((404, "{}".into()), |body| (200, body.into()))
    });
    index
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
