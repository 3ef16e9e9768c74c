//! The entry for a client's configuration. A desktop app has no shell's settings, so all are written out.

use std::path::{PathBuf, absolute};
use std::time::Duration;

use anyhow::Result;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::Options;
use crate::cli::client::Client;
use crate::cli::client_entry::{self, Style};
use crate::cli::cluster::Flags;
use crate::cli::output::note;
use crate::stdout;

/// People sign in with the client itself where they can, and then need neither this program nor the cluster.
pub async fn print(kube: &Flags, options: &Options, style: Style) -> Result<()> {
    let (server, credentials) = (kube.cluster().await?.server(&options.name).await?, &options.credentials);
    let is_person = server.spec.auth.sign_in.is_some()
        && credentials.service_account.is_none()
        && credentials.token_file.is_none();
    let (name, auth) = (server.name_any(), &server.spec.auth);
    let needs_key =
        !auth.anonymous && auth.sign_in.is_none() && (auth.oidc.is_none() || auth.api_keys.is_some());
    let by_url = |url: &str| style.file(&name, &style.by_url(url, needs_key.then_some("YOUR_KEY")));
    let hint = format!("`kubectl mcp create-key {} CALLER` makes a key", options.name);
    if is_person || options.url {
        stdout::text(&by_url(&client_entry::url(&server))?)?;
        needs_key.then(|| note(&hint));
        return Ok(());
    }
    stdout::text(&style.file(&name, &command(kube, options).await?)?)?;
    if let Some(url) = server.public_url() {
        note(&format!(
            "\nThat entry needs rights in the cluster. This one, which --url prints, needs none:\n{}",
            by_url(&url)?
        ));
    }
    Ok(())
}

async fn command(kube: &Flags, Options { name, credentials, .. }: &Options) -> Result<Value> {
    let tried = Client::new(kube, name, credentials.clone(), Duration::ZERO).await;
    tried.map_err(|error| anyhow::anyhow!("{error:#}. Or print the entry with a URL, with --url"))?;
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
