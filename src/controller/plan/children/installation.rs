//! The settings of the operator that reach its servers' pods.

use clap::Args;

use crate::api::MCPServerSpec;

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

    /// Most published MCP images name root or a user with no number, which `runAsNonRoot` refuses.
    pub fn user(&self) -> Option<u32> {
        (!self.platform_assigns_uids).then_some(65_532)
    }
}
