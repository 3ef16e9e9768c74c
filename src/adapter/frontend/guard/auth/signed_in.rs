//! The tokens of the installation's own sign-in service.

use serde::Deserialize;

use super::denial::Denial;
use crate::api::SIGN_IN;
use crate::contract::{ACCESS_TYPE, AuthMethod, Claims, Identity, SignInPolicy};
use crate::jwt::{self, KeySet};

/// Groups and scopes are checked again, so that a narrower spec does not wait for tokens to expire. Two servers may have
/// had one URL, so a token names its server too.
pub fn identify(
    own: &SignInPolicy,
    resource: &[String],
    keys: &KeySet,
    token: &str,
) -> Result<Identity, Denial> {
    let verified =
        keys.verify(token, &own.broker.issuer, resource).map_err(|it| Denial::unverified(it, resource))?;
    let claims = Claims::deserialize(&verified)
        .ok()
        .filter(|_| jwt::declared_type(token).as_deref() == Some(ACCESS_TYPE));
    let claims = claims.ok_or("is not an access token")?;
    let admits =
        own.admits.as_ref().filter(|_| claims.server == own.server).ok_or("was issued for another server")?;
    let identity = Identity {
        method: AuthMethod::SignIn,
        provider: SIGN_IN.into(),
        token_scopes: claims
            .scope
            .split(' ')
            .filter(|it| admits.may_hold(it, &claims.groups))
            .map(String::from)
            .collect(),
        subject: claims.sub,
        name: claims.name,
        client_id: claims.client_id,
        groups: claims.groups,
        expires: jwt::expiry(&verified),
        proof: Some(token.into()),
        ..Identity::default()
    };
    if !admits.admits(&identity.groups) {
        return Err(Denial::of(&identity, "is of someone whom spec.auth.signIn.groups does not admit"));
    }
    Ok(identity)
}
