//! The broker's keys as its Secret has them, and how they take turns.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::limits;
use super::settings::Lifetimes;
use crate::contract::{AT_ONCE, Keys};
use crate::system::{random_bytes, random_text};

const FORMAT: u32 = 1;

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredKeys {
    format: u32,
    /// The last request for a rotation that was met.
    rotated: Option<String>,
    /// Grants from before this Unix time went with their keys.
    pub void_before: u64,
    /// The oldest first.
    pub sets: Vec<KeySet>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KeySet {
    pub id: String,
    /// The Unix time from which it is used.
    pub from: u64,
    /// Whether it makes all earlier ones void.
    is_urgent: bool,
    pub sealing: [u8; 32],
    /// Whether it is kept only to open what is stored.
    pub is_void: bool,
    /// None once no token that it signed is good.
    pub public: Option<PrivateKeys>,
}

/// The private keys whose public halves adapters know.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct PrivateKeys {
    /// PKCS #8, in Base64.
    pub signing: String,
    pub tls: BTreeMap<String, String>,
}

impl KeySet {
    fn generate(from: u64, is_urgent: bool) -> Result<Self> {
        let tls = Keys::generate()?.0.into_iter().map(|(name, pem)| Ok((name, String::from_utf8(pem)?)));
        let public = PrivateKeys {
            signing: BASE64_STANDARD
                .encode(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?.to_pkcs8v1()?),
            tls: tls.collect::<Result<_>>()?,
        };
        Ok(Self {
            id: random_text::<4>(),
            from,
            is_urgent,
            sealing: random_bytes(),
            is_void: false,
            public: Some(public),
        })
    }
}

impl StoredKeys {
    pub fn generate() -> Result<Self> {
        Ok(Self { format: FORMAT, rotated: None, void_before: 0, sets: vec![KeySet::generate(0, false)?] })
    }

    /// The parser's own error could quote a key.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let keys: Self = serde_json::from_slice(text)
            .map_err(|_| anyhow::anyhow!("they were edited, or a later release wrote them"))?;
        ensure!(keys.format <= FORMAT, "a later release wrote them");
        Ok(keys)
    }

    /// As they should be by `now`. `request` is the annotation, and `is_needed` says whether a set has sealed what is stored.
    pub fn advanced(
        mut self,
        request: Option<&str>,
        now: u64,
        lifetimes: Lifetimes,
        is_needed: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        if let Some(request) = request.filter(|it| self.rotated.as_deref() != Some(it)) {
            let is_pending = |set: &KeySet| set.from > now + limits::URGENT_KEYS_LEAD.as_secs();
            self.sets.retain(|set| !is_pending(set));
            let is_urgent = request.ends_with(AT_ONCE);
            let lead = if is_urgent { limits::URGENT_KEYS_LEAD } else { limits::KEYS_LEAD };
            self.sets.push(KeySet::generate(now + lead.as_secs(), is_urgent)?);
            self.rotated = Some(request.into());
        }
        let void_before = self.sets.iter().rfind(|set| set.is_urgent && set.from <= now).map(|set| set.from);
        self.void_before = self.void_before.max(void_before.unwrap_or_default());
        let replaced = Vec::from_iter(self.sets.iter().skip(1).map(|next| next.from));
        let mut replaced = replaced.into_iter();
        self.sets.retain_mut(|set| {
            let Some(replaced) = replaced.next() else { return true };
            let has_passed = |span: u64| now >= replaced + span + limits::KEYS_LAG.as_secs();
            set.is_void |= set.from < self.void_before || has_passed(lifetimes.idle.0.as_secs());
            set.public.take_if(|_| set.is_void || has_passed(lifetimes.token.0.as_secs()));
            !(set.is_void && has_passed(0)) || is_needed(&set.id)
        });
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::ring::Ring;
    use super::super::settings;
    use super::*;
    use crate::testing::seeded;

    const DAY: u64 = 86_400;

    fn lifetimes() -> Lifetimes {
        settings::tests::with(json!({})).unwrap().lifetimes
    }

    /// For each set, whether it signs, opens tokens, or only opens what is stored.
    fn uses(keys: &StoredKeys) -> Vec<&str> {
        keys.sets
            .iter()
            .map(|it| {
                if it.public.is_some() {
                    "signs"
                } else if it.is_void {
                    "stored"
                } else {
                    "opens"
                }
            })
            .collect()
    }

    #[test]
    fn an_old_set_goes_part_by_part_and_stays_while_a_person_needs_it() {
        let (mut keys, lifetimes) = (StoredKeys::generate().unwrap(), lifetimes());
        for (request, now, is_needed, expected) in [
            ("a", 1000, true, &["signs", "signs"][..]),
            ("a", 1300 + 900, true, &["signs", "signs"]),
            ("a", 1300 + 960, false, &["opens", "signs"]),
            ("a", 15 * DAY, true, &["stored", "signs"]),
            ("a", 15 * DAY, false, &["signs"]),
            ("b now", 16 * DAY, false, &["signs", "signs"]),
            ("b now", 16 * DAY + 5, false, &["stored", "signs"]),
            ("b now", 16 * DAY + 65, false, &["signs"]),
        ] {
            keys = keys.advanced(Some(request), now, lifetimes, |_| is_needed).unwrap();
            assert_eq!(uses(&keys), expected, "at {now}");
        }
        assert_eq!(keys.void_before, 16 * DAY + 5);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

        #[test]
        fn a_set_always_signs_and_none_that_is_needed_is_lost(steps in prop::collection::vec((0..3_u8, prop_oneof![0..10_u64, 0..2000_u64, Just(20 * DAY)]), 0..12)) {
            let (mut keys, mut now, mut request, lifetimes) = (StoredKeys::generate().unwrap(), 1, None, lifetimes());
            let first = keys.sets[0].id.clone();
            for (index, (kind, pause)) in steps.into_iter().enumerate() {
                request = [request, Some(format!("{index}")), Some(format!("{index} now"))][usize::from(kind)].clone();
                now += pause;
                keys = keys.advanced(request.as_deref(), now, lifetimes, |id| id == first).unwrap();
                prop_assert!(keys.clone().advanced(request.as_deref(), now, lifetimes, |id| id == first).unwrap() == keys);
                let current = keys.sets.iter().rfind(|it| it.from <= now).unwrap();
                prop_assert!(current.public.is_some() && keys.sets[0].id == first && Ring::new(&keys).is_ok());
            }
        }
    }
}
