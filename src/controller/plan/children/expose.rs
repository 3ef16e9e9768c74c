//! The route from outside the cluster: an HTTPRoute or an Ingress.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::child::{Child, Kind};
use super::scheme::Scheme;
use crate::api::MCPServer;
use crate::contract::METADATA_PATH;
use crate::merge::merged;

pub fn route(server: &MCPServer, scheme: Scheme) -> Option<Child> {
    let (expose, name, port) = (server.spec.expose.as_ref()?, server.name_any(), scheme.service_port());
    let paths = [expose.path.clone(), format!("{METADATA_PATH}{}", expose.path)];
    let (kind, defaults, spec) = match &expose.ingress {
        None => {
            let matches = paths.map(|path| json!({"path": {"type": "Exact", "value": path}}));
            // Envoy would cut every stream at 15 s. The adapter has the timeout for calls.
            let timeouts = (expose.timeouts != Some(false)).then(|| json!({"request": "0s"}));
            let rule = json!({"matches": matches, "backendRefs": [{"name": name, "port": port}], "timeouts": timeouts});
            (
                Kind::HTTPRoute,
                json!({}),
                json!({"parentRefs": expose.parent_refs, "hostnames": [expose.host], "rules": [rule]}),
            )
        }
        Some(ingress) => {
            // OpenShift skips an exact path, and ingress-nginx refuses a dot in a prefix. The adapter refuses other paths.
            let kind = |path: &str| if path.contains('.') { "ImplementationSpecific" } else { "Prefix" };
            let paths = paths.map(|path| json!({"pathType": kind(&path), "path": path, "backend": {"service": {"name": name, "port": {"number": port}}}}));
            let tls = ingress
                .tls_secret_name
                .as_ref()
                .map(|secret| json!([{"hosts": [expose.host], "secretName": secret}]));
            let spec = json!({"ingressClassName": ingress.class_name, "tls": tls, "rules": [{"host": expose.host, "http": {"paths": paths}}]});
            (Kind::Ingress, nginx_annotations(server, scheme), spec)
        }
    };
    Some(Child::new(
        server,
        kind,
        name,
        json!({"metadata": {"annotations": merged(defaults, json!(expose.annotations))}, "spec": spec}),
    ))
}

/// An Ingress has no portable way to say these. Other controllers ignore them.
fn nginx_annotations(server: &MCPServer, scheme: Scheme) -> Value {
    json!({
        "nginx.ingress.kubernetes.io/proxy-read-timeout": server.spec.limits.timeout.0.as_secs().saturating_add(60).to_string(),
        "nginx.ingress.kubernetes.io/proxy-body-size": server.spec.limits.request_size.0.to_string(),
        "nginx.ingress.kubernetes.io/backend-protocol": (scheme == Scheme::Https).then_some("HTTPS"),
    })
}
