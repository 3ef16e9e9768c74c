//! Taking a gateway's word for who is calling.

use crate::adapter::core::caller::Via;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::vouch;
use crate::contract::{AuthMethod, Identity, Policy};

const NO_CONSENT: Failure = Failure::Forbidden("This server does not name the gateway in spec.gateways");

/// A connection may be older than the policy, so this is asked on each request.
pub fn check_consent(policy: &Policy, via: &Via, certificate: &str) -> Result<(), Failure> {
    let is_given = policy.gateways.iter().any(|it| it.name == via.gateway && it.certificate == certificate);
    is_given.then_some(()).ok_or(NO_CONSENT)
}

/// The expiry is not checked: the gateway has done that, and a call's later rounds may outlast its token.
pub fn identify(policy: &Policy, header: &str) -> Result<(Identity, Via), Failure> {
    let (identity, via) =
        vouch::read(header).ok_or(Failure::Forbidden("The gateway did not say who is calling"))?;
    if identity.method == AuthMethod::Anonymous && !via.is_watch && !policy.anonymous {
        return Err(Failure::Forbidden(
            "This server takes no anonymous callers: give the gateway a way to sign in, in its spec.auth",
        ));
    }
    Ok((identity, via))
}
