//! What status names by digest: workloads, pod templates and toolsets, each in a ControllerRevision.
//!
//! A rollback applies the stored template, so it does not depend on what today's operator would build.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::api::names::{self, StoredKind};
use crate::contract::digest;
use crate::controller::children::{self, Kind};
use crate::controller::pass::Pass;
use crate::controller::problem::StepError;

impl Pass<'_> {
    /// A digest has one content, so what is there already stays.
    pub async fn store(
        &mut self,
        shelf: StoredKind,
        digest: &str,
        revision: u32,
        content: &impl Serialize,
    ) -> Result<(), StepError> {
        let name = names::archived(self.server, shelf, digest);
        if self.is_watched(Kind::ControllerRevision, &name) {
            return Ok(());
        }
        let text: Arc<str> = json!(content).to_string().into();
        self.apply(&children::archived(self.server, name.clone(), revision, &text)).await?;
        self.memory.archive.insert(name, text);
        Ok(())
    }

    /// The content, unless it is lost. One that was deleted while we remember it is put back.
    pub async fn load<T: DeserializeOwned + Serialize>(
        &mut self,
        shelf: StoredKind,
        digest: &str,
        revision: u32,
    ) -> Result<Option<T>, StepError> {
        let name = names::archived(self.server, shelf, digest);
        let text = match self.memory.archive.get(&name) {
            Some(text) => Some(text.clone()),
            None => self
                .api(Kind::ControllerRevision)
                .get_opt(&name)
                .await?
                .and_then(|it| it.data["data"]["json"].as_str().map(Arc::from)),
        };
        // What runs must be what was recorded, whoever else may write ControllerRevisions.
        let Some(text) =
            text.filter(|text| matches!(shelf, StoredKind::Tools) || self::digest(text.as_bytes()) == digest)
        else {
            return Ok(None);
        };
        if !self.is_watched(Kind::ControllerRevision, &name) {
            self.apply(&children::archived(self.server, name.clone(), revision, &text)).await?;
        }
        let content = serde_json::from_str(&text).ok();
        self.memory.archive.insert(name, text);
        Ok(content)
    }
}
