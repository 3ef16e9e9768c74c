//! Where an installation lets a remote server be.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::pattern::matches_pattern;

/// The pod itself, its node's link, and the metadata services of AWS, Alibaba, Azure, Google, Oracle, Linode and Scaleway.
const SPECIAL: &str = "0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 100.100.100.200/32 168.63.129.16/32 192.0.0.192/32 \
    ::/128 ::1/128 fe80::/10 fd00:ec2::/32 fd20:ce::254/128 fd00:c1::a9fe:a9fe/128 fd00:a9fe:a9fe::1/128 fd00:42::42/128";
/// What IANA has set aside, and the public range that GKE uses for Services. Of IPv6, only `2000::/3` can be public.
const PRIVATE: &str = "10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 \
    198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 34.118.224.0/20 \
    ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 3fff::/20";
const INTERNAL_SUFFIXES: [&str; 4] = [".svc", ".local", ".internal", ".localhost"];

static RANGES: LazyLock<[Vec<IpNet>; 2]> = LazyLock::new(|| {
    let parse = |range: &str| range.parse().expect("the ranges are valid");
    [SPECIAL, PRIVATE].map(|ranges| ranges.split_whitespace().map(parse).collect())
});

/// The chart's `remotes`. The default allows none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Remotes {
    /// Patterns of hosts.
    pub allowed: Vec<String>,
    /// Patterns of hosts, addresses and CIDRs that may be private or have no TLS.
    pub internal: Vec<String>,
}

/// What a URL says of its server.
#[derive(Clone)]
pub struct Place {
    /// In lowercase, with no brackets and no final dot.
    pub host: String,
    pub is_https: bool,
}

/// Each message completes "The server is not allowed here, because ...".
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum NotAllowed {
    #[error("the chart's remotes.allowed does not list its host")]
    Host,
    #[error("it has no TLS, and the chart's remotes.internal does not list it")]
    Plain,
    #[error("it has an internal name or address, and the chart's remotes.internal does not list it")]
    Internal,
    #[error(
        "it is at a loopback, link-local or metadata address, which only a CIDR of its own in the chart's remotes.internal opens"
    )]
    Special,
}

impl Place {
    /// Whether its name may be one that only the cluster's search domains complete.
    pub fn has_internal_name(&self) -> bool {
        let is_short = !self.host.contains(['.', ':']);
        is_short || INTERNAL_SUFFIXES.iter().any(|suffix| self.host.ends_with(suffix))
    }

    /// Why it needs an entry in `internal`, wherever it turns out to be.
    fn objection(&self) -> Option<NotAllowed> {
        let plain = (!self.is_https).then_some(NotAllowed::Plain);
        self.has_internal_name().then_some(NotAllowed::Internal).or(plain)
    }
}

impl Remotes {
    /// All that can be decided before the name is looked up.
    pub fn check_name(&self, place: &Place) -> Result<(), NotAllowed> {
        if !self.allowed.iter().any(|pattern| matches_host(pattern, place)) {
            return Err(NotAllowed::Host);
        }
        let may_be_listed = self.names(place) || self.ranges().next().is_some();
        place.objection().filter(|_| !may_be_listed).map_or(Ok(()), Err)
    }

    /// Whether a connection to one of the place's addresses may be made, or kept.
    pub fn check(&self, place: &Place, address: IpAddr) -> Result<(), NotAllowed> {
        self.check_name(place)?;
        let ([special, private], address) = (&*RANGES, unwrapped(address));
        let mut listed = self.ranges().filter(|range| range.contains(&address));
        if let Some(class) = special.iter().find(|range| range.contains(&address)) {
            return listed.any(|range| class.contains(&range)).then_some(()).ok_or(NotAllowed::Special);
        }
        let is_private = private.iter().any(|range| range.contains(&address));
        let objection = is_private.then_some(NotAllowed::Internal).or(place.objection());
        objection.filter(|_| !self.names(place) && listed.next().is_none()).map_or(Ok(()), Err)
    }

    /// With a final dot, or the cluster's search domains would be tried first, under which anyone may have made a Service.
    pub fn lookup_name(&self, place: &Place) -> String {
        let is_public =
            !place.has_internal_name() && !self.names(place) && place.host.parse::<IpAddr>().is_err();
        [place.host.as_str(), if is_public { "." } else { "" }].concat()
    }

    /// Whether `internal` has it by its name.
    fn names(&self, place: &Place) -> bool {
        self.internal.iter().any(|entry| matches_host(entry, place))
    }

    fn ranges(&self) -> impl Iterator<Item = IpNet> {
        let range =
            |entry: &String| entry.parse().ok().or_else(|| Some(entry.parse::<IpAddr>().ok()?.into()));
        self.internal.iter().filter_map(range)
    }
}

fn matches_host(pattern: &str, place: &Place) -> bool {
    matches_pattern(pattern.to_ascii_lowercase().trim_end_matches('.'), &place.host)
}

/// The IPv4 address that a mapped, a NAT64 or a 6to4 address leads to.
fn unwrapped(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    let inner = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into();
    match v6.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => address,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0 | 1, _, _, _, high, low]
        | [0x2002, high, low, ..] => inner(high, low),
        _ => address,
    }
}

#[cfg(test)]
mod tests {
    use NotAllowed::*;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn verdict(internal: &str, url: &str, address: IpAddr) -> Option<NotAllowed> {
        let internal = internal.split_whitespace().map(String::from).collect();
        let (scheme, host) = url.split_once("://").unwrap();
        let place = Place { host: host.into(), is_https: scheme == "https" };
        Remotes { allowed: vec!["*".into()], internal }.check(&place, address).err()
    }

    #[test]
    fn only_a_public_address_with_tls_needs_no_entry() {
        const PUBLIC: &str = "https://mcp.example.com";
        for (internal, url, address, expected) in [
            ("", PUBLIC, "93.184.215.14", None),
            ("", PUBLIC, "2606:2800:21f::1", None),
            ("", PUBLIC, "64:ff9b::5db8:d70e", None),
            ("", "http://mcp.example.com", "93.184.215.14", Some(Plain)),
            ("10.0.0.0/8", "http://mcp.example.com", "93.184.215.14", Some(Plain)),
            ("*.Example.com.", "http://mcp.example.com", "93.184.215.14", None),
            ("", "https://mock", "93.184.215.14", Some(Internal)),
            ("", "https://mock.shop.svc", "93.184.215.14", Some(Internal)),
            ("", "https://a.google.internal", "93.184.215.14", Some(Internal)),
            ("", PUBLIC, "10.1.2.3", Some(Internal)),
            ("", PUBLIC, "100.64.0.1", Some(Internal)),
            ("", PUBLIC, "34.118.224.10", Some(Internal)),
            ("", PUBLIC, "255.255.255.255", Some(Internal)),
            ("", PUBLIC, "fd12::1", Some(Internal)),
            ("", PUBLIC, "2001:0:4136:e378::1", Some(Internal)),
            ("10.1.0.0/16", PUBLIC, "10.2.2.3", Some(Internal)),
            ("10.1.0.0/16", "http://mock", "10.1.2.3", None),
            ("10.1.2.3", PUBLIC, "::ffff:10.1.2.3", None),
            ("mock.shop.svc", "http://mock.shop.svc", "10.1.2.3", None),
            ("mock.shop.svc", "http://other.shop.svc", "10.1.2.3", Some(Internal)),
            ("* 0.0.0.0/0", PUBLIC, "169.254.169.254", Some(Special)),
            ("* 100.64.0.0/10", PUBLIC, "100.100.100.200", Some(Special)),
            ("* fc00::/7", PUBLIC, "fd00:ec2::254", Some(Special)),
            ("*", PUBLIC, "168.63.129.16", Some(Special)),
            ("*", PUBLIC, "0.0.0.0", Some(Special)),
            ("*", PUBLIC, "::", Some(Special)),
            ("127.0.0.0/8", PUBLIC, "::1", Some(Special)),
            ("127.0.0.1", "http://127.0.0.1", "127.0.0.1", None),
            ("169.254.0.0/16", PUBLIC, "169.254.1.1", None),
        ] {
            assert_eq!(
                verdict(internal, url, address.parse().unwrap()),
                expected,
                "{internal} {url} {address}"
            );
        }
    }

    #[test]
    fn a_host_that_is_not_allowed_is_refused_even_if_it_is_listed_as_internal() {
        let place = Place { host: "a.test".into(), is_https: true };
        let remotes = Remotes { allowed: vec!["*.a.test".into()], internal: vec!["a.test".into()] };
        assert_eq!([remotes.check_name(&place), Remotes::default().check_name(&place)], [Err(Host); 2]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_address_inside_an_ipv6_one_is_judged_as_itself(
            first in prop::sample::select(vec![10_u8, 93, 100, 127, 169, 172, 192]),
            rest in any::<[u8; 3]>(),
            internal in prop::sample::select(vec!["", "*", "10.0.0.0/8", "::/0"]),
        ) {
            let inner = Ipv4Addr::new(first, rest[0], rest[1], rest[2]);
            let (high, low) = (inner.to_bits() >> 16, inner.to_bits() & 0xffff);
            let plain = verdict(internal, "https://a.test", inner.into());
            for wrapped in [format!("::ffff:{inner}"), format!("::{inner}"), format!("64:ff9b::{inner}"), format!("2002:{high:x}:{low:x}::1")] {
                prop_assert_eq!(verdict(internal, "https://a.test", wrapped.parse().unwrap()), plain);
            }
        }
    }
}
