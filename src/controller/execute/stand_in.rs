//! Making the objects of a namespace's stand-in what they should be.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use kube::api::{DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams};
use kube::{Api, Client};

use crate::controller::plan::children::stand_in::{OBJECTS, is_ours};
use crate::controller::plan::children::{Child, Kind, MANAGER};

/// What was last sent of each object, and the generation or else the version that this made.
#[derive(Default)]
pub struct StandInWrites(HashMap<Kind, (Child, Option<String>)>);

impl StandInWrites {
    pub fn are_of(&self, wanted: &[Child]) -> bool {
        wanted.len() == self.0.len()
            && wanted.iter().all(|it| self.0.get(&it.kind).is_some_and(|(sent, _)| sent == it))
    }

    /// Writes only what differs, and deletes what is not wanted.
    pub async fn make(&mut self, client: &Client, namespace: &str, wanted: &[Child]) -> Result<()> {
        let edition =
            |it: &ObjectMeta| it.generation.map(|it| it.to_string()).or(it.resource_version.clone());
        for (kind, name) in OBJECTS {
            let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &kind.resource());
            let live = api.get_metadata_opt(name).await?.map(|it| it.metadata);
            let Some(child) = wanted.iter().find(|it| it.kind == kind) else {
                if live.is_some_and(|it| is_ours(&it)) {
                    api.delete(name, &DeleteParams::background()).await?;
                }
                self.0.remove(&kind);
                continue;
            };
            ensure!(
                live.as_ref().is_none_or(is_ours),
                "a {kind:?} named {name:?} exists and is not the stand-in's"
            );
            if live.is_none_or(|it| self.0.get(&kind) != Some(&(child.clone(), edition(&it)))) {
                let written = api
                    .patch(name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(&child.object))
                    .await?;
                self.0.insert(kind, (child.clone(), edition(&written.metadata)));
            }
        }
        Ok(())
    }
}
