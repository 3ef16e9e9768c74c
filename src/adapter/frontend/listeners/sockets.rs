//! The ports on which the pod listens, which explain a server on the wrong transport or port.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::contract::{Listener, MCP_PORT, PEER_PORT};

const LISTENING: &str = "0A";
const MOST: usize = 32;

pub fn listeners() -> Vec<Listener> {
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default());
    let found: BTreeSet<_> = tables.iter().flat_map(|table| table.lines()).filter_map(listener).collect();
    found.into_iter().filter(|listener| !(MCP_PORT..=PEER_PORT).contains(&listener.port)).take(MOST).collect()
}

/// A row is `index address:port remote state ...`. The address is 32-bit words in the machine's order.
fn listener(row: &str) -> Option<Listener> {
    let mut fields = row.split_whitespace();
    let (address, port) = fields.nth(1)?.split_once(':')?;
    fields.nth(1).filter(|state| *state == LISTENING)?;
    let word =
        |start: usize| u32::from_str_radix(address.get(start..start + 8)?, 16).ok().map(u32::to_ne_bytes);
    let address: IpAddr = match address.len() {
        8 => Ipv4Addr::from(word(0)?).into(),
        _ => Ipv6Addr::from(<[u8; 16]>::try_from([word(0)?, word(8)?, word(16)?, word(24)?].concat()).ok()?)
            .into(),
    };
    Some(Listener {
        port: u16::from_str_radix(port, 16).ok()?,
        loopback: address.to_canonical().is_loopback(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listening_sockets_count_and_loopback_is_told_apart() {
        let read = |local: &str, state| {
            listener(&format!(" 0: {local}:1F90 00000000:0000 {state} 0")).map(|l| (l.port, l.loopback))
        };
        assert_eq!(read("0100007F", "0A"), Some((8080, true)));
        assert_eq!(read("00000000", "0A"), Some((8080, false)));
        assert_eq!(read("00000000000000000000000001000000", "0A"), Some((8080, true)));
        assert_eq!(read("0000000000000000FFFF00000100007F", "0A"), Some((8080, true)));
        assert_eq!(read("0100007F", "01"), None);
    }
}
