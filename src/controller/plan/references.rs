//! The Secrets and ConfigMaps that a server's spec names.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::children::Kind;
use super::problem::Problem;
use crate::api::MCPServerSpec;
use crate::contract::{KeyPurpose, Signer};

/// What a spec needs of one object.
#[derive(Debug, Default, PartialEq)]
pub struct Needs {
    required: bool,
    keys: BTreeSet<String>,
    /// The keys that it reads, needed or not. None for all of them.
    read: Option<BTreeSet<String>>,
}

/// The entries of each object that exists.
pub type Referenced = BTreeMap<(Kind, String), BTreeMap<String, Value>>;

#[derive(Debug, Default)]
pub struct References(pub BTreeMap<(Kind, String), Needs>);

impl References {
    pub fn of(spec: &MCPServerSpec) -> Self {
        let mut all = Self::default();
        for secret in &spec.secrets {
            all.add(Kind::Secret, &secret.name, None, secret.env.values());
            if secret.folder().is_some() {
                all.add(Kind::Secret, &secret.name, None, []);
            }
        }
        for source in spec.http().headers.iter().filter_map(|header| header.value_from.as_ref()) {
            all.add(Kind::Secret, &source.secret_key_ref.name, None, [&source.secret_key_ref.key]);
        }
        for source in spec.env.iter().filter_map(|variable| variable.value_from.as_ref()) {
            if let Some(it) = &source.secret_key_ref {
                all.add(Kind::Secret, &it.name, it.optional, [&it.key]);
            }
            if let Some(it) = &source.config_map_key_ref {
                all.add(Kind::ConfigMap, &it.name, it.optional, [&it.key]);
            }
        }
        for source in &spec.env_from {
            if let Some(it) = &source.secret_ref {
                all.add(Kind::Secret, &it.name, it.optional, []);
            }
            if let Some(it) = &source.config_map_ref {
                all.add(Kind::ConfigMap, &it.name, it.optional, []);
            }
        }
        for volume in &spec.volumes {
            let projected =
                || volume.projected.iter().flat_map(|projected| projected.sources.iter().flatten());
            let secret = volume
                .secret
                .iter()
                .filter_map(|it| Some((Kind::Secret, it.secret_name.as_ref()?, it.optional, &it.items)));
            let config =
                volume.config_map.iter().map(|it| (Kind::ConfigMap, &it.name, it.optional, &it.items));
            let secrets = projected()
                .flat_map(|source| &source.secret)
                .map(|it| (Kind::Secret, &it.name, it.optional, &it.items));
            let configs = projected()
                .flat_map(|source| &source.config_map)
                .map(|it| (Kind::ConfigMap, &it.name, it.optional, &it.items));
            for (kind, name, optional, items) in secret.chain(config).chain(secrets).chain(configs) {
                all.add(kind, name, optional, items.iter().flatten().map(|item| &item.key));
            }
        }
        // A renewed certificate is picked up with no restart, so it must be there but does not count as read.
        if let Some(tls) = &spec.tls {
            let needs = all.needs(Kind::Secret, &tls.secret_name);
            needs.required = true;
            needs.keys.extend(["tls.crt", "tls.key"].map(String::from));
        }
        all
    }

    /// A keyed digest of what is read, and the first thing that is needed and missing.
    pub fn content(&self, referenced: &Referenced, signer: &Signer) -> (String, Option<Problem>) {
        let (mut content, mut lack) = (Vec::new(), None);
        for (reference @ (kind, name), needs) in &self.0 {
            let entries = referenced.get(reference);
            let unmet = needs.unmet(*kind, name, entries.map(|it| it.keys().cloned().collect()).as_ref());
            // Adding a key that must be there but does not count as read is a change too.
            content.extend(unmet.iter().map(|problem| json!(problem.reason)));
            lack = lack.or(unmet);
            content
                .push(json!(entries.map(|it| Vec::from_iter(it.iter().filter(|(key, _)| needs.reads(key))))));
        }
        let digest = || signer.digest(KeyPurpose::Content, json!(content).to_string().as_bytes());
        (if content.is_empty() { String::new() } else { digest() }, lack)
    }

    fn needs(&mut self, kind: Kind, name: &str) -> &mut Needs {
        self.0
            .entry((kind, name.to_owned()))
            .or_insert_with(|| Needs { read: Some(BTreeSet::new()), ..Needs::default() })
    }

    /// With no keys, the whole object is read.
    fn add<'k>(
        &mut self,
        kind: Kind,
        name: &str,
        optional: Option<bool>,
        keys: impl IntoIterator<Item = &'k String>,
    ) {
        let keys: BTreeSet<_> = keys.into_iter().cloned().collect();
        let needs = self.needs(kind, name);
        needs.read = needs.read.take().filter(|_| !keys.is_empty()).map(|read| &read | &keys);
        if optional != Some(true) {
            needs.required = true;
            needs.keys.extend(keys);
        }
    }
}

impl Needs {
    fn reads(&self, key: &str) -> bool {
        self.read.as_ref().is_none_or(|read| read.contains(key))
    }

    /// What is wrong, given the keys that the object has if it exists.
    fn unmet(&self, kind: Kind, name: &str, present: Option<&BTreeSet<String>>) -> Option<Problem> {
        let is_secret = kind == Kind::Secret;
        let Some(present) = present else {
            let message = format!(
                "{kind:?} {name:?} does not exist in this namespace: create it, or correct its name in the spec"
            );
            return self.required.then(|| {
                Problem::new(if is_secret { "SecretMissing" } else { "ConfigMapMissing" }, message)
            });
        };
        let key = self.keys.difference(present).next()?;
        let message = format!(
            "{kind:?} {name:?} has no key {key:?}: add it, or use one of {:?}",
            Vec::from_iter(present)
        );
        Some(Problem::new(if is_secret { "SecretKeyMissing" } else { "ConfigMapKeyMissing" }, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::server;

    #[test]
    fn every_way_to_name_an_object_is_found() {
        let spec = "
            secrets: [{name: a, env: {X: k1}}]
            http: {headers: [{name: H, valueFrom: {secretKeyRef: {name: a, key: k2}}}]}
            env: [{name: Y, valueFrom: {secretKeyRef: {name: a, key: k3, optional: true}}}]
            envFrom: [{configMapRef: {name: b, optional: true}}]
            volumes:
              - {name: v, secret: {secretName: c, items: [{key: k4, path: p}]}}
              - {name: w, projected: {sources: [{configMap: {name: d}}]}}";
        let found = References::of(&server(spec).spec).0;
        let found: Vec<_> = found
            .iter()
            .map(|((kind, name), needs)| format!("{kind:?} {name} {} {:?}", needs.required, needs.keys))
            .collect();
        assert_eq!(
            found,
            [
                "ConfigMap b false {}",
                "ConfigMap d true {}",
                r#"Secret a true {"k1", "k2"}"#,
                r#"Secret c true {"k4"}"#
            ]
        );
    }
}
