//! The settings of the operator that reach its servers' pods.

use clap::Args;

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
}

impl Installation {
    /// Most published MCP images name root or a user with no number, which `runAsNonRoot` refuses.
    pub fn user(&self) -> Option<u32> {
        (!self.platform_assigns_uids).then_some(65_532)
    }
}
