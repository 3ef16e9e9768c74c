//! The `MCPPerson` resource: all that the sign-in service stores of one person.

#![allow(clippy::duplicated_attributes, reason = "two columns have the same type")]

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// A release leaves alone a person whose format is later than its own.
pub const PERSON_FORMAT: i32 = 1;

/// Written by the sign-in service and by kubectl mcp. Editing it can take rights away, but gives none.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, JsonSchema, Deserialize, Serialize)]
#[kube(
    group = "mcp-operator.dev",
    version = "v1alpha1",
    kind = "MCPPerson",
    plural = "mcppeople",
    namespaced,
    doc = "Someone who has signed in, with the programs that they allowed and the accounts that they connected.",
    printcolumn(name = "Person", type_ = "string", json_path = ".spec.name"),
    printcolumn(name = "Blocked", type_ = "boolean", json_path = ".spec.blocked"),
    printcolumn(name = "Seen", type_ = "date", json_path = ".spec.seen"),
    printcolumn(name = "Subject", type_ = "string", json_path = ".spec.subject", priority = 1)
)]
pub struct MCPPersonSpec {
    /// The version of the format in which this was written.
    pub format: i32,
    /// What the identity provider knows them by.
    pub subject: String,
    /// What people know them by.
    pub name: String,
    /// Keeps them from signing in, and makes their tokens void.
    #[serde(default)]
    pub blocked: bool,
    /// When they last signed in, or a program of theirs got a token.
    pub seen: Moment,
    /// Their groups and the identity provider's tokens, encrypted.
    pub sealed: String,
    /// The programs that may act for them. A token is good while its grant is here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grants: Vec<Grant>,
    /// The accounts that they have connected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credentials: Vec<StoredCredential>,
    /// By service, until when one replica has the renewal of a token to itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub renewals: BTreeMap<String, Moment>,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct Grant {
    /// What its tokens know it by.
    pub id: String,
    /// The program's name.
    pub client: String,
    /// What the program may call, as KIND/NAMESPACE/NAME.
    pub server: String,
    /// How many times the program has got tokens.
    pub generation: i64,
    /// When the person allowed it.
    pub created: Moment,
    /// When the program last got tokens.
    pub refreshed: Moment,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Deserialize, Serialize)]
pub struct StoredCredential {
    /// One of the chart's signIn.services.
    pub service: String,
    /// The servers that may have it, as NAMESPACE/NAME. Each must also be in the sealed part.
    pub servers: BTreeSet<String>,
    /// When the person connected it.
    pub connected: Moment,
    /// The credential and the servers that the person approved, encrypted.
    pub sealed: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, JsonSchema, Deserialize, Serialize)]
#[serde(from = "Time", into = "Time")]
pub struct Moment(pub u64);

impl From<Time> for Moment {
    fn from(time: Time) -> Self {
        Self(time.0.as_second().try_into().unwrap_or_default())
    }
}

impl From<Moment> for Time {
    fn from(Moment(seconds): Moment) -> Self {
        Self(seconds.try_into().ok().and_then(|it| Timestamp::from_second(it).ok()).unwrap_or(Timestamp::MAX))
    }
}
