//! Why a token admits nobody.

use std::borrow::Cow;

use crate::adapter::core::caller::Caller;
use crate::contract::Identity;
use crate::jwt::OTHER_AUDIENCE;

pub struct Denial {
    /// It completes "The token ...".
    pub cause: Cow<'static, str>,
    /// Whose it is, if it is genuine.
    pub caller: Option<Caller>,
}

impl From<&'static str> for Denial {
    fn from(cause: &'static str) -> Self {
        Self { cause: cause.into(), caller: None }
    }
}

impl Denial {
    pub fn of(identity: &Identity, cause: &'static str) -> Self {
        Self { caller: Some(Caller(identity.caller().into())), ..cause.into() }
    }

    /// For a token that could not be verified with these audiences.
    pub fn unverified(cause: &'static str, audiences: &[String]) -> Self {
        match cause {
            OTHER_AUDIENCE => Self {
                cause: format!("{cause}: get one for {}", audiences.join(" or ")).into(),
                caller: None,
            },
            _ => cause.into(),
        }
    }
}
