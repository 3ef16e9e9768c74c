//! Telling an access token from the other tokens that its issuer signs with the same key (RFC 9068, RFC 8725).

use serde_json::Value;

/// Refuses a token that shows itself to be of another kind. `declared` is its header's `typ`, which most issuers
/// set to `JWT` on everything. An issuer that `gives_scopes` gives them to no ID token. The error completes "The token ...".
pub fn check(declared: Option<&str>, claims: &Value, gives_scopes: bool) -> Result<(), &'static str> {
    let has = |names: &[&str]| names.iter().any(|name| claims.get(name).is_some());
    let lowercase = |text: Option<&str>| text.unwrap_or_default().to_ascii_lowercase();
    let declared = lowercase(declared);
    // Keycloak's claim, and Cognito's.
    let claimed = lowercase(claims["typ"].as_str().or(claims["token_use"].as_str()));
    let is_access = declared.ends_with("at+jwt") || matches!(&*claimed, "bearer" | "access");
    let looks_like_id = gives_scopes && has(&["nonce", "at_hash", "c_hash"]) && !has(&["scope", "scp"]);

    if claimed == "id" || declared.contains("id_token") || (looks_like_id && !is_access) {
        Err("is an ID token: send the access token")
    } else if matches!(&*claimed, "refresh" | "offline" | "logout")
        || claims["events"].is_object()
        || (declared.ends_with("+jwt") && !declared.ends_with("at+jwt"))
    {
        Err("is not an access token")
    } else if claims["cnf"].get("jkt").is_some() {
        Err("is bound to a key by DPoP, so it is not a bearer token")
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_access_tokens_pass() {
        for (declared, claims, passes) in [
            ("", "{}", true),
            ("JWT", "{scp: read, nonce: n}", true),
            ("JWT", "{roles: [read], azp: app}", true),
            ("JWT", "{typ: Bearer, nonce: n}", true),
            ("JWT", "{token_use: access}", true),
            ("application/at+JWT", "{nonce: n}", true),
            ("JWT", "{nonce: n, roles: [read]}", false),
            ("JWT", "{at_hash: h}", false),
            ("JWT", "{typ: ID, scope: read}", false),
            ("JWT", "{token_use: id}", false),
            ("JWT", "{typ: Refresh, scope: read}", false),
            ("JWT", "{typ: Offline, scope: read}", false),
            ("JWT", "{events: {'http://schemas.openid.net/event/backchannel-logout': {}}}", false),
            ("logout+jwt", "{}", false),
            ("oauth-id-jag+jwt", "{scope: read}", false),
            ("at+jwt", "{scope: read, cnf: {jkt: k}}", false),
        ] {
            assert_eq!(
                check(Some(declared), &serde_yaml::from_str(claims).unwrap(), true).is_ok(),
                passes,
                "{declared} {claims}"
            );
        }
        assert_eq!(check(None, &serde_json::json!({"at_hash": "h"}), false), Ok(()));
    }
}
