//! What the operator, a namespace's stand-in and a server's own pods tell each other about sleep.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::digest;
use crate::api::SleepState;

/// Asks a pod to take no more held calls. It answers whether it agrees, which it does only if it is still idle.
pub const DOZE_PATH: &str = "/doze";
/// Releases it from that.
pub const ROUSE_PATH: &str = "/rouse";
/// Takes a [`Poll`], and answers with [`Sleepers`] once those differ from what was seen, or after [`POLL_WAIT`].
pub const POLL_PATH: &str = "/sleepers";
pub const POLL_WAIT: Duration = Duration::from_secs(5);
/// The size of either.
pub const MAX_POLL: usize = 1 << 20;
/// The stand-in's variable that holds its [`Seat`]s.
pub const SEATS_VARIABLE: &str = "MCP_SEATS";
/// The folder, inside a seat's, with the certificate that its clients see.
pub const SEAT_TLS_FOLDER: &str = "tls";

/// One server's place on the stand-in. Its files are in the folder of its name.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Seat {
    pub name: String,
    pub listen: SocketAddr,
    pub peer_listen: SocketAddr,
    /// A name, with its port, that resolves to the server's own pods.
    pub peers: String,
    pub tls: bool,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Poll {
    /// The digest of the last answer.
    pub seen: String,
    /// By name. One that is not here stays as it was.
    pub servers: BTreeMap<String, Whereabouts>,
}

/// What the operator knows of a server.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Whereabouts {
    pub state: SleepState,
    /// The peer ports of its serving pods, ready or not.
    pub pods: Vec<SocketAddr>,
}

/// By name.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Sleepers(pub BTreeMap<String, SleeperReport>);

/// What the stand-in says of a server.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct SleeperReport {
    /// The digests of the files that it has read.
    pub policy: Option<String>,
    pub catalogue: Option<String>,
    /// The methods of the lists that the catalogue lacks.
    pub unlisted: Vec<String>,
    /// Whether a call has come that no pod has answered for.
    pub wanted: bool,
}

impl Sleepers {
    pub fn digest(&self) -> String {
        digest(serde_json::json!(self).to_string().as_bytes())
    }
}

/// The names of a server's two ports on the stand-in. A Service leads only to the pods that have them, so the
/// numbers may differ from one pod to the next.
pub fn seat_ports(server: &str, has_tls: bool) -> [String; 2] {
    let id = digest(server.as_bytes());
    [format!("{}-{id:.10}", if has_tls { "tls" } else { "mcp" }), format!("peer-{id:.10}")]
}
