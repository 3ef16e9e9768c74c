//! The CustomResourceDefinition, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{MCPServer, quantity};

/// Fields whose types come from Kubernetes. Their full documentation would take the CRD past the
/// 256 KiB that `kubectl apply` can store.
const EMBEDDED: [&str; 17] = [
    "network/properties/egressTo",
    "network/properties/ingressFrom",
    "autoscaling/properties/behavior",
    "autoscaling/properties/metrics",
    "env",
    "envFrom",
    "resources",
    "volumeMounts",
    "volumes",
    "pod/properties/affinity",
    "pod/properties/tolerations",
    "pod/properties/topologySpreadConstraints",
    "pod/properties/securityContext",
    "pod/properties/containerSecurityContext",
    "pod/properties/adapterResources",
    "pod/properties/initContainers",
    "pod/properties/extraContainers",
];

const LONGEST_DESCRIPTION: usize = 100;

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

pub fn definition() -> Value {
    let mut crd = json!(MCPServer::crd());
    let root = crd.pointer_mut(SCHEMA).expect("a derived CRD has a schema");
    visit(root, &mut |schema| rewrite_description(schema, |text| text.replace('\n', " ")));
    for field in EMBEDDED {
        let schema =
            root.pointer_mut(&format!("/properties/spec/properties/{field}")).expect("the field exists");
        let own = schema["description"].take();
        visit(schema, &mut |schema| rewrite_description(schema, first_sentence));
        schema["description"] = own;
    }
    visit(root, &mut quantity::constrain);
    for field in ["resources", "pod/properties/adapterResources"] {
        quantity::explain(
            root.pointer_mut(&format!("/properties/spec/properties/{field}")).expect("the field exists"),
        );
    }
    // Tools that wait for a resource would otherwise take a new one, with no status yet, as ready.
    root["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    crd
}

/// The schema of a whole `MCPServer`. It comes from the published file, which a test keeps equal to
/// [`definition`], so that the adapter does not carry the code that generates it.
pub(super) fn schema() -> Value {
    let mut crd: Value =
        serde_yaml::from_str(include_str!("../../crds/mcpservers.yaml")).expect("the CRD is YAML");
    crd.pointer_mut(SCHEMA).map(Value::take).expect("the CRD has a schema")
}

/// The paths of this release's fields that an installed CRD lacks.
pub fn fields_missing_from(installed: &Value) -> Vec<String> {
    fn missing(own: &Value, other: &Value, prefix: &str) -> Vec<String> {
        let [own, other] = [own, other].map(|schema| &schema.get("items").unwrap_or(schema)["properties"]);
        let each = own.as_object().into_iter().flatten().map(|(name, field)| match &other[name] {
            Value::Null => vec![format!("{prefix}{name}")],
            theirs => missing(field, theirs, &format!("{prefix}{name}.")),
        });
        each.flatten().collect()
    }
    missing(&schema(), installed.pointer(SCHEMA).unwrap_or(&Value::Null), "")
}

fn visit(schema: &mut Value, action: &mut impl FnMut(&mut Value)) {
    action(schema);
    if let Some(items) = schema.get_mut("items") {
        visit(items, action);
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(|property| visit(property, action));
    }
}

fn rewrite_description(schema: &mut Value, rewrite: impl Fn(&str) -> String) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = rewrite(text);
    }
}

fn first_sentence(text: &str) -> String {
    let sentence = text.split_inclusive(". ").next().unwrap_or_default().trim_end();
    let cut = sentence[..sentence.floor_char_boundary(LONGEST_DESCRIPTION)]
        .rsplit_once(' ')
        .filter(|_| sentence.len() > LONGEST_DESCRIPTION);
    cut.map_or(sentence.to_owned(), |(start, _)| format!("{start}..."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crd_fits_a_client_side_apply_with_room_to_grow() {
        assert!(definition().to_string().len() < 230_000, "{} bytes", definition().to_string().len());
    }

    #[test]
    fn every_field_has_a_description() {
        visit(&mut schema(), &mut |schema| {
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                assert!(field["description"].as_str().is_some_and(|text| !text.is_empty()), "{name}");
            }
        });
    }
}
