//! The kinds of value in the parameters of the protocol's own requests.
//!
//! Some servers end on a request that does not fit, as those on version 1.6 of the Python SDK do.

use super::error::{INVALID_PARAMS, RpcError};
use super::json::{Json, Object};
use super::message::Invocation;
use super::names::method;

#[derive(Clone, Copy)]
enum Kind {
    Text,
    OptionalText,
    Object,
    OptionalObject,
}

pub fn check(request: &Invocation) -> Result<(), RpcError> {
    let members: &[_] = match request.method.as_str() {
        method::CALL_TOOL | method::GET_PROMPT => {
            &[("name", Kind::Text), ("arguments", Kind::OptionalObject)]
        }
        method::READ_RESOURCE => &[("uri", Kind::Text)],
        method::COMPLETE => &[("ref", Kind::Object), ("argument", Kind::Object)],
        other if other.ends_with("/list") => &[("cursor", Kind::OptionalText)],
        _ => &[],
    };
    members.iter().try_for_each(|(name, kind)| member(&request.params, "params", name, *kind))
}

/// What only a server that validates strictly would refuse. Others take a number for a prompt's argument, for one.
pub fn check_strictly(request: &Invocation) -> Result<(), RpcError> {
    let inner = |name| request.params.object(name).unwrap_or_default();
    match request.method.as_str() {
        method::GET_PROMPT => {
            let arguments = inner("arguments");
            arguments
                .members()
                .try_for_each(|(name, _)| member(&arguments, "params.arguments", name, Kind::Text))
        }
        method::READ_RESOURCE if reqwest::Url::parse(&request.name().unwrap_or_default()).is_err() => {
            Err(RpcError::new(INVALID_PARAMS, "Set params.uri to a URI with its scheme"))
        }
        method::COMPLETE => {
            let (target, argument) = (inner("ref"), inner("argument"));
            let name = match target.text("type").as_deref() {
                Some("ref/prompt") => "name",
                Some("ref/resource") => "uri",
                _ => {
                    return Err(RpcError::new(
                        INVALID_PARAMS,
                        "Set params.ref.type to ref/prompt or ref/resource",
                    ));
                }
            };
            member(&target, "params.ref", name, Kind::Text)?;
            ["name", "value"]
                .iter()
                .try_for_each(|name| member(&argument, "params.argument", name, Kind::Text))
        }
        _ => Ok(()),
    }
}

fn member(object: &Object, path: &str, name: &str, kind: Kind) -> Result<(), RpcError> {
    let first = object.get(name).filter(|value| !value.is_null()).map(Json::as_bytes).and_then(<[u8]>::first);
    let wanted = match (kind, first) {
        (Kind::OptionalText | Kind::OptionalObject, None)
        | (Kind::Text | Kind::OptionalText, Some(b'"'))
        | (Kind::Object | Kind::OptionalObject, Some(b'{')) => return Ok(()),
        (Kind::Text | Kind::OptionalText, _) => "a string",
        (Kind::Object | Kind::OptionalObject, _) => "an object",
    };
    Err(RpcError::new(INVALID_PARAMS, format!("Set {path}.{name:.128} to {wanted}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::object;

    #[test]
    fn a_value_of_the_wrong_kind_is_named() {
        for (method, params, plain, strict) in [
            ("tools/call", r#"{"name":"a","arguments":null}"#, None, None),
            (
                "tools/call",
                r#"{"name":"a","arguments":"{}"}"#,
                Some("Set params.arguments to an object"),
                None,
            ),
            ("tools/call", "{}", Some("Set params.name to a string"), None),
            ("tools/list", r#"{"cursor":1}"#, Some("Set params.cursor to a string"), None),
            (
                "prompts/get",
                r#"{"name":"a","arguments":{"n":1}}"#,
                None,
                Some("Set params.arguments.n to a string"),
            ),
            ("resources/read", r#"{"uri":"notes"}"#, None, Some("Set params.uri to a URI with its scheme")),
            (
                "completion/complete",
                r#"{"ref":{"type":"ref/prompt","name":"a"},"argument":{"name":"b"}}"#,
                None,
                Some("Set params.argument.value to a string"),
            ),
            ("example/extension", r#"{"name":1}"#, None, None),
        ] {
            let request = Invocation::new(method, object(params));
            let refusals =
                [check(&request), check_strictly(&request)].map(|it| it.err().map(|error| error.message));
            assert_eq!(refusals.each_ref().map(Option::as_deref), [plain, strict], "{method} {params}");
        }
    }
}
