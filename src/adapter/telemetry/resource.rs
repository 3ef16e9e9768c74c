//! What an OpenTelemetry collector is told of this process.

use opentelemetry_sdk::Resource;

pub fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| !value.is_empty())
}

pub fn own() -> Resource {
    let resource = Resource::builder();
    if is_set("OTEL_SERVICE_NAME") { resource } else { resource.with_service_name("mcp-adapter") }.build()
}
