//! Which entries of a pull Secret are for an image, by the kubelet's rules.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::controller::plan::image_name::{Reference, canonical_host};
use crate::pattern::matches_pattern;

pub struct Login {
    pub user: String,
    pub password: String,
}

/// Takes the content of `.dockerconfigjson` or `.dockercfg` entries.
pub fn for_image(configurations: &[Vec<u8>], image: &Reference) -> Vec<Login> {
    let mut logins = Vec::new();
    for configuration in configurations.iter().filter_map(|text| serde_json::from_slice::<Value>(text).ok()) {
        let entries = configuration.get("auths").unwrap_or(&configuration).as_object().into_iter().flatten();
        // In reverse, a longer path comes before its prefix.
        logins.extend(
            entries.rev().filter(|(key, _)| covers(key, image)).filter_map(|(_, entry)| login(entry)),
        );
    }
    logins
}

fn covers(key: &str, image: &Reference) -> bool {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path);
    let host = canonical_host(host);
    let [wanted, given] = [&host, &image.registry].map(|host| Vec::from_iter(host.split(['.', ':'])));
    wanted.len() == given.len()
        && wanted.iter().zip(given).all(|(pattern, label)| matches_pattern(pattern, label))
        && image.repository.starts_with(path)
}

fn login(entry: &Value) -> Option<Login> {
    let joined =
        entry["auth"].as_str().and_then(|auth| String::from_utf8(BASE64_STANDARD.decode(auth).ok()?).ok());
    let (user, password) = joined
        .as_deref()
        .and_then(|joined| joined.split_once(':'))
        .or_else(|| entry["username"].as_str().zip(entry["password"].as_str()))?;
    Some(Login { user: user.into(), password: password.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_the_registry_that_it_is_for() {
        for (key, image, expected) in [
            ("https://index.docker.io/v1/", "mcp/time", true),
            ("a.test", "a.test/b", true),
            ("*.a.test", "eu.a.test/b", true),
            ("a.test:5000/team", "a.test:5000/team/b", true),
            ("a.test/team", "a.test/other/b", false),
            ("a.test", "a.test:5000/b", false),
            ("a.test", "a.test.other.test/b", false),
            ("*.a.test", "x.y.a.test/b", false),
            ("a.test", "b", false),
        ] {
            let configurations = [
                format!(r#"{{"auths": {{"{key}": {{"auth": "dTpwOnE="}}}}}}"#).into_bytes(),
                format!(r#"{{"{key}": {{"username": "u", "password": "p:q"}}}}"#).into_bytes(),
            ];
            let logins = for_image(&configurations, &Reference::parse(image).unwrap());
            assert_eq!(logins.len(), if expected { 2 } else { 0 }, "{key} for {image}");
            assert!(logins.iter().all(|login| login.user == "u" && login.password == "p:q"));
        }
    }
}
