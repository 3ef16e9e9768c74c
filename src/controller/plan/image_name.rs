//! An image's name, read as a container runtime reads it.

pub const DOCKER_HUB: &str = "docker.io";

/// Every part is safe in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub registry: String,
    pub repository: String,
    /// A digest, or else a tag.
    pub version: String,
}

impl Reference {
    pub fn parse(image: &str) -> Option<Self> {
        let (name, digest) =
            image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) =
            name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let (registry, path) =
            name.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or((DOCKER_HUB, name));
        let registry = canonical_host(registry);
        let is_official = registry == DOCKER_HUB && !path.contains('/');

        let is_word = |word: &str, others: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let is_valid = is_word(&registry, "-.:")
            && path.split('/').all(|part| is_word(part, "-._"))
            && is_word(tag, "-._")
            && digest.is_none_or(is_digest);
        is_valid.then(|| Self {
            registry,
            repository: if is_official { format!("library/{path}") } else { path.into() },
            version: digest.unwrap_or(tag).into(),
        })
    }

    /// Whether only the node can know what it is.
    pub fn is_local(&self) -> bool {
        self.registry.split(':').next() == Some("localhost")
    }

    /// Where the repository is in the registry's API.
    pub fn url(&self, scheme: &str) -> String {
        let host = if self.registry == DOCKER_HUB { "registry-1.docker.io" } else { &self.registry };
        format!("{scheme}://{host}/v2/{}", self.repository)
    }
}

pub fn canonical_host(host: &str) -> String {
    match host.to_ascii_lowercase().as_str() {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.into(),
        other => other.into(),
    }
}

pub fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:")
        .is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_name_gets_the_defaults_of_a_container_runtime() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (image, expected) in [
            ("node", "https://registry-1.docker.io/v2/library/node latest"),
            ("index.docker.io/mcp/time:1.2", "https://registry-1.docker.io/v2/mcp/time 1.2"),
            ("a.test:5000/b/c", "https://a.test:5000/v2/b/c latest"),
            (&format!("a.test/b:1@{digest}"), &format!("https://a.test/v2/b {digest}")),
        ] {
            let reference = Reference::parse(image).unwrap();
            assert_eq!(format!("{} {}", reference.url("https"), reference.version), expected);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_name_reaches_another_host_or_path_than_its_own(image in r"(a\.b(:1)?/)?([a./@:?#%\\]|a/|\.\./){1,6}") {
            if let Some(reference) = Reference::parse(&image)
                && let Ok(url) = reqwest::Url::parse(&format!("{}/manifests/{}", reference.url("https"), reference.version))
            {
                prop_assert!(reference.registry == DOCKER_HUB || reference.registry.trim_end_matches(':') == url.authority());
                prop_assert_eq!(url.path(), format!("/v2/{}/manifests/{}", reference.repository, reference.version));
            }
        }
    }
}
