//! The CustomResourceDefinitions, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::gateway::{MCPGateway, SERVERS_ONLY};
use super::{MCPPerson, MCPServer, ResourceKind, quantity};

/// Fields whose types come from Kubernetes. Their full documentation would take the CRD past the
/// 256 KiB that `kubectl apply` can store.
const EMBEDDED: [&str; 18] = [
    "members/items/properties/selector",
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

pub fn definition(kind: ResourceKind) -> Value {
    let (mut crd, unused) = match kind {
        ResourceKind::Server => (json!(MCPServer::crd()), &["status.members"][..]),
        ResourceKind::Gateway => (json!(MCPGateway::crd()), &SERVERS_ONLY[..]),
    };
    let root = crd.pointer_mut(SCHEMA).expect("a derived CRD has a schema");
    for (parent, field) in unused.iter().filter_map(|path| path.rsplit_once('.')) {
        let fields =
            root.pointer_mut(&format!("/properties/{}/properties", parent.replace('.', "/properties/")));
        fields.and_then(Value::as_object_mut).and_then(|all| all.remove(field)).expect("the field exists");
    }
    visit(root, &mut |schema| rewrite_description(schema, |text| text.replace('\n', " ")));
    for field in EMBEDDED {
        let Some(schema) = root.pointer_mut(&format!("/properties/spec/properties/{field}")) else {
            continue;
        };
        let own = schema["description"].take();
        visit(schema, &mut |schema| rewrite_description(schema, first_sentence));
        schema["description"] = own;
    }
    visit(root, &mut quantity::constrain);
    for field in ["resources", "pod/properties/adapterResources"] {
        root.pointer_mut(&format!("/properties/spec/properties/{field}"))
            .into_iter()
            .for_each(quantity::explain);
    }
    // Tools that wait for a resource would otherwise take a new one, with no status yet, as ready.
    root["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    crd
}

pub fn of_people() -> Value {
    json!(MCPPerson::crd())
}

/// The schema of a whole object. It comes from the published file, which a test keeps equal to
/// [`definition`], so that the adapter does not carry the code that generates it.
pub(super) fn schema(kind: ResourceKind) -> Value {
    let text = [include_str!("../../crds/mcpservers.yaml"), include_str!("../../crds/mcpgateways.yaml")]
        [kind as usize];
    let mut crd: Value = serde_yaml::from_str(text).expect("the CRD is YAML");
    crd.pointer_mut(SCHEMA).map(Value::take).expect("the CRD has a schema")
}

/// The paths of this release's fields that an installed CRD lacks.
pub fn fields_missing_from(kind: ResourceKind, installed: &Value) -> Vec<String> {
    fn missing(own: &Value, other: &Value, prefix: &str) -> Vec<String> {
        let [own, other] = [own, other].map(|schema| &schema.get("items").unwrap_or(schema)["properties"]);
        let each = own.as_object().into_iter().flatten().map(|(name, field)| match &other[name] {
            Value::Null => vec![format!("{prefix}{name}")],
            theirs => missing(field, theirs, &format!("{prefix}{name}.")),
        });
        each.flatten().collect()
    }
    missing(&schema(kind), installed.pointer(SCHEMA).unwrap_or(&Value::Null), "")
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
        for size in ResourceKind::ALL.map(|kind| definition(kind).to_string().len()) {
            assert!(size < 230_000, "{size} bytes");
        }
    }

    #[test]
    fn every_field_has_a_description() {
        let mut both =
            json!({"properties": {"a": schema(ResourceKind::Server), "b": schema(ResourceKind::Gateway)}});
        visit(&mut both, &mut |schema| {
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                assert!(field["description"].as_str().is_some_and(|text| !text.is_empty()), "{name}");
            }
        });
    }
}
