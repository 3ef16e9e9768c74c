//! The sessions whose ids were opened in this second, so that a busy client's is not decrypted and parsed for each call.
//!
//! Expiry is counted in whole seconds, so what opened in one second would open again in it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::adapter::core::caller::Caller;
use crate::adapter::core::limits::OPENED_BYTES;
use crate::adapter::core::tokens::Session;
use crate::seal::{Sealer, Unsealable};

/// For one [`Sealer`].
#[derive(Default)]
pub struct OpenedSessions(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    second: u64,
    bytes: usize,
    sessions: HashMap<Box<str>, (Caller, Arc<Session>)>,
}

impl OpenedSessions {
    pub fn open(
        &self,
        sealer: &Sealer,
        token: &str,
        caller: &Caller,
        now: u64,
    ) -> Result<Arc<Session>, Unsealable> {
        let mut recent = self.0.lock();
        if recent.second != now || recent.bytes > OPENED_BYTES {
            *recent = Recent { second: now, ..Recent::default() };
        }
        if let Some((_, session)) = recent.sessions.get(token).filter(|(owner, _)| owner == caller) {
            return Ok(session.clone());
        }
        let session = Arc::new(sealer.open::<Session>(token, &caller.0, "", now)?);
        recent.bytes += token.len();
        recent.sessions.insert(token.into(), (caller.clone(), session.clone()));
        Ok(session)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::seal::Sealed;

    #[test]
    fn a_session_that_is_remembered_still_opens_only_for_its_caller_and_until_it_expires() {
        let (sealer, opened) = (Sealer::new(&[1; 32]).unwrap(), OpenedSessions::default());
        let (own, other) = (Caller("a".into()), Caller("b".into()));
        let token = sealer.seal(&Session::new("v", Value::Null, Value::Null), &own.0, "", 0);
        let last = Session::LIFETIME.as_secs() - 1;
        let open = |caller, now| opened.open(&sealer, &token, caller, now);
        assert!(Arc::ptr_eq(&open(&own, last).unwrap(), &open(&own, last).unwrap()));
        assert_eq!(open(&other, last).err(), Some(Unsealable::Invalid));
        assert_eq!(open(&own, last + 1).err(), Some(Unsealable::Expired));
    }
}
