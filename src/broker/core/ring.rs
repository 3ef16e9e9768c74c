//! The broker's keys, in use: for sealing, for signing, and for its peer port.
//!
//! A sealed text begins with the id of its key and a dot.

use anyhow::{Context, Result};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;

use super::rotation::{KeySet, PrivateKeys, StoredKeys};
use crate::contract::{Claims, Keys, digest};
use crate::seal::{Sealed, Sealer};

pub struct Ring {
    /// The oldest first.
    sealers: Vec<Sealing>,
    signers: Vec<Signing>,
    pub void_before: u64,
}

struct Sealing {
    id: String,
    from: u64,
    is_void: bool,
    sealer: Sealer,
    naming: hmac::Key,
}

struct Signing {
    id: String,
    from: u64,
    private: EncodingKey,
    public: DecodingKey,
    jwk: Jwk,
    acceptor: TlsAcceptor,
    certificate: String,
}

impl Sealing {
    fn new(set: &KeySet) -> Result<Self> {
        let derived = |purpose: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &set.sealing), purpose);
        let (sealer, naming) = (
            Sealer::new(derived(b"sealing").as_ref())?,
            hmac::Key::new(hmac::HMAC_SHA256, derived(b"naming").as_ref()),
        );
        Ok(Self { id: set.id.clone(), from: set.from, is_void: set.is_void, sealer, naming })
    }

    fn alias(&self, person: &str) -> String {
        digest(hmac::sign(&self.naming, person.as_bytes()).as_ref())
    }
}

impl Signing {
    fn new(set: &KeySet, keys: &PrivateKeys) -> Result<Self> {
        let private = EncodingKey::from_ec_der(&BASE64_STANDARD.decode(&keys.signing)?);
        let mut jwk = Jwk::from_encoding_key(&private, Algorithm::ES256)?;
        (jwk.common.key_id, jwk.common.public_key_use) =
            (Some(set.id.clone()), Some(PublicKeyUse::Signature));
        let tls = Keys::from_entries(|name| Some(keys.tls.get(name)?.clone().into()))
            .context("a TLS key is missing")?;
        Ok(Self {
            id: set.id.clone(),
            from: set.from,
            private,
            public: DecodingKey::from_jwk(&jwk)?,
            jwk,
            acceptor: tls.acceptor_for_anyone()?,
            certificate: tls.fingerprint()?,
        })
    }
}

impl Ring {
    pub fn new(keys: &StoredKeys) -> Result<Self> {
        let signers = keys.sets.iter().filter_map(|set| Some(Signing::new(set, set.public.as_ref()?)));
        let signers =
            Some(signers.collect::<Result<Vec<_>>>()?).filter(|it| !it.is_empty()).context("no key signs")?;
        Ok(Self {
            sealers: keys.sets.iter().map(Sealing::new).collect::<Result<_>>()?,
            signers,
            void_before: keys.void_before,
        })
    }

    fn signing(&self, now: u64) -> &Signing {
        self.signers.iter().rfind(|it| it.from <= now).unwrap_or(&self.signers[0])
    }

    fn sealing(&self, now: u64) -> &Sealing {
        let id = &self.signing(now).id;
        self.sealers.iter().find(|it| it.id == *id).expect("every set seals")
    }

    /// It opens only as the same kind, and with the same `owner` and `context`.
    pub fn seal<T: Sealed>(&self, content: &T, owner: &str, context: &str, now: u64) -> String {
        let Sealing { id, sealer, .. } = self.sealing(now);
        format!("{id}.{}", sealer.seal(content, owner, context, now))
    }

    /// What a client or a browser has brought.
    pub fn open<T: Sealed>(&self, text: &str, owner: &str, context: &str, now: u64) -> Option<T> {
        self.sealer_of(text)
            .filter(|(key, _)| !key.is_void)
            .and_then(|_| self.open_stored(text, owner, context, now))
    }

    pub fn open_stored<T: Sealed>(&self, text: &str, owner: &str, context: &str, now: u64) -> Option<T> {
        let (key, sealed) = self.sealer_of(text)?;
        key.sealer.open(sealed, owner, context, now).ok()
    }

    /// Whether it was sealed with one of the earlier keys.
    pub fn is_outdated(&self, text: &str, now: u64) -> bool {
        self.sealer_of(text).is_some_and(|(key, _)| key.from < self.sealing(now).from)
    }

    fn sealer_of<'t>(&self, text: &'t str) -> Option<(&Sealing, &'t str)> {
        let (id, sealed) = text.split_once('.')?;
        Some((self.sealers.iter().find(|it| it.id == id)?, sealed))
    }

    /// Stands for a person in a URL, and tells nothing of who that is.
    pub fn alias(&self, person: &str, now: u64) -> String {
        self.sealing(now).alias(person)
    }

    pub fn is_alias_of(&self, alias: &str, person: &str) -> bool {
        self.sealers.iter().any(|key| key.alias(person) == alias)
    }

    pub fn sign(&self, kind: &str, claims: &Claims) -> String {
        let key = self.signing(claims.iat);
        let header =
            Header { typ: Some(kind.into()), kid: Some(key.id.clone()), ..Header::new(Algorithm::ES256) };
        jsonwebtoken::encode(&header, claims, &key.private).expect("the key is of this algorithm")
    }

    /// The claims of a token of this kind that these keys signed, however old it is and whoever it is for.
    pub fn verify(&self, kind: &str, token: &str) -> Option<Claims> {
        let header = jsonwebtoken::decode_header(token).ok().filter(|it| it.typ.as_deref() == Some(kind))?;
        let key = self.signers.iter().find(|it| header.kid.as_ref() == Some(&it.id))?;
        let mut rules = Validation::new(Algorithm::ES256);
        (rules.validate_exp, rules.validate_aud) = (false, false);
        Some(jsonwebtoken::decode(token, &key.public, &rules).ok()?.claims)
    }

    pub fn jwks(&self) -> Value {
        json!({"keys": Vec::from_iter(self.signers.iter().map(|it| &it.jwk))})
    }

    pub fn certificates(&self) -> Vec<String> {
        self.signers.iter().map(|it| it.certificate.clone()).collect()
    }

    pub fn acceptor(&self, now: u64) -> TlsAcceptor {
        self.signing(now).acceptor.clone()
    }
}

pub fn is_sealed_by(text: &str, key: &str) -> bool {
    text.split('.').next() == Some(key)
}
