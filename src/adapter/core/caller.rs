//! Who is calling.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::contract::{ANONYMOUS, AuthMethod, Identity};
use crate::protocol::json::Json;

/// Who sent a request. Anonymous callers cannot be told apart, so they count as one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Caller(pub Arc<str>);

impl Caller {
    /// Stands for the operator and the adapter themselves. Every other name has a colon, or is that of the anonymous.
    pub fn operator() -> Self {
        Self("operator".into())
    }

    pub fn is_anonymous(&self) -> bool {
        &*self.0 == ANONYMOUS
    }
}

/// How a request came through a gateway.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Via {
    /// `NAMESPACE/NAME`.
    pub gateway: String,
    /// The client's legacy session with the gateway.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<u64>,
    /// Whether the client could not know which `Mcp-Param-*` to send.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_params: bool,
    /// Whether it is the gateway's own listen, which is for no caller.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_watch: bool,
}

/// Whose state a process or an HTTP session has. Two gateways never share one, nor do two legacy sessions with one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Holder {
    pub caller: Caller,
    /// Empty if there is none.
    pub gateway: String,
    pub session: Option<u64>,
}

impl Holder {
    /// In place of a gateway's name, which has a slash.
    const DIRECT: &str = "-";

    /// For a legacy session with the server itself.
    pub fn of_session(caller: &Caller, session: u64) -> Self {
        Self { caller: caller.clone(), gateway: Self::DIRECT.into(), session: Some(session) }
    }

    pub fn direct_session(&self) -> Option<u64> {
        self.session.filter(|_| self.gateway == Self::DIRECT)
    }

    /// Whether it stands for any number of clients, who cannot be told apart.
    pub fn is_crowd(&self) -> bool {
        self.caller.is_anonymous() && self.session.is_none()
    }
}

impl From<&Caller> for Holder {
    fn from(caller: &Caller) -> Self {
        Self { caller: caller.clone(), gateway: String::new(), session: None }
    }
}

/// An identity, with the forms of it that each request needs.
pub struct Authenticated {
    pub identity: Identity,
    pub caller: Caller,
    /// For `_meta`. None if it is anonymous.
    pub described: Option<Json>,
    pub via: Option<Via>,
}

impl Authenticated {
    pub fn new(identity: Identity, via: Option<Via>) -> Arc<Self> {
        let caller = match &via {
            Some(Via { gateway, is_watch: true, .. }) => format!("gateway:{gateway}"),
            _ => identity.caller(),
        };
        let described = (identity.method != AuthMethod::Anonymous).then(|| json!(identity).into());
        Arc::new(Self { caller: Caller(caller.into()), described, identity, via })
    }

    pub fn holder(&self) -> Holder {
        let Via { gateway, session, .. } = self.via.clone().unwrap_or_default();
        Holder { caller: self.caller.clone(), gateway, session }
    }

    pub fn is_watch(&self) -> bool {
        self.via.as_ref().is_some_and(|via| via.is_watch)
    }
}
