//! How a gateway tells its members who is calling.

use std::sync::Arc;

use http::HeaderValue;

use crate::adapter::core::caller::Via;
use crate::adapter::core::context::CallContext;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::people::Person;
use crate::adapter::core::vouch;
use crate::contract::{Identity, Member};

#[derive(Clone)]
pub struct Voucher {
    header: HeaderValue,
    person: Option<(Arc<Person>, Via)>,
}

impl Voucher {
    pub fn of(context: &CallContext, via: Via) -> Self {
        let person = context.person.map(|person| (person.clone(), via.clone()));
        Self { header: vouch::write(&context.who.identity, via, None), person }
    }

    /// For the gateway's own listen.
    pub fn for_watch(gateway: &str) -> Self {
        let via = Via { gateway: gateway.into(), is_watch: true, ..Via::default() };
        Self { header: vouch::write(&Identity::default(), via, None), person: None }
    }

    /// A member that needs the person's own credential also gets the broker's word that they are calling.
    pub async fn header(&self, member: &Member) -> Result<HeaderValue, Failure> {
        let Some((person, via)) = self.person.as_ref().filter(|_| member.is_personal) else {
            return Ok(self.header.clone());
        };
        Ok(vouch::write(&person.who.identity, via.clone(), Box::pin(person.statement(&member.name)).await?))
    }
}
