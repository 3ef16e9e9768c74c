//! Tokens that clients carry but can neither read nor change.
//!
//! A token is `mcp1.` and then, in URL-safe Base64, a nonce and the AES-256-GCM-SIV of the JSON
//! `[expiry, content]`. Its purpose, caller and context are authenticated with it.

use std::time::Duration;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::system::random_bytes;

const FORMAT: &str = "mcp1.";

/// The content of one kind of token.
pub trait Sealed: Serialize + DeserializeOwned {
    const PURPOSE: &str;
    const LIFETIME: Duration;
}

/// Why a token is refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unsealable {
    Invalid,
    Expired,
}

impl Unsealable {
    /// Completes "This token ...".
    pub fn cause(self) -> &'static str {
        match self {
            Self::Invalid => {
                "was changed, or was issued to another caller, for another request or by another server"
            }
            Self::Expired => "has expired",
        }
    }
}

pub struct Sealer(LessSafeKey);

impl Sealer {
    pub fn new(key: &[u8]) -> anyhow::Result<Self> {
        Ok(Self(LessSafeKey::new(UnboundKey::new(&AES_256_GCM_SIV, key)?)))
    }

    pub fn seal<T: Sealed>(&self, content: &T, caller: &str, context: &str, now: u64) -> String {
        let nonce: [u8; NONCE_LEN] = random_bytes();
        let mut text =
            serde_json::to_vec(&(now + T::LIFETIME.as_secs(), content)).expect("tokens are plain data");
        let sealed = self.0.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            binding::<T>(caller, context),
            &mut text,
        );
        sealed.expect("the text is far below the cipher's limit");
        format!("{FORMAT}{}", BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &text].concat()))
    }

    pub fn open<T: Sealed>(
        &self,
        token: &str,
        caller: &str,
        context: &str,
        now: u64,
    ) -> Result<T, Unsealable> {
        let open = || {
            let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(token.strip_prefix(FORMAT)?).ok()?;
            let (nonce, sealed) = bytes.split_first_chunk_mut()?;
            let text = self
                .0
                .open_in_place(Nonce::assume_unique_for_key(*nonce), binding::<T>(caller, context), sealed)
                .ok()?;
            serde_json::from_slice::<(u64, T)>(text).ok()
        };
        let (expiry, content) = open().ok_or(Unsealable::Invalid)?;
        if now < expiry { Ok(content) } else { Err(Unsealable::Expired) }
    }
}

fn binding<T: Sealed>(caller: &str, context: &str) -> Aad<Vec<u8>> {
    Aad::from(serde_json::to_vec(&[T::PURPOSE, caller, context]).expect("text is plain data"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[derive(serde::Deserialize, Serialize)]
    struct Task {
        id: String,
    }

    impl Sealed for Task {
        const PURPOSE: &str = "task";
        const LIFETIME: Duration = Duration::from_secs(60);
    }

    #[derive(serde::Deserialize, Serialize)]
    struct Round {
        id: String,
    }

    impl Sealed for Round {
        const PURPOSE: &str = "round";
        const LIFETIME: Duration = Task::LIFETIME;
    }

    fn sealer(key: u8) -> Sealer {
        Sealer::new(&[key; 32]).unwrap()
    }

    fn token(id: &str) -> String {
        sealer(1).seal(&Task { id: id.into() }, "ada", "here", 100)
    }

    #[test]
    fn a_token_opens_only_for_its_key_caller_context_and_purpose_and_in_time() {
        let end = 100 + Task::LIFETIME.as_secs();
        let open = |key, name, context, now| {
            sealer(key).open::<Task>(&token("t"), name, context, now).map(|task| task.id)
        };
        assert_eq!(open(1, "ada", "here", end - 1), Ok("t".into()));
        assert_eq!(open(1, "ada", "here", end), Err(Unsealable::Expired));
        for refused in [
            open(2, "ada", "here", 100),
            open(1, "bob", "here", 100),
            open(1, "ada", "there", 100),
            open(1, "adah", "ere", 100),
        ] {
            assert_eq!(refused, Err(Unsealable::Invalid));
        }
        assert!(sealer(1).open::<Round>(&token("t"), "ada", "here", 100).is_err());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_change_to_a_token_is_noticed(id: String, at: prop::sample::Index, replacement in ".{0,2}") {
            let (token, open) = (token(&id), |token: &str| sealer(1).open::<Task>(token, "ada", "here", 100).ok().map(|task| task.id));
            let (mut changed, at) = (token.clone(), at.index(token.len()));
            changed.replace_range(at..=at, &replacement);
            prop_assert_eq!(open(&changed), (changed == token).then(|| id.clone()));
            prop_assert_eq!(open(&token), Some(id));
        }
    }
}
