//! `rotate-keys`. It asks the sign-in service for new keys, and never sees any.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::Home;
use crate::cli::cluster::{Flags, plain};
use crate::cli::verdict::Verdict;
use crate::contract::{AT_ONCE, ROTATE_ANNOTATION};
use crate::stdout;

#[derive(clap::Args)]
pub struct Rotate {
    /// Make every token void, as after a leak or a restore. Everyone signs in again, and keeps their accounts
    #[arg(long)]
    now: bool,
}

pub async fn rotate(kube: &Flags, Rotate { now }: Rotate) -> Result<Verdict> {
    let Home { client, namespace, name } = Home::find(kube).await?;
    let request = format!("{}{}", Timestamp::now(), if now { AT_ONCE } else { "" });
    let (api, patch) = (
        Api::<Secret>::namespaced(client, &namespace),
        json!({"metadata": {"annotations": {ROTATE_ANNOTATION: request}}}),
    );
    let patched =
        api.patch_metadata(&format!("{name}-keys"), &PatchParams::default(), &Patch::Merge(patch)).await;
    patched.map_err(plain).context("cannot annotate the Secret with the keys")?;
    let effect = if now {
        "in about 10 s. Everyone must then sign in again"
    } else {
        "in 5 minutes. Nobody will notice"
    };
    stdout::text(&format!(
        "The sign-in service takes new keys into use {effect}. Back up Secret {namespace}/{name}-keys again.\n"
    ))?;
    Ok(Verdict::Yes)
}
