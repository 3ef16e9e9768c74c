//! The entry for a client's configuration. A desktop app has no shell's settings, so all are written out.

use std::path::{PathBuf, absolute};
use std::time::Duration;

use anyhow::Result;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::Options;
use crate::cli::client::Client;
use crate::cli::cluster::Flags;
use crate::stdout;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Style {
    Claude,
    Cursor,
    Vscode,
}

/// People sign in with the client itself where they can, and then need neither this program nor the cluster.
pub async fn print(kube: &Flags, options: &Options, style: Style) -> Result<()> {
    let (server, credentials) = (kube.cluster().await?.server(&options.name).await?, &options.credentials);
    let is_person = server.spec.auth.sign_in.is_some()
        && credentials.service_account.is_none()
        && credentials.token_file.is_none();
    let entry = match server.oauth_resource().filter(|_| is_person) {
        Some(url) => json!({"type": "http", "url": url}),
        None => command(kube, options).await?,
    };
    let servers = if style == Style::Vscode { "servers" } else { "mcpServers" };
    stdout::text(&format!("{:#}\n", json!({servers: {server.name_any(): entry}})))
}

async fn command(kube: &Flags, Options { name, credentials, .. }: &Options) -> Result<Value> {
    Client::new(kube, name, credentials.clone(), Duration::ZERO).await?;
    let config = kube.config().await?;
    let path = |path: &Option<PathBuf>| Some(absolute(path.as_ref()?).ok()?.display().to_string());
    let flags = [
        ("namespace", Some(config.default_namespace)),
        ("context", kube.context.clone().or(kube.read_kubeconfig()?.current_context)),
        ("kubeconfig", path(&kube.kubeconfig)),
        ("as", kube.impersonate.clone()),
        ("service-account", credentials.service_account.clone()),
        ("token-file", path(&credentials.token_file)),
    ];
    let flags = flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)));
    let args = Vec::from_iter(["connect".into(), name.clone()].into_iter().chain(flags));
    let mut entry = json!({"command": std::env::current_exe()?, "args": args});
    // A credential plugin is found through the PATH.
    for (variable, is_needed) in
        [("KUBECONFIG", kube.kubeconfig.is_none()), ("PATH", config.auth_info.exec.is_some())]
    {
        if let (true, Ok(value)) = (is_needed, std::env::var(variable)) {
            entry["env"][variable] = value.into();
        }
    }
    Ok(entry)
}
