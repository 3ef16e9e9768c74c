//! The gateways whose word a server takes.

use std::collections::BTreeMap;

use crate::contract::Consent;

/// What is known of a gateway that the spec names.
pub enum Sighting {
    Certificate(String),
    Missing,
    /// It is not listed yet, or has no status just now.
    Unknown,
}

/// What cannot be known stays as it was in the `last` policy.
pub fn consents(gateways: &BTreeMap<String, Sighting>, last: &[Consent]) -> Vec<Consent> {
    let consent = |(name, sighting): (&String, &Sighting)| match sighting {
        Sighting::Certificate(certificate) => {
            Some(Consent { name: name.clone(), certificate: certificate.clone() })
        }
        Sighting::Unknown => last.iter().find(|it| it.name == *name).cloned(),
        Sighting::Missing => None,
    };
    gateways.iter().filter_map(consent).collect()
}

pub fn warnings(gateways: &BTreeMap<String, Sighting>) -> impl Iterator<Item = String> {
    let missing = gateways.iter().filter(|(_, it)| matches!(it, Sighting::Missing));
    missing.map(|(name, _)| format!("spec.gateways names {name}, which is no MCPGateway that this operator watches: create it, or write it as NAMESPACE/NAME"))
}
