//! Authentication: from a request's token to who is calling.

mod denial;
mod issuer;
mod kind;
mod signed_in;
mod verified;
mod vouched;

use std::sync::{Arc, LazyLock};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use denial::Denial;
use http::{HeaderMap, header};
pub use issuer::Issuers;
use serde_json::Value;
use verified::{Moment, Verified};

use super::challenge;
use crate::adapter::core::caller::Authenticated;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::vouch;
use crate::api::Provider;
use crate::contract::{Accounts, AuthMethod, Identity, KeyPurpose, Policy, Signer, scopes};
use crate::jwt::{self, KeySet, values};
use crate::protocol::headers::agreed;
use crate::system::now;

/// The claim with what Entra ID has assigned to a caller.
const ROLES: &str = "roles";
const ACCOUNT_PREFIX: &str = "system:serviceaccount:";

/// What one policy needs in order to tell who is calling.
pub struct Authenticator {
    signer: Signer,
    account_keys: KeySet,
    broker_keys: KeySet,
    verified: Verified,
    /// Apart from the tokens, so that no header is ever taken for one.
    vouched: Verified,
}

impl Authenticator {
    pub fn new(policy: &Policy, signer: Signer) -> Self {
        let account_keys = policy.auth.accounts.as_ref().map(|accounts| KeySet::parse(&accounts.jwks));
        Self {
            signer,
            account_keys: account_keys.unwrap_or_default(),
            broker_keys: policy.sign_in.as_ref().map(|it| KeySet::parse(&it.broker.jwks)).unwrap_or_default(),
            verified: Verified::default(),
            vouched: Verified::default(),
        }
    }

    pub async fn authenticate(
        &self,
        policy: &Policy,
        issuers: &Issuers,
        headers: &HeaderMap,
    ) -> Result<Arc<Authenticated>, Failure> {
        static ANONYMOUS: LazyLock<Arc<Authenticated>> =
            LazyLock::new(|| Authenticated::new(Identity::default(), None));
        if let Some(certificate) = headers.get(vouch::CERTIFICATE) {
            return self.by_gateway(policy, certificate.to_str().unwrap_or_default(), headers);
        }
        if policy.anonymous {
            return Ok(ANONYMOUS.clone());
        }
        let token = bearer(headers)?.ok_or_else(|| challenge::sign_in(policy))?;
        let moment = Moment { now: now(), fetches: issuers.fetches() };
        if let Some(who) = self.verified.get(token, moment) {
            return Ok(who);
        }
        let mut identity = Box::pin(self.identify(policy, issuers, token))
            .await?
            .map_err(|it| challenge::unadmitted(policy, &it.cause, it.caller))?;
        identity.scopes = scopes::held(policy, &identity.token_scopes);
        let who = Authenticated::new(identity, None);
        self.verified.insert(token, who.clone(), moment);
        Ok(who)
    }

    fn by_gateway(
        &self,
        policy: &Policy,
        certificate: &str,
        headers: &HeaderMap,
    ) -> Result<Arc<Authenticated>, Failure> {
        let header = headers.get(vouch::CALLER).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let moment = Moment { now: now(), fetches: 0 };
        let who = match self.vouched.get(header, moment) {
            Some(who) => who,
            None => {
                let (identity, via) = vouched::identify(policy, header)?;
                let scopes = scopes::held(policy, &identity.token_scopes);
                let who = Authenticated::new(Identity { scopes, ..identity }, Some(via));
                self.vouched.insert(header, who.clone(), moment);
                who
            }
        };
        who.via
            .iter()
            .try_for_each(|via| vouched::check_consent(policy, via, certificate))
            .map(|()| who.clone())
    }

    async fn identify(
        &self,
        policy: &Policy,
        issuers: &Issuers,
        token: &str,
    ) -> Result<Result<Identity, Denial>, Failure> {
        if let Some(identity) = self.by_api_key(policy, token) {
            return Ok(Ok(identity));
        }
        let auth = &policy.auth;
        let Some((issuer, key_id)) = jwt::claimed_origin(token) else {
            return Ok(Err("is neither a known API key nor a signed JWT".into()));
        };
        // No oidc entry may take its tokens, since that would never hear of a revocation.
        if let Some(own) = policy.sign_in.as_ref().filter(|it| it.broker.issuer == issuer) {
            return Ok(signed_in::identify(own, auth.resource.as_slice(), &self.broker_keys, token));
        }
        let mut verdict = Err("is from an issuer that this server does not trust".into());
        if let Some(accounts) = auth.accounts.as_ref().filter(|accounts| accounts.issuer == issuer) {
            let audiences = std::slice::from_ref(&accounts.audience);
            let claims = self
                .account_keys
                .verify(token, &issuer, audiences)
                .map_err(|it| Denial::unverified(it, audiences));
            verdict = claims.and_then(|claims| account(accounts, &claims));
        }
        for provider in auth.oidc.iter().filter(|provider| provider.issuer == issuer) {
            if verdict.is_err() {
                let keys = issuers.keys(provider, key_id.as_deref()).await?;
                let identity = keys.verify(token, &issuer, &provider.audiences).and_then(|claims| {
                    kind::check(
                        jwt::declared_type(token).as_deref(),
                        &claims,
                        !provider.claims.scopes.is_empty(),
                    )
                    .and_then(|()| member(provider, &claims))
                });
                verdict = identity.map_err(|it| Denial::unverified(it, &provider.audiences));
            }
        }
        Ok(verdict)
    }

    /// Every key is compared, in constant time.
    fn by_api_key(&self, policy: &Policy, token: &str) -> Option<Identity> {
        let keys = Some(&policy.auth.api_keys).filter(|keys| !keys.is_empty())?;
        let digest = self.signer.digest(KeyPurpose::ApiKey, token.as_bytes());
        let key = keys
            .iter()
            .filter(|key| verify_slices_are_equal(key.digest.as_bytes(), digest.as_bytes()).is_ok())
            .reduce(|first, _| first)?;
        let (provider, subject) = (key.provider.clone(), key.name.clone());
        Some(Identity {
            method: AuthMethod::ApiKey,
            provider,
            subject,
            token_scopes: key.scopes.iter().cloned().collect(),
            ..Identity::default()
        })
    }
}

fn bearer(headers: &HeaderMap) -> Result<Option<&str>, Failure> {
    let value = agreed(headers, &header::AUTHORIZATION)
        .ok_or_else(|| Failure::malformed("Send the Authorization header once"))?;
    let parts = value.and_then(|value| value.to_str().ok()?.split_once(' '));
    Ok(parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim()))
}

fn account(accounts: &Accounts, claims: &Value) -> Result<Identity, Denial> {
    let name = claims["sub"]
        .as_str()
        .and_then(|subject| subject.strip_prefix(ACCOUNT_PREFIX))
        .map(|name| name.replacen(':', "/", 1));
    let identity = Identity {
        method: AuthMethod::ServiceAccount,
        subject: name.ok_or("is not of a service account")?,
        expires: jwt::expiry(claims),
        ..Identity::default()
    };
    if !accounts.admits(&identity.subject) {
        return Err(Denial::of(
            &identity,
            "is of a service account that spec.auth.serviceAccounts does not admit",
        ));
    }
    Ok(identity)
}

fn member(provider: &Provider, claims: &Value) -> Result<Identity, &'static str> {
    let names = &provider.claims;
    Ok(Identity {
        method: AuthMethod::Oidc,
        provider: provider.name.clone(),
        subject: values(claims, &names.subject)
            .find(|subject| !subject.is_empty())
            .ok_or("lacks the claim that names its subject")?
            .into(),
        groups: values(claims, &names.groups).map(String::from).collect(),
        token_scopes: values(claims, &names.scopes)
            .flat_map(str::split_whitespace)
            .map(String::from)
            .collect(),
        roles: values(claims, ROLES).map(String::from).collect(),
        expires: jwt::expiry(claims),
        ..Identity::default()
    })
}
