//! Whether a server is reached with TLS. That follows its pods and not its spec, which they may never run.

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use crate::api::{MCPServerSpec, names};
use crate::readiness::is_ready;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheme {
    Http,
    Https,
}

impl Scheme {
    pub fn of(spec: &MCPServerSpec) -> Self {
        if spec.tls.is_some() { Self::Https } else { Self::Http }
    }

    fn of_ports<'p>(mut names: impl Iterator<Item = &'p str>) -> Self {
        if names.any(|name| name == names::TLS_PORT) { Self::Https } else { Self::Http }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Https { "https" } else { "http" }
    }

    pub(super) fn service_port(self) -> u16 {
        if self == Self::Https { 443 } else { 80 }
    }

    /// A pod's MCP port has another name under TLS, so no pod that is still plain is behind port 443.
    pub(super) fn port_name(self) -> &'static str {
        if self == Self::Https { names::TLS_PORT } else { names::PLAIN_PORT }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schemes {
    /// That of the URL and the route.
    pub current: Scheme,
    /// Served too, while pods of one are replaced by pods of the other.
    pub(super) other: Option<Scheme>,
}

impl Schemes {
    /// The template's becomes the current one when a pod that has it is ready.
    pub fn of<'p>(template: &'p Value, pods: impl Iterator<Item = &'p Pod>) -> Self {
        let all = |list: &'p Value| list.as_array().into_iter().flatten();
        let pods = Vec::from_iter(pods.map(|pod| {
            let ports =
                pod.spec.iter().flat_map(|it| &it.containers).flat_map(|it| it.ports.iter().flatten());
            (Scheme::of_ports(ports.filter_map(|port| port.name.as_deref())), is_ready(pod))
        }));
        let ports = all(&template["spec"]["containers"]).flat_map(|container| all(&container["ports"]));
        let wanted = Scheme::of_ports(ports.filter_map(|port| port["name"].as_str()));
        match pods.iter().map(|(scheme, _)| *scheme).find(|scheme| *scheme != wanted) {
            Some(old) if !pods.contains(&(wanted, true)) => Self { current: old, other: Some(wanted) },
            other => Self { current: wanted, other },
        }
    }
}
