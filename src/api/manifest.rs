//! Reading manifests with no cluster, under the rules that the API server applies.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use kube::Resource;
use kube::core::cel::Validator;
use serde::Deserialize;
use serde_json::Value;

use super::gateway::MCPGateway;
use super::{MCPServer, ResourceKind, crd, quantity};

/// The servers and gateways in a file, or on standard input for `-`. Objects of other kinds are passed over.
pub fn read(path: &Path) -> Result<Vec<MCPServer>> {
    let text =
        if path == "-" { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(path) };
    text.map_err(anyhow::Error::from)
        .and_then(|text| parse(&text))
        .with_context(|| format!("cannot use {}", path.display()))
}

fn parse(text: &str) -> Result<Vec<MCPServer>> {
    let mut servers = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text.trim_start_matches('\u{feff}')) {
        let mut document = serde_yaml::Value::deserialize(document)?;
        document.apply_merge()?;
        let document = serde_json::to_value(document)?;
        let listed = document["items"].as_array().filter(|_| document["kind"] == "List");
        for object in listed.map_or(std::slice::from_ref(&document), Vec::as_slice) {
            if let Some(kind) = kind_of(object).map(ResourceKind::name) {
                let name = object["metadata"]["name"].as_str();
                let name = name.with_context(|| format!("an {kind} has no metadata.name: give it one"))?;
                servers.push(validate(object.clone()).with_context(|| format!("{kind} {name}"))?);
            }
        }
    }
    ensure!(!servers.is_empty(), "it has no object with `kind: MCPServer` or `kind: MCPGateway`");
    Ok(servers)
}

fn kind_of(object: &Value) -> Option<ResourceKind> {
    ResourceKind::named(object["kind"].as_str()?)
}

pub fn validate(mut object: Value) -> Result<MCPServer> {
    static SCHEMAS: [OnceLock<Value>; 2] = [const { OnceLock::new() }; 2];
    let kind = kind_of(&object).unwrap_or(ResourceKind::Server);
    let schema = SCHEMAS[kind as usize].get_or_init(|| crd::schema(kind));
    let version = MCPServer::api_version(&());
    ensure!(object["apiVersion"] == *version, "write `apiVersion: {version}`");
    let mut faults = Vec::new();
    conform(&mut object["spec"], &schema["properties"]["spec"], "spec", &mut faults);
    if faults.is_empty() {
        let server = match kind {
            ResourceKind::Server => serde_path_to_error::deserialize(&object)?,
            ResourceKind::Gateway => {
                let MCPGateway { metadata, spec, status } = serde_path_to_error::deserialize(&object)?;
                MCPServer { metadata, spec: spec.into(), status }
            }
        };
        let Err(broken) = Validator::new().validate(schema, &object, None) else { return Ok(server) };
        let located = |error: &kube::core::cel::ValidationError| match error.field_path.as_str() {
            "" => error.message.clone(),
            path => format!("{path}: {}", error.message),
        };
        faults.extend(broken.as_slice().iter().map(located));
    }
    bail!("{}", faults.join("; "))
}

/// Does what the API server does before it runs the rules: drops nulls, fills in defaults, and
/// finds unknown fields, values that are too long, and wrong units.
fn conform(value: &mut Value, schema: &Value, path: &str, faults: &mut Vec<String>) {
    let length = value.as_array().map(Vec::len).or(value.as_str().map(|text| text.chars().count()));
    if let (Some(length), Some(most)) = (length, schema["maxItems"].as_u64().or(schema["maxLength"].as_u64()))
        && length as u64 > most
    {
        faults.push(format!("{path}: its length is {length}, and at most {most} is allowed"));
    }
    match (value, schema["properties"].as_object()) {
        (Value::Array(items), _) => {
            for (index, item) in items.iter_mut().enumerate() {
                conform(item, &schema["items"], &format!("{path}[{index}]"), faults);
            }
        }
        (Value::Object(members), Some(known)) => {
            members.retain(|_, member| !member.is_null());
            for (name, default) in
                known.iter().filter_map(|(name, field)| Some((name, field.get("default")?)))
            {
                members.entry(name).or_insert_with(|| default.clone());
            }
            for (name, member) in members {
                match known.get(name) {
                    Some(field) => conform(member, field, &format!("{path}.{name}"), faults),
                    None => {
                        let names: Vec<_> = known.keys().map(String::as_str).collect();
                        faults.push(format!("{path}.{name}: unknown field; {path} has {}", names.join(", ")));
                    }
                }
            }
        }
        (Value::Object(members), None) => {
            for (name, member) in members {
                conform(member, &schema["additionalProperties"], &format!("{path}.{name}"), faults);
            }
        }
        (Value::String(text), _) if schema["pattern"] == quantity::PATTERN && !quantity::is_valid(text) => {
            faults.push(format!("{path}: {}", quantity::HELP));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "apiVersion: mcp-operator.dev/v1alpha1\nkind: MCPServer\nmetadata: {name: a}\nspec:\n  image: i\n  command: [c]\n";

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let specs = |text: &str| serde_json::json!(parse(text).unwrap());
        for text in [
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
            format!("# note\n---\nkind: Secret\n---\n{CLEAN}---\n# end\n"),
            format!("{CLEAN}  env:\n  limits:\n"),
            CLEAN.replace("image: i", "<<: {image: i}"),
            serde_json::json!({"kind": "List", "items": serde_yaml::from_str::<Value>(CLEAN).map(|one| [one]).unwrap()}).to_string(),
        ] {
            assert_eq!(specs(&text), specs(CLEAN), "{text}");
        }
    }

    #[test]
    fn a_mistyped_field_is_named_with_the_right_ones() {
        let error = format!("{:#}", parse(&format!("{CLEAN}  auth: {{anonymus: true}}\n")).unwrap_err());
        assert_eq!(
            error,
            "MCPServer a: spec.auth.anonymus: unknown field; spec.auth has anonymous, apiKeys, oidc, resource, scopeImplies, serviceAccounts, signIn"
        );
    }
}
