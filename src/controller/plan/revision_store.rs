//! What status names by digest: workloads, pod templates and toolsets, each in a ControllerRevision.
//!
//! A rollback applies the stored template, so it does not depend on what today's operator would build.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::api::names::StoredKind;
use crate::api::{MCPServerSpec, RolloutState};
use crate::contract::{Toolset, digest};
use crate::skew;

/// The texts that are at hand, by kind and digest.
#[derive(Clone, Default)]
pub struct RevisionStore(HashMap<(StoredKind, String), Arc<str>>);

impl RevisionStore {
    /// Takes a text under the digest that it really has, whatever its object is named. So what runs is
    /// what was recorded, whoever else may write ControllerRevisions.
    pub fn insert(&mut self, kind: StoredKind, text: &str) -> Option<String> {
        let digest = match kind {
            StoredKind::Tools => serde_json::from_str::<Toolset>(text).ok()?.digest(),
            StoredKind::Workload | StoredKind::Template => digest(text.as_bytes()),
        };
        self.0.entry((kind, digest.clone())).or_insert_with(|| text.into());
        Some(digest)
    }

    /// Takes new content, whose digest the caller has made.
    pub fn add(&mut self, kind: StoredKind, digest: &str, content: &impl Serialize) {
        self.0.entry((kind, digest.into())).or_insert_with(|| json!(content).to_string().into());
    }

    pub fn retain(&mut self, is_wanted: impl Fn(StoredKind, &str) -> bool) {
        self.0.retain(|(kind, digest), _| is_wanted(*kind, digest));
    }

    pub fn text(&self, kind: StoredKind, digest: &str) -> Option<&str> {
        self.0.get(&(kind, digest.into())).map(Arc::as_ref)
    }

    pub fn value(&self, kind: StoredKind, digest: &str) -> Option<Value> {
        serde_json::from_str(self.text(kind, digest)?).ok()
    }

    /// A workload with a field of a later release counts as lost, since it would run without that field.
    pub fn workload(&self, digest: &str) -> Option<MCPServerSpec> {
        let (spec, unknown) = skew::read(&self.value(StoredKind::Workload, digest)?).ok()?;
        unknown.is_empty().then_some(spec)
    }

    pub fn workload_of(&self, state: &RolloutState, revision: u32) -> Option<MCPServerSpec> {
        self.workload(&state.revision(revision)?.workload)
    }

    pub fn tools(&self, digest: &str) -> Option<Toolset> {
        serde_json::from_str(self.text(StoredKind::Tools, digest)?).ok()
    }
}
