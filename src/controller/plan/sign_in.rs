//! A policy's part about people, from what the broker has published.

use std::sync::Arc;

use super::problem::Problem;
use crate::api::MCPServer;
use crate::contract::{Published, SignInPolicy};
use crate::pattern::matches_pattern;

#[derive(Clone, Default, PartialEq)]
pub enum BrokerSighting {
    /// The installation has none.
    #[default]
    Off,
    /// It has published nothing, or that has not been read yet.
    Pending,
    Seen(Arc<Published>),
}

/// While the broker's keys cannot be known, the `last` ones stay.
pub fn sign_in(
    server: &MCPServer,
    sighting: &BrokerSighting,
    last: Option<&SignInPolicy>,
) -> (Option<SignInPolicy>, Option<Problem>) {
    let absent = |message| (None, Some(Problem::new("SignInNotInstalled", message)));
    let (broker, problem) = match (sighting, last) {
        _ if !server.spec.has_people() => return (None, None),
        (BrokerSighting::Seen(published), _) => {
            (published.broker.clone(), unlisted_service(server, published))
        }
        (BrokerSighting::Pending, Some(last)) => (last.broker.clone(), None),
        (BrokerSighting::Pending, None) => {
            return absent(
                "The sign-in service has not published its keys yet: if this lasts, see its pods' log",
            );
        }
        (BrokerSighting::Off, _) => {
            return absent(
                "spec.auth.signIn and spec.personalCredential need the sign-in service: set the chart's signIn.url",
            );
        }
    };
    (Some(SignInPolicy { broker, server: server.id(), admits: server.spec.auth.sign_in.clone() }), problem)
}

fn unlisted_service(server: &MCPServer, published: &Published) -> Option<Problem> {
    let (service, name) = (&server.spec.personal_credential.as_ref()?.service, server.full_name());
    let message = match published.services.get(service) {
        Some(patterns) if patterns.iter().any(|pattern| matches_pattern(pattern, &name)) => return None,
        Some(_) => format!(
            "This server may not use the service {service:?}: have {name} added to the chart's signIn.services.{service}.servers"
        ),
        None => format!(
            "The chart's signIn.services has no {service:?}: have it added, or use one of {:?}",
            published.services.keys()
        ),
    };
    Some(Problem::new("ServiceNotAllowed", message))
}
