//! What the broker, which is the sign-in service, has in common with the operator, the adapters and the plugin.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{SignIn, is_default};

/// The entry of the broker's ConfigMap that has its [`Published`].
pub const PUBLISHED_FILE: &str = "published.json";
/// On the broker's peer port. Takes a [`Question`], and gives an [`Answer`].
pub const PERSON_PATH: &str = "/person";
/// The `typ` of an access token, and of a statement.
pub const ACCESS_TYPE: &str = "at+jwt";
pub const STATEMENT_TYPE: &str = "mcp-person+jwt";
/// The label that marks the broker's pods and its Secret, with [`BROKER`].
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";
pub const BROKER: &str = "sign-in";
/// On that Secret, a new value asks for new keys. One that ends in [`AT_ONCE`] makes the old ones void.
pub const ROTATE_ANNOTATION: &str = "mcp-operator.dev/rotate";
pub const AT_ONCE: &str = " now";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Published {
    pub broker: Broker,
    /// For each service, the patterns of the servers that may use it.
    pub services: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Broker {
    pub issuer: String,
    /// `HOST:PORT` of its peer port.
    pub address: String,
    pub jwks: Value,
    /// The fingerprints of those that it may show there.
    pub certificates: Vec<String>,
}

/// A policy's part about people.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct SignInPolicy {
    pub broker: Broker,
    /// This server or gateway, as `KIND/NAMESPACE/NAME`.
    pub server: String,
    /// None for a server that people reach only through gateways.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admits: Option<SignIn>,
}

/// Those of an access token, or of a statement: the broker's word to one member that a person is calling its gateway.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Claims {
    pub iss: String,
    pub aud: String,
    pub sub: String,
    pub iat: u64,
    pub exp: u64,
    pub jti: String,
    /// `KIND/NAMESPACE/NAME`.
    pub server: String,
    pub grant: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: BTreeSet<String>,
    /// In a statement, the gateway as `NAMESPACE/NAME`, and the expiry of the person's token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
}

/// An adapter's, about a caller. The two may be of different releases, so a new field needs a default.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Question {
    /// Who asks, as `KIND/NAMESPACE/NAME`.
    pub server: String,
    /// An access token, or a statement.
    pub token: String,
    /// Who the adapter takes the caller for, and through which gateway.
    pub subject: String,
    pub gateway: Option<String>,
    /// Asks for the person's credential at this service.
    pub service: Option<String>,
    /// Asks for a statement for this member.
    pub member: Option<String>,
    /// The digest of a credential that the server has refused.
    pub refused: Option<String>,
    /// Whether no call waits for the answer.
    pub is_routine: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Ok(Admitted),
    Revoked,
    /// The grant stands, but this token or statement is too old to get anything for.
    Expired,
    /// Each with the reason, for the caller.
    Refused(String),
    Unavailable(String),
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Admitted {
    /// The Unix time until which this may stand in for a broker that is down.
    pub until: u64,
    /// Changes whenever the person connects or disconnects an account.
    pub connections: String,
    /// With a service, where the person can connect it, and its name for them.
    pub link: String,
    pub title: String,
    /// None while they have not.
    pub credential: Option<Secret>,
    pub statement: Option<String>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Secret {
    pub value: String,
    /// The Unix time at which it was issued, so that an older one never replaces it.
    pub issued: u64,
}
