//! The settings of the operator that reach its servers' pods.

use clap::Args;
use k8s_openapi::api::core::v1::ResourceRequirements;
use k8s_openapi::api::networking::v1::{NetworkPolicyEgressRule, NetworkPolicyPeer};
use serde::de::DeserializeOwned;

use crate::api::MCPServerSpec;
use crate::contract::{CA_VARIABLE, Remotes};

#[derive(Clone, Debug, Args)]
pub struct Installation {
    /// The image that has mcp-adapter: the operator's own
    #[arg(long, value_name = "IMAGE", default_value = concat!("mcp-operator:", env!("CARGO_PKG_VERSION")))]
    pub adapter_image: String,
    /// When to pull that image
    #[arg(long, value_name = "POLICY", default_value = "IfNotPresent", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub adapter_pull_policy: String,
    /// A Secret, in each server's namespace, with which to pull it. May be repeated
    #[arg(long, value_name = "NAME")]
    pub adapter_pull_secret: Vec<String>,
    /// The adapters' log level [default: info]
    #[arg(long, value_name = "LEVEL", value_parser = ["error", "warn", "info", "debug"])]
    pub adapter_log_level: Option<String>,
    /// Give pods no user or group, since the platform assigns them, as OpenShift does
    #[arg(long)]
    pub platform_assigns_uids: bool,
    /// Where adapters send traces, by OTLP over HTTP
    #[arg(long, value_name = "URL")]
    pub otlp_endpoint: Option<http::Uri>,
    /// The share of requests to trace, of those whose client has not decided
    #[arg(long, value_name = "RATIO", default_value_t = 1.0, requires = "otlp_endpoint")]
    pub trace_sample_ratio: f64,

    /// Where adapters send a copy of their audit lines, by OTLP over HTTP
    #[arg(long, value_name = "URL")]
    pub audit_endpoint: Option<http::Uri>,

    /// The runtime of an npm package whose server names no image
    #[arg(long, value_name = "IMAGE", default_value = "docker.io/library/node:22-slim")]
    pub npm_image: String,
    /// Where npm packages come from [default: npm's own]
    #[arg(long, value_name = "URL")]
    pub npm_index: Option<String>,
    /// A Secret, in each server's namespace, with the .npmrc to install with
    #[arg(long, value_name = "NAME")]
    pub npm_secret: Option<String>,
    /// The runtime of a PyPI package whose server names no image
    #[arg(long, value_name = "IMAGE", default_value = "docker.io/library/python:3.13-slim")]
    pub pypi_image: String,
    /// Where PyPI packages come from [default: pip's own]
    #[arg(long, value_name = "URL")]
    pub pypi_index: Option<String>,
    /// A Secret, in each server's namespace, with the pip.conf or .netrc to install with
    #[arg(long, value_name = "NAME")]
    pub pypi_secret: Option<String>,
    /// The memory limit of the container that installs a package
    #[arg(long, value_name = "QUANTITY", default_value = "1Gi")]
    pub install_memory: String,

    /// The CPU and memory of a server that states none
    #[arg(long, value_name = "JSON", value_parser = json::<ResourceRequirements>)]
    pub server_resources: Option<ResourceRequirements>,
    /// Merged over the defaults of each adapter
    #[arg(long, value_name = "JSON", value_parser = json::<ResourceRequirements>)]
    pub adapter_resources: Option<ResourceRequirements>,

    #[command(flatten)]
    pub network: NetworkDefaults,
    #[command(flatten)]
    pub outbound: Outbound,
    #[command(flatten)]
    pub approval: Approval,
    /// The hosts that spec.remote may name, in which * stands for any text
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', default_value = "*")]
    pub allowed_remotes: Vec<String>,
    /// The hosts and CIDRs among them that may be private, or have no TLS
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    pub internal_remotes: Vec<String>,
}

#[derive(Clone, Debug, Args)]
pub struct Approval {
    /// Public keys, of which one must have signed each image with cosign
    #[arg(long, value_name = "PEM", env = "MCP_OPERATOR_IMAGE_KEYS", hide_env_values = true)]
    pub image_keys: Option<String>,
    /// The packages that may run, such as ["npm:@example/*", "pypi:a==1.0"] [default: any, or none with --image-keys]
    #[arg(long, value_name = "JSON", value_parser = json::<Box<[String]>>)]
    pub approved_packages: Option<Box<[String]>>,
}

impl Approval {
    pub fn is_on(&self) -> bool {
        self.image_keys.is_some() || self.approved_packages.is_some()
    }
}

#[derive(Clone, Debug, Args)]
pub struct NetworkDefaults {
    /// Make a NetworkPolicy only for servers that set spec.network
    #[arg(long)]
    pub no_network_policy: bool,
    /// Further ports that a NetworkPolicy admits, as a mesh needs
    #[arg(long, value_name = "PORTS", value_delimiter = ',')]
    pub mesh_ports: Vec<u16>,
    /// Who may reach a server that has no network.ingressFrom [default: anyone]
    #[arg(long, value_name = "JSON", value_parser = json::<Box<[NetworkPolicyPeer]>>)]
    pub ingress_from: Option<Box<[NetworkPolicyPeer]>>,
    /// Rules that are added to any network.egressTo
    #[arg(long, value_name = "JSON", value_parser = json::<Box<[NetworkPolicyEgressRule]>>)]
    pub extra_egress: Option<Box<[NetworkPolicyEgressRule]>>,
}

/// The way out of the cluster, for adapters and installers.
#[derive(Clone, Debug, Args)]
pub struct Outbound {
    /// The proxy through which issuers and indexes are reached
    #[arg(long, value_name = "URL")]
    pub proxy: Option<String>,
    /// The hosts that are reached without it
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', requires = "proxy")]
    pub no_proxy: Vec<String>,
    /// Certificates to trust for registries, issuers and indexes, beside the public ones
    #[arg(long, value_name = "PEM", env = CA_VARIABLE, hide_env_values = true)]
    pub ca: Option<String>,
}

fn json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text)
}

impl Installation {
    /// The spec, with the runtime of its package as the image if it names none.
    pub fn with_runtime(&self, spec: &MCPServerSpec) -> MCPServerSpec {
        let image = match &spec.package {
            Some(package) if spec.image.is_empty() && package.npm.is_some() => &self.npm_image,
            Some(_) if spec.image.is_empty() => &self.pypi_image,
            _ => &spec.image,
        };
        MCPServerSpec { image: image.clone(), ..spec.clone() }
    }

    /// The same, whatever image it names.
    pub fn with_only_runtime(&self, spec: &MCPServerSpec) -> MCPServerSpec {
        self.with_runtime(&MCPServerSpec { image: String::new(), ..spec.clone() })
    }

    #[cfg(test)]
    pub fn with_flags(flags: &str) -> Self {
        let words = std::iter::once("run").chain(flags.split_whitespace());
        clap::FromArgMatches::from_arg_matches(
            &Self::augment_args(clap::Command::new("run")).get_matches_from(words),
        )
        .unwrap()
    }

    /// The variables for a container of ours that reaches outside. Traces and audit lines never take the proxy.
    pub fn outbound_variables(&self) -> Vec<(&'static str, String)> {
        let Outbound { proxy, no_proxy, ca } = &self.outbound;
        let collectors = [&self.otlp_endpoint, &self.audit_endpoint].into_iter().flatten();
        let direct = no_proxy.iter().map(String::as_str).chain(collectors.filter_map(http::Uri::host));
        let direct = Vec::from_iter(direct).join(",");
        let proxied = proxy.iter().flat_map(|url| {
            [("HTTP_PROXY", url.clone()), ("HTTPS_PROXY", url.clone()), ("NO_PROXY", direct.clone())]
        });
        proxied.chain(ca.clone().map(|pem| (CA_VARIABLE, pem))).collect()
    }

    pub fn remotes(&self) -> Remotes {
        Remotes { allowed: self.allowed_remotes.clone(), internal: self.internal_remotes.clone() }
    }

    /// Most published MCP images name root or a user with no number, which `runAsNonRoot` refuses.
    pub fn user(&self) -> Option<u32> {
        (!self.platform_assigns_uids).then_some(65_532)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_listed_hosts_and_the_collector_are_reached_without_the_proxy() {
        let flags =
            "--proxy=http://proxy:3128 --no-proxy=.svc,10.0.0.0/8 --otlp-endpoint=http://collector:4318";
        let variables = Installation::with_flags(flags).outbound_variables();
        assert_eq!(variables[2], ("NO_PROXY", ".svc,10.0.0.0/8,collector".into()));
        assert!(Installation::with_flags("").outbound_variables().is_empty());
    }
}
