//! `Mcp-Param-*` headers: the arguments that a tool's schema marks with `x-mcp-header`.

use http::{HeaderMap, HeaderName};
use serde_json::Value;

use super::error::RpcError;
use super::headers::{self, PARAM_PREFIX};
use super::json::{Json, Object};

pub const ANNOTATION: &str = "x-mcp-header";

/// One argument that is mirrored into a header.
#[derive(Clone, Debug, PartialEq)]
pub struct Mirror {
    header: HeaderName,
    path: Vec<String>,
}

/// The mirrors that an input schema declares. An invalid annotation declares none.
pub fn mirrors(schema: &Value) -> Vec<Mirror> {
    let mut found = Vec::new();
    collect(schema, &mut Vec::new(), &mut found);
    found
}

fn collect(schema: &Value, path: &mut Vec<String>, found: &mut Vec<Mirror>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        path.push(name.clone());
        let suffix = property[ANNOTATION].as_str().filter(|suffix| !suffix.is_empty());
        if let Some(header) = suffix.and_then(|suffix| format!("{PARAM_PREFIX}{suffix}").parse().ok()) {
            found.push(Mirror { header, path: path.clone() });
        }
        collect(property, path, found);
        path.pop();
    }
}

impl Mirror {
    /// Checks the header against the `params` of a call.
    pub fn check(&self, sent: &HeaderMap, params: &Object) -> Result<(), RpcError> {
        let header = headers::decoded(sent, &self.header)?;
        let argument = self.argument(params)?;
        if let (Some(header), Some(Value::Number(number))) = (&header, &argument)
            && header.parse::<f64>().ok() == number.as_f64()
        {
            return Ok(());
        }
        headers::compare(&self.header, header.as_deref(), argument.and_then(text).as_deref())
    }

    /// Writes the header from the `params` of a call, for a client that does not know of it.
    pub fn write(&self, params: &Object, sent: &mut HeaderMap) {
        match self.argument(params).ok().flatten().and_then(text) {
            Some(text) => sent.insert(&self.header, headers::encode(&text)),
            None => sent.remove(&self.header),
        };
    }

    fn argument(&self, params: &Object) -> Result<Option<Value>, RpcError> {
        let mut value = params.get("arguments").cloned();
        for step in &self.path {
            let Some(parent) = value.filter(|value| value.as_bytes().starts_with(b"{")) else {
                return Ok(None);
            };
            let parent =
                parent.object().filter(|parent| parent.ambiguous(&[step]).is_none()).ok_or_else(|| {
                    headers::mismatch(format!("Write the argument behind the {} header once", self.header))
                })?;
            value = parent.get(step).cloned();
        }
        Ok(value.as_ref().and_then(Json::read))
    }
}

fn text(argument: Value) -> Option<String> {
    match argument {
        Value::String(text) => Some(text),
        Value::Bool(_) | Value::Number(_) => Some(argument.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{headers, object};

    #[test]
    fn a_header_must_say_what_its_argument_says() {
        let schema = json!({"properties": {"to": {"properties": {"zone": {"x-mcp-header": "Zone"}}}}});
        let [mirror] = &mirrors(&schema)[..] else { panic!("expected one mirror") };
        for (to, header, accepted) in [
            (r#"{"zone":"eu"}"#, Some("eu"), true),
            (r#"{"zone":"eu"}"#, Some("us"), false),
            (r#"{"zone":"eu"}"#, None, false),
            (r#"{"zone":"é"}"#, Some("=?base64?w6k=?="), true),
            (r#"{"zone":7}"#, Some("7.0"), true),
            (r#"{"zone":"7"}"#, Some("7.0"), false),
            (r#"{"zone":true}"#, Some("true"), true),
            (r#"{"zone":null}"#, None, true),
            (r#"{"zone":null}"#, Some("eu"), false),
            (r#"{"zone":"us","zone":"eu"}"#, Some("eu"), false),
            ("3", None, true),
        ] {
            let sent = headers(header.map(|value| ("mcp-param-zone", value)).as_slice());
            let params = object(&format!(r#"{{"arguments":{{"to":{to}}}}}"#));
            assert_eq!(mirror.check(&sent, &params).is_ok(), accepted, "{to} with {header:?}");
        }
    }
}
