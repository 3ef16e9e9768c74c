//! `create-key`: a new API key, in a Secret that the server then admits.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::Verdict;
use super::client_entry::{self, Style};
use super::cluster::{Cluster, Flags, MANAGER, plain};
use super::output::note;
use super::status::Watch;
use crate::api::{MCPServer, names};
use crate::stdout;

/// How long it waits for the replicas to take the key.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME
    name: String,
    /// Whose key it is, as access rules and audit lines will name them
    #[arg(value_parser = caller)]
    caller: String,
    /// The Secret to keep it in [default: the one in spec.auth.apiKeys, or else NAME-api-keys]
    #[arg(long, value_name = "NAME")]
    secret: Option<String>,
    /// Replace the key that this caller has, which then stops working
    #[arg(long)]
    replace: bool,
    /// Print the entry for a client's configuration, with the key in it, in place of the key alone
    #[arg(long, value_name = "CLIENT", num_args = 0..=1, require_equals = true, default_missing_value = "claude")]
    print_config: Option<Style>,
}

fn caller(text: &str) -> Result<String, &'static str> {
    let is_entry = text.len() <= 253 && names::is_possible(&text.replace('_', "-"));
    is_entry
        .then(|| text.into())
        .ok_or("write letters, digits, dots, dashes and underscores, such as ada.lovelace")
}

pub async fn run(kube: &Flags, options: Options) -> Result<Verdict> {
    let cluster = kube.cluster().await?;
    let server = cluster.server(&options.name).await?;
    let (secret, patch) = place(&server, options.secret.as_deref())?;
    let mut random = [0; 24];
    aws_lc_rs::rand::fill(&mut random).map_err(|_| anyhow!("this system gives no random numbers"))?;
    let key = data_encoding::HEXLOWER.encode(&random);
    store(&cluster, &secret, &options, &key).await?;
    // Printed at once, so that a later failure does not lose it.
    stdout::text(&match options.print_config {
        Some(style) => {
            style.file(&server.name_any(), &style.by_url(&client_entry::url(&server), Some(&key)))?
        }
        None => format!("{key}\n"),
    })?;
    if let Some(patch) = patch {
        let (auth, added) = (patch["spec"]["auth"].to_string(), cluster.patch(&server, patch).await);
        added.with_context(|| {
            format!("the key works only once spec.auth.apiKeys has {{secretName: {secret}}}")
        })?;
        note(&format!("Add this to spec.auth in your manifest, as it now is on the cluster: {auth}"));
    }
    Watch::up_to(PATIENCE).follow(&cluster, &options.name).await?;
    note(&format!("The key is that of the caller apiKey:{secret}:{}", options.caller));
    Ok(Verdict::Yes)
}

/// The Secret for the key, and the patch that has the server admit it, unless it does so already.
fn place(server: &MCPServer, given: Option<&str>) -> Result<(String, Option<Value>)> {
    let (auth, sources) = (&server.spec.auth, server.spec.auth.api_keys.clone().unwrap_or_default());
    ensure!(
        !auth.anonymous,
        "it admits everyone, so a key would mean nothing: remove spec.auth.anonymous first"
    );
    let known = Vec::from_iter(sources.iter().map(|it| it.secret_name.as_str()));
    let secret = match (given, &known[..]) {
        (Some(name), _) | (None, &[name]) => name.to_owned(),
        (None, []) => format!("{}-api-keys", server.name_any()),
        (None, _) => bail!("give --secret one of {known:?}"),
    };
    ensure!(names::is_possible(&secret), "{secret:?} cannot be the name of a Secret");
    let all = Vec::from_iter(sources.iter().map(|it| json!(it)).chain([json!({"secretName": secret})]));
    let mut patch = json!({"spec": {"auth": {"apiKeys": all}}});
    // Stating a method would otherwise shut out those who may call by default.
    if auth.states_no_method() {
        patch["spec"]["auth"]["serviceAccounts"] = json!(server.admitted_accounts());
    }
    let is_new = !known.contains(&&*secret);
    Ok((secret, is_new.then_some(patch)))
}

async fn store(
    cluster: &Cluster,
    name: &str,
    Options { caller, replace, .. }: &Options,
    key: &str,
) -> Result<()> {
    let (api, field_manager) = (cluster.api::<Secret>(), Some(MANAGER.into()));
    let data = Some([(caller.clone(), ByteString(key.into()))].into());
    let written = match api
        .get_opt(name)
        .await
        .map_err(plain)
        .with_context(|| format!("cannot read the Secret {name}"))?
    {
        Some(existing) => {
            let has_key = existing.data.as_ref().is_some_and(|it| it.contains_key(caller));
            ensure!(
                *replace || !has_key,
                "{caller} has a key in the Secret {name} already: give --replace for a new one"
            );
            let patch = json!({"metadata": {"resourceVersion": existing.resource_version()}, "data": data});
            api.patch(name, &PatchParams { field_manager, ..PatchParams::default() }, &Patch::Merge(patch))
                .await
        }
        None => {
            let metadata = ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() };
            api.create(
                &PostParams { field_manager, dry_run: false },
                &Secret { metadata, data, ..Secret::default() },
            )
            .await
        }
    };
    written.map(drop).map_err(plain).with_context(|| format!("cannot write the Secret {name}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::server;

    #[test]
    fn a_key_shuts_out_nobody_who_could_call_before() {
        let auth = |spec, given| {
            place(&server(spec), given).map(|(_, patch)| patch.map(|it| it["spec"]["auth"].clone())).ok()
        };
        let (one, two) = (
            "auth: {apiKeys: [{secretName: a, scopes: [s]}]}",
            "auth: {apiKeys: [{secretName: a}, {secretName: b}]}",
        );
        assert_eq!(
            auth("{}", Some("k")),
            Some(Some(json!({"apiKeys": [{"secretName": "k"}], "serviceAccounts": ["shop/*"]})))
        );
        assert_eq!(
            auth(one, Some("k")),
            Some(Some(json!({"apiKeys": [{"secretName": "a", "scopes": ["s"]}, {"secretName": "k"}]})))
        );
        assert_eq!([auth(one, None), auth(two, Some("b"))], [Some(None), Some(None)]);
        assert_eq!([auth(two, None), auth("auth: {anonymous: true}", None)], [None, None]);
    }
}
