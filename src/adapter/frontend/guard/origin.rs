//! Matching an `Origin` header against `allowedOrigins`.

/// The patterns of `allowedOrigins`. One that cannot be read allows nothing.
pub struct AllowedOrigins(Vec<Origin>);

impl AllowedOrigins {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().filter_map(|pattern| Origin::parse(pattern)).collect())
    }

    pub fn allow(&self, origin: &str) -> bool {
        !origin.contains('*')
            && Origin::parse(origin)
                .is_some_and(|origin| self.0.iter().any(|pattern| pattern.covers(&origin)))
    }
}

struct Origin {
    scheme: String,
    host: String,
    /// Empty for the scheme's default.
    port: String,
}

impl Origin {
    fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (scheme, authority) = text.split_once("://")?;
        let (host, port) =
            authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).unwrap_or((authority, ""));
        let plain_host = match host.strip_prefix('[') {
            Some(address) => address.strip_suffix(']')?.parse::<std::net::Ipv6Addr>().is_ok(),
            None => host.split('.').all(|label| {
                !label.is_empty()
                    && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_*".contains(&byte))
            }),
        };
        let plain_port = port == "*" || port.bytes().all(|byte| byte.is_ascii_digit());
        let port = if matches!((scheme, port), ("http", "80") | ("https", "443")) { "" } else { port };
        (plain_host && plain_port).then(|| Self {
            scheme: scheme.into(),
            host: host.into(),
            port: port.into(),
        })
    }

    fn covers(&self, origin: &Self) -> bool {
        let host = match self.host.strip_prefix('*') {
            Some(suffix) => suffix.starts_with('.') && origin.host.ends_with(suffix),
            None => self.host == origin.host,
        };
        host && self.scheme == origin.scheme && (self.port == "*" || self.port == origin.port)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn allowed() -> AllowedOrigins {
        let patterns =
            ["https://App.example.com", "https://*.corp.test", "http://localhost:*", "http://[::1]:3000"];
        AllowedOrigins::new(&patterns.map(String::from))
    }

    #[test]
    fn listed_origins_are_allowed_however_they_are_spelled() {
        for origin in [
            "https://app.example.com",
            "HTTPS://APP.EXAMPLE.COM:443",
            "https://a.b.corp.test",
            "http://localhost",
            "http://localhost:5173",
            "http://[::1]:3000",
        ] {
            assert!(allowed().allow(origin), "{origin}");
        }
    }

    #[test]
    fn lookalikes_are_refused() {
        for origin in [
            "",
            "null",
            "http://app.example.com",
            "https://app.example.com:8443",
            "https://app.example.com.evil.test",
            "https://app.example.com/",
            "https://corp.test",
            "https://.corp.test",
            "https://evilcorp.test",
            "https://*.corp.test",
            "https://evil.test/.corp.test",
            "https://evil.test#.corp.test",
            "http://localhost:80@evil.test",
            "http://localhost.evil.test",
            "http://[::1]",
        ] {
            assert!(!allowed().allow(origin), "{origin}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn whatever_a_wildcard_allows_is_a_url_under_its_domain(before in "[a./@:#?\\\\ ]{0,5}", after in "[a./@:#1]{0,2}") {
            let origin = format!("https://{before}.corp.test{after}");
            if allowed().allow(&origin) {
                let url: http::Uri = origin.parse().unwrap();
                prop_assert!(url.host().unwrap().ends_with(".corp.test") && url.port().is_none());
            }
        }
    }
}
