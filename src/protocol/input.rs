//! A server's questions to a client: requests in the legacy era, `input_required` in the modern one.

use serde_json::json;

use super::error::{INTERNAL_ERROR, LEGACY_URL_ELICITATION, RpcError};
use super::json::{Json, Object};
use super::message::Invocation;
use super::names::method;
use super::tasks;

/// The capabilities that let a legacy server ask. Roots are not among them: server-filesystem would
/// replace the folders that it was given with a client's.
pub fn asking_capabilities(client: &Object) -> Object {
    let declared = |name| client.object(name);
    Object::default()
        .with_some("elicitation", declared("elicitation"))
        .with_some("sampling", declared("sampling"))
}

/// The extensions that a client declares and that need nothing of the adapter, as its capabilities.
pub fn passive_capabilities(client: &Object) -> Object {
    let declared =
        |name| client.object(name).map(|all| all.without(&[tasks::EXTENSION])).filter(|all| !all.is_empty());
    Object::default()
        .with_some("extensions", declared("extensions"))
        .with_some("experimental", declared("experimental"))
}

/// What a process that all callers share is told of them. A server offers its MCP Apps only to a client that
/// declares them, and their tools still answer in text for the clients that do not.
pub fn shared_capabilities() -> Object {
    let apps = json!({"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}});
    Object::default().with("extensions", apps)
}

/// Whether a client with these capabilities can answer.
pub fn can_answer(client: &Object, question: &Invocation) -> bool {
    match question.method.as_str() {
        method::ELICIT => {
            client.object("elicitation").is_some_and(|modes| match question.params.read::<String>("mode") {
                Some(mode) if mode != "form" => modes.has(&mode),
                _ => modes.has("form") || modes.is_empty(),
            })
        }
        method::SAMPLE => client.has("sampling"),
        method::LIST_ROOTS => client.has("roots"),
        _ => false,
    }
}

pub fn is_required(result: &Object) -> bool {
    result.text("resultType").as_deref() == Some("input_required")
}

/// The result that puts a legacy server's questions to a modern client.
pub fn required(questions: impl IntoIterator<Item = (String, Invocation)>) -> Object {
    let requests = questions.into_iter().fold(Object::default(), |requests, (key, mut question)| {
        question.params.remove("elicitationId");
        requests.with(&key, question.to_object())
    });
    Object::default().with("resultType", "input_required").with("inputRequests", requests)
}

/// The questions of an `input_required` result, by key.
pub fn questions(result: &Object) -> Result<Vec<(String, Invocation)>, RpcError> {
    let requests = result.object("inputRequests").unwrap_or_default();
    let question =
        |(key, request): (&str, &Json)| Some((key.to_owned(), Invocation::parse(&request.object()?).ok()?));
    let questions: Option<_> = requests.members().map(question).collect();
    questions
        .ok_or_else(|| RpcError::new(INTERNAL_ERROR, "The server asked for input with a malformed request"))
}

/// A modern server's question as a legacy client expects it.
pub fn question_to_legacy(mut question: Invocation, id: &str) -> Invocation {
    if question.method == method::ELICIT && question.params.has("url") {
        question.params.set_default("elicitationId", id);
    }
    question
}

/// A legacy server fails a call that needs the user to open some URLs first. A modern client that can
/// do so is asked to, unless its `responses` to an earlier round show that the user declined.
pub fn from_url_error(error: &RpcError, client: &Object, responses: &Object) -> Option<Object> {
    let accepted = |response: &Json| {
        response.object().and_then(|it| it.read::<String>("action")).as_deref() == Some("accept")
    };
    if error.code != LEGACY_URL_ELICITATION || !responses.members().all(|(_, response)| accepted(response)) {
        return None;
    }
    let wanted = error.data.as_ref()?.object()?.get("elicitations")?.items()?;
    let question = |(index, params): (usize, &Json)| {
        let question = Invocation::new(method::ELICIT, params.object()?);
        can_answer(client, &question).then(|| (format!("url-{index}"), question))
    };
    wanted
        .iter()
        .enumerate()
        .map(question)
        .collect::<Option<Vec<_>>>()
        .filter(|all| !all.is_empty())
        .map(required)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{object, value};

    #[test]
    fn an_empty_elicitation_capability_means_forms_only() {
        for (modes, form, url) in
            [("{}", true, false), (r#"{"url":{}}"#, false, true), (r#"{"form":{},"url":{}}"#, true, true)]
        {
            let client = object(&format!(r#"{{"elicitation":{modes}}}"#));
            let can = |params| can_answer(&client, &Invocation::new(method::ELICIT, object(params)));
            assert_eq!((can("{}"), can(r#"{"mode":"url"}"#)), (form, url), "{modes}");
        }
    }

    #[test]
    fn a_url_error_becomes_a_question_until_the_user_declines() {
        let data = json!({"elicitations": [{"mode": "url", "url": "https://a.test", "elicitationId": "x"}]});
        let (error, client) = (
            RpcError::new(LEGACY_URL_ELICITATION, "").with_data(data),
            object(r#"{"elicitation":{"url":{}}}"#),
        );
        let asked = value(from_url_error(&error, &client, &Object::default()).unwrap());
        assert_eq!(
            asked["inputRequests"]["url-0"]["params"],
            json!({"mode": "url", "url": "https://a.test"})
        );
        assert_eq!(from_url_error(&error, &client, &object(r#"{"url-0":{"action":"decline"}}"#)), None);
        assert_eq!(from_url_error(&error, &Object::default(), &Object::default()), None);
    }
}
