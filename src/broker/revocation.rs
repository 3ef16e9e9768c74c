//! Ending a grant, or disconnecting an account, at the person's own wish.

use super::core::person::{Connection, Credential};
use super::core::refusal::Result;
use super::state::Broker;
use super::store::Payer;
use super::telemetry::Trail;

impl Broker {
    pub async fn end_grant(&self, id: &str, grant: &str, trail: &mut Trail, why: &str) -> Result<()> {
        let exists = self.people.watched(id).spec.grants.iter().any(|it| it.id == grant);
        let ended = self.people.change(id, payer(exists), |person| {
            person.stored_profile().inspect(|it| trail.person(it));
            Ok(person.spec.grants.extract_if(.., |it| it.id == grant).last())
        });
        if let Some(grant) = ended.await? {
            (trail.client_name, trail.server) = (Some(grant.client), Some(grant.server));
            trail.record("revocation", why);
        }
        Ok(())
    }

    /// Says whether nothing is left for the person to revoke at the service.
    pub async fn disconnect(&self, id: &str, service: &str, trail: &mut Trail) -> Result<bool> {
        let exists = self.people.watched(id).spec.credentials.iter().any(|it| it.service == service);
        let removed = self.people.change(id, payer(exists), |person| {
            person.stored_profile().inspect(|it| trail.person(it));
            let connection = person.connection(service);
            person.disconnect(service);
            Ok(connection)
        });
        let is_revoked = match removed.await? {
            Some(Connection { credential: Credential::Oauth(tokens, registered), .. }) => {
                let revoke =
                    async { self.services.client(service, registered.as_ref())?.revoke(&tokens).await };
                revoke
                    .await
                    .inspect_err(|error| tracing::warn!(service, "cannot revoke a token: {error:#}"))
                    .unwrap_or_default()
            }
            other => other.is_some_and(|it| it.credential == Credential::Exchange),
        };
        trail.service = Some(service.into());
        trail.record("disconnection", "The person disconnected it");
        Ok(is_revoked)
    }
}

/// A thief who uses up the person's allowance of requests must not keep them from this.
fn payer(has_effect: bool) -> Payer {
    if has_effect { Payer::Nobody } else { Payer::Programs }
}
