//! Whether an image was signed by `cosign sign --key`, in either form that cosign stores a signature in.
//!
//! The keys alone are trusted: no transparency log is asked.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::Value;

use super::Unreadable;
use super::session::Session;

/// Of each form, the newest so many are looked at.
const MOST_SIGNATURES: usize = 16;
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// What a registry with no API for referrers gives as a bundle's type.
const UNTYPED: &str = "application/vnd.oci.empty";
const IN_TOTO: &str = "application/vnd.in-toto+json";
/// Tells a signature from an attestation, such as of a scan that failed.
const SIGNED: &str = "https://sigstore.dev/cosign/sign/v1";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listing {
    layers: Vec<Entry>,
    manifests: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    digest: String,
    media_type: String,
    artifact_type: Option<String>,
    annotations: HashMap<String, String>,
}

#[derive(Default)]
pub struct Keys(Vec<ParsedPublicKey>);

impl Keys {
    pub fn parse(pem: &str) -> Result<Self> {
        let parse = |der: Result<SubjectPublicKeyInfoDer, _>| {
            let der = der?;
            let key = ParsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &der);
            key.or_else(|_| ParsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &der))
                .context("a key is neither ECDSA P-256 nor RSA")
        };
        let keys: Vec<_> =
            SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()).map(parse).collect::<Result<_>>()?;
        ensure!(!keys.is_empty(), "there is no PUBLIC KEY");
        Ok(Self(keys))
    }

    /// A signature that cannot be read spoils no other, but is the answer if none holds.
    pub async fn have_signed(&self, session: &mut Session<'_>, digest: &str) -> Result<bool, Unreadable> {
        let tag = format!("manifests/{}", digest.replace(':', "-"));
        match self.in_bundles(session, digest, &tag).await {
            Ok(true) => Ok(true),
            bundles => Ok(self.in_earlier_form(session, digest, &tag).await? || bundles?),
        }
    }

    async fn in_bundles(
        &self,
        session: &mut Session<'_>,
        digest: &str,
        tag: &str,
    ) -> Result<bool, Unreadable> {
        let referrers: Listing = match session.find(&format!("referrers/{digest}")).await? {
            Some(listed) => listed,
            None => session.find(tag).await?.unwrap_or_default(),
        };
        let may_be_bundle = |it: &&Entry| {
            it.artifact_type.as_ref().is_none_or(|it| it.starts_with(BUNDLE) || it.starts_with(UNTYPED))
        };
        let mut answer = Ok(false);
        for referrer in
            Vec::from_iter(referrers.manifests.iter().rev().filter(may_be_bundle).take(MOST_SIGNATURES))
        {
            match bundle(session, &referrer.digest).await {
                Ok(bundle) if self.sign_bundle(&bundle["dsseEnvelope"], digest) => return Ok(true),
                // One may have been deleted, and an attestation may be too large to read.
                Ok(_) | Err(Unreadable::Missing | Unreadable::Unusable(_)) => {}
                Err(cause) => answer = Err(cause),
            }
        }
        answer
    }

    async fn in_earlier_form(
        &self,
        session: &mut Session<'_>,
        digest: &str,
        tag: &str,
    ) -> Result<bool, Unreadable> {
        let signatures: Listing = session.find(&format!("{tag}.sig")).await?.unwrap_or_default();
        let mut answer = Ok(false);
        for layer in signatures.layers.iter().rev().take(MOST_SIGNATURES) {
            let signature = layer.annotations.get("dev.cosignproject.cosign/signature");
            match session.content("blobs", &layer.digest).await {
                Ok(payload) if signature.is_some_and(|it| self.sign_payload(&payload, it, digest)) => {
                    return Ok(true);
                }
                Ok(_) | Err(Unreadable::Missing | Unreadable::Unusable(_)) => {}
                Err(cause) => answer = Err(cause),
            }
        }
        answer
    }

    fn sign_bundle(&self, envelope: &Value, digest: &str) -> bool {
        let payload =
            BASE64_STANDARD.decode(envelope["payload"].as_str().unwrap_or_default()).unwrap_or_default();
        let message =
            [format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len()).as_bytes(), &payload].concat();
        let statement: Value = serde_json::from_slice(&payload).unwrap_or_default();
        envelope["signatures"][0]["sig"].as_str().is_some_and(|signature| self.sign(&message, signature))
            && statement["predicateType"] == SIGNED
            && statement["subject"][0]["digest"]["sha256"] == digest.trim_start_matches("sha256:")
    }

    fn sign_payload(&self, payload: &[u8], signature: &str, digest: &str) -> bool {
        let statement: Value = serde_json::from_slice(payload).unwrap_or_default();
        self.sign(payload, signature) && statement["critical"]["image"]["docker-manifest-digest"] == digest
    }

    fn sign(&self, message: &[u8], signature: &str) -> bool {
        let signature = BASE64_STANDARD.decode(signature).unwrap_or_default();
        self.0.iter().any(|key| key.verify_sig(message, &signature).is_ok())
    }
}

/// Null for a referrer that holds something else.
async fn bundle(session: &mut Session<'_>, referrer: &str) -> Result<Value, Unreadable> {
    let manifest: Listing = session.document("manifests", referrer).await?;
    match manifest.layers.first().filter(|it| it.media_type.starts_with(BUNDLE)) {
        Some(layer) => session.document("blobs", &layer.digest).await,
        None => Ok(Value::Null),
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_RSA_SHA256, SigningKey};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_signature_holds_only_for_its_own_image_key_and_kind() {
        for algorithm in [&PKCS_ECDSA_P256_SHA256, &PKCS_RSA_SHA256] {
            let (own, other) = (KeyPair::generate_for(algorithm).unwrap(), KeyPair::generate().unwrap());
            let keys = Keys::parse(&own.public_key_pem().replace('\n', "\r\n")).unwrap();
            let sign = |key: &KeyPair, text: &str| BASE64_STANDARD.encode(key.sign(text.as_bytes()).unwrap());
            let bundle = |key, kind, hex| {
                let text =
                    json!({"predicateType": kind, "subject": [{"digest": {"sha256": hex}}]}).to_string();
                let signature = sign(key, &format!("DSSEv1 28 {IN_TOTO} {} {text}", text.len()));
                keys.sign_bundle(
                    &json!({"payload": BASE64_STANDARD.encode(text), "signatures": [{"sig": signature}]}),
                    "sha256:a",
                )
            };
            let payload = |key, digest| {
                let text = json!({"critical": {"image": {"docker-manifest-digest": digest}}}).to_string();
                keys.sign_payload(text.as_bytes(), &sign(key, &text), "sha256:a")
            };
            assert!(bundle(&own, SIGNED, "a") && payload(&own, "sha256:a"));
            assert!(!bundle(&own, SIGNED, "b") && !bundle(&other, SIGNED, "a") && !bundle(&own, "scan", "a"));
            assert!(!payload(&own, "sha256:b") && !payload(&other, "sha256:a"));
        }
        assert!(Keys::parse("").is_err());
    }
}
