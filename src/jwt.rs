//! Verifying a JWT against an issuer's public keys.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;

/// How far the issuer's clock may be from ours.
const LEEWAY_SECONDS: u64 = 10;
const MAX_KEYS: usize = 128;
pub const OTHER_AUDIENCE: &str = "was issued for another audience";

struct Key {
    id: Option<String>,
    algorithm: Option<Value>,
    key: DecodingKey,
}

#[derive(Default)]
pub struct KeySet(Vec<Key>);

impl KeySet {
    /// The keys of a JWKS that are for verifying. A shared secret is not: anyone can read it there.
    pub fn parse(jwks: &Value) -> Self {
        let usable = jwks["keys"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|jwk| jwk["kty"] != "oct" && jwk["use"] != "enc");
        let key = |jwk: &Value| {
            let key = DecodingKey::from_jwk(&Jwk::deserialize(jwk).ok()?).ok()?;
            Some(Key { id: jwk["kid"].as_str().map(String::from), algorithm: jwk.get("alg").cloned(), key })
        };
        Self(usable.filter_map(key).take(MAX_KEYS).collect())
    }

    pub fn knows(&self, id: Option<&str>) -> bool {
        self.named(id).next().is_some()
    }

    fn named<'k>(&'k self, id: Option<&'k str>) -> impl Iterator<Item = &'k Key> {
        self.0.iter().filter(move |key| id.is_none() || key.id.as_deref() == id)
    }

    /// The claims. The error completes "The token ...".
    pub fn verify(&self, token: &str, issuer: &str, audiences: &[String]) -> Result<Value, &'static str> {
        const FORGED: &str = "is not signed by a key of its issuer";
        let header = jsonwebtoken::decode_header(token).map_err(|_| FORGED)?;
        let mut rules = Validation::new(header.alg);
        (rules.leeway, rules.validate_nbf) = (LEEWAY_SECONDS, true);
        rules.set_required_spec_claims(&["exp", "aud", "iss"]);
        rules.set_issuer(&[issuer]);
        rules.set_audience(audiences);
        let algorithm = serde_json::json!(header.alg);
        for key in self
            .named(header.kid.as_deref())
            .filter(|key| key.algorithm.as_ref().is_none_or(|own| *own == algorithm))
        {
            return match jsonwebtoken::decode(token, &key.key, &rules)
                .map_err(jsonwebtoken::errors::Error::into_kind)
            {
                Ok(token) => Ok(token.claims),
                Err(ErrorKind::ExpiredSignature) => Err("has expired"),
                Err(ErrorKind::ImmatureSignature) => Err("is not valid yet"),
                Err(ErrorKind::InvalidAudience) => Err(OTHER_AUDIENCE),
                Err(ErrorKind::MissingRequiredClaim(_) | ErrorKind::InvalidClaimFormat(_)) => {
                    Err("needs an audience and an expiry")
                }
                Err(_) => continue,
            };
        }
        Err(FORGED)
    }
}

/// The issuer and the key that a token names. They serve only to choose the keys that verify it.
pub fn claimed_origin(token: &str) -> Option<(String, Option<String>)> {
    let unverified = jsonwebtoken::dangerous::insecure_decode::<Value>(token).ok()?;
    Some((unverified.claims["iss"].as_str()?.to_owned(), unverified.header.kid))
}

pub fn declared_type(token: &str) -> Option<String> {
    jsonwebtoken::decode_header(token).ok()?.typ
}

pub fn expiry(claims: &Value) -> Option<u64> {
    claims["exp"].as_f64().map(|expiry| (expiry as u64).saturating_add(LEEWAY_SECONDS + 1))
}

/// The strings in the named claims. A name with dots is a path, unless a claim has that very name.
pub fn values<'c>(claims: &'c Value, names: &'c str) -> impl Iterator<Item = &'c str> {
    let claim = |name: &str| {
        claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |value, step| &value[step]))
    };
    let found = names.split(',').map(str::trim).map(claim);
    found
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
        .filter_map(Value::as_str)
}
