//! What a caller may use. Everything is decided from the body.

use std::collections::BTreeSet;

use serde_json::json;

use super::challenge;
use crate::adapter::core::failure::Failure;
use crate::adapter::core::limits;
use crate::adapter::core::lists::{self, Digests};
use crate::contract::access::{Ruling, Thing, Wanted, ruling};
use crate::contract::{Identity, Policy};
use crate::protocol::error::RpcError;
use crate::protocol::json::Object;
use crate::protocol::message::Invocation;
use crate::protocol::names::{Listing, method};

const UNMARKED: Failure =
    Failure::Forbidden("You may use only tools that the server marks read-only, and this is not one");

/// The grants that a request needs.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// These, which may be none.
    Grants(Vec<(Thing, String)>),
    /// It is unclear what the request names.
    Unclear,
    /// No grant can describe this method.
    Unknown(String),
}

impl Need {
    pub const NOTHING: Self = Self::Grants(Vec::new());

    /// The tool that is called.
    pub fn tool(&self) -> Option<&str> {
        if let Self::Grants(grants) = self
            && let [(Thing::Tool, name)] = &grants[..]
        {
            Some(name)
        } else {
            None
        }
    }

    pub fn of(request: &Invocation) -> Self {
        let one = |thing, members: &Object, key| Some(vec![(thing, members.text(key)?.into_owned())]);
        let open = |key, decisive: &[&str]| {
            request.params.object(key).filter(|members| members.ambiguous(decisive).is_none())
        };
        let grants = match request.method.as_str() {
            method::CALL_TOOL => one(Thing::Tool, &request.params, "name"),
            method::GET_PROMPT => one(Thing::Prompt, &request.params, "name"),
            method::READ_RESOURCE | method::SUBSCRIBE | method::RESOURCE_UPDATED => {
                one(Thing::Resource, &request.params, "uri")
            }
            method::COMPLETE => open("ref", &["type", "name", "uri"]).and_then(|it| {
                match it.read::<String>("type")?.as_str() {
                    "ref/prompt" => one(Thing::Prompt, &it, "name"),
                    "ref/resource" => one(Thing::Resource, &it, "uri"),
                    _ => None,
                }
            }),
            method::LISTEN => {
                open("notifications", &["resourceSubscriptions", "taskIds"]).and_then(|filter| {
                    let uris: Vec<String> = if filter.has("resourceSubscriptions") {
                        filter.read("resourceSubscriptions")?
                    } else {
                        Vec::new()
                    };
                    Some(uris.into_iter().map(|uri| (Thing::Resource, uri)).collect())
                })
            }
            // A task's id is sealed for its caller, or belongs to a session's own server.
            method::DISCOVER
            | method::INITIALIZE
            | method::PING
            | method::SET_LEVEL
            | method::UNSUBSCRIBE
            | "tasks/get"
            | "tasks/update"
            | "tasks/cancel"
            | "tasks/list"
            | "tasks/result" => Some(Vec::new()),
            other
                if Listing::of(other).is_some()
                    || (other.starts_with("notifications/") && !method::is_extension_notification(other)) =>
            {
                Some(Vec::new())
            }
            other => return Self::Unknown(other.into()),
        };
        grants.map_or(Self::Unclear, Self::Grants)
    }
}

/// A tool is taken to be read-only here. Its call must also pass [`unless_read_only`].
pub fn check(policy: &Policy, identity: &Identity, need: &Need) -> Result<(), Failure> {
    match need {
        Need::Grants(wanted) if is_restricted(policy) => check_grants(policy, identity, wanted, true),
        Need::Unclear if is_restricted(policy) => {
            Err(Failure::refused("Name the tool, prompt or resource once, as a string"))
        }
        Need::Unknown(method) if policy.access.is_some() => {
            Err(Failure::Refused(RpcError::method_not_found(method)))
        }
        _ => Ok(()),
    }
}

/// The refusal that stands unless the tool which is called is marked read-only.
pub fn unless_read_only(policy: &Policy, identity: &Identity, need: &Need) -> Option<Failure> {
    let tool = need.tool().filter(|_| policy.has_read_only_rule())?;
    check_grants(policy, identity, &[(Thing::Tool, tool.into())], false).err()
}

pub(super) fn is_restricted(policy: &Policy) -> bool {
    policy.access.is_some() || !policy.disabled_tools.is_empty()
}

/// One challenge names the scopes for all that is wanted.
fn check_grants(
    policy: &Policy,
    identity: &Identity,
    wanted: &[(Thing, String)],
    is_read_only: bool,
) -> Result<(), Failure> {
    let lengths = || wanted.iter().map(|(_, name)| name.len());
    if lengths().max() > Some(limits::MATCHED_NAME) || lengths().sum::<usize>() > limits::MATCHED_NAMES {
        let [one, all] = [limits::MATCHED_NAME, limits::MATCHED_NAMES].map(|bytes| bytes >> 10);
        return Err(Failure::refused(format!(
            "Use names and URIs of at most {one} KiB each, and {all} KiB together"
        )));
    }
    let mut needed = Vec::new();
    for (thing, name) in wanted {
        match ruling(policy, identity, Wanted { thing: *thing, name, is_read_only }) {
            Ruling::Open | Ruling::Granted(_) => {}
            Ruling::LacksScopes(index) => {
                needed.extend(policy.access.iter().flat_map(|it| &it[index].scopes))
            }
            Ruling::Unmarked(_) => return Err(UNMARKED),
            Ruling::Ungranted => return Err(Failure::Forbidden("No rule in spec.access grants this to you")),
            Ruling::Banned(reason) => return Err(Failure::Forbidden(reason)),
        }
    }
    if needed.is_empty() { Ok(()) } else { Err(challenge::step_up(policy, identity, &needed)) }
}

/// Digests of the parts of a policy that decide what each list shows.
pub fn list_digests(policy: &Policy) -> Digests {
    let of = |parts: serde_json::Value| lists::digest(parts.to_string().as_bytes());
    let members = policy.group.iter().flat_map(|group| &group.members);
    let members = Vec::from_iter(members.filter(|it| it.url.is_some()).map(|it| (&it.prefix, &it.name)));
    let access =
        of(if policy.group.is_some() { json!([policy.access, members]) } else { json!(policy.access) });
    // Sessions carry these, so those of a policy that hides nothing must stay as they are.
    let mut tools = vec![json!(access), json!(policy.disabled_tools)];
    let approved =
        policy.approved_tools.as_ref().map(|all| BTreeSet::from_iter(all.values().map(|it| &it.digest)));
    tools.extend(approved.map(|digests| json!(digests)));
    tools.extend(policy.tool_search().map(|search| json!(search)));
    [of(json!(tools)), access, access]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::AuthMethod;
    use crate::testing::object;

    fn status(rule: &str, who: &Identity, method: &str, params: &str) -> u16 {
        let policy =
            Policy { access: Some(serde_yaml::from_str(&format!("[{rule}]")).unwrap()), ..Policy::default() };
        check(&policy, who, &Need::of(&Invocation::new(method, object(params))))
            .map_or_else(|failure| failure.status().as_u16(), |()| 0)
    }

    #[test]
    fn a_rule_needs_all_of_its_conditions_and_at_least_one() {
        let (groups, scopes) = (["planners".into()].into(), ["read".into()].into());
        let ada = Identity {
            method: AuthMethod::Oidc,
            provider: "corp".into(),
            subject: "shop/ada".into(),
            groups,
            scopes,
            ..Identity::default()
        };
        for (conditions, granted) in [
            ("everyone: true,", true),
            ("", false),
            ("scopes: [],", false),
            ("scopes: [read],", true),
            ("scopes: [read, write],", false),
            ("provider: corp, groups: [other, planners], subjects: [shop/ada],", true),
            ("provider: corp, groups: [planners], subjects: [bob],", false),
            ("provider: corp, groups: [],", false),
            ("provider: other, groups: [planners],", false),
            ("groups: [planners],", false),
            ("serviceAccounts: ['shop/*'],", false),
        ] {
            assert_eq!(
                status(&format!("{{{conditions} tools: ['a*']}}"), &ada, "tools/call", r#"{"name":"ab"}"#)
                    == 0,
                granted,
                "{conditions}"
            );
        }
        assert_eq!(status("", &ada, "tools/call", r#"{"name":"ab"}"#), 403);
    }

    #[test]
    fn every_way_to_name_a_resource_or_a_prompt_is_covered() {
        let rule = "{everyone: true, resources: ['file:///open/*'], prompts: [open]}";
        for (method, params, expected) in [
            ("resources/read", r#"{"uri":"file:///open/a..b"}"#, 0),
            ("resources/read", r#"{"uri":"file:///closed"}"#, 403),
            ("resources/read", r#"{"uri":"file:///open/../closed"}"#, 403),
            ("resources/read", r#"{"uri":"file:///open/%2E%252e%2Fclosed"}"#, 403),
            ("resources/read", r#"{"uri":"file:///open/.\t.\\closed"}"#, 403),
            ("resources/subscribe", r#"{"uri":"file:///closed"}"#, 403),
            (
                "subscriptions/listen",
                r#"{"notifications":{"resourceSubscriptions":["file:///open/a","file:///closed"]}}"#,
                403,
            ),
            (
                "subscriptions/listen",
                r#"{"notifications":{"ResourceSubscriptions":["file:///closed"]}}"#,
                200,
            ),
            ("completion/complete", r#"{"ref":{"type":"ref/prompt","name":"open"}}"#, 0),
            ("completion/complete", r#"{"ref":{"type":"ref/resource","uri":"file:///closed/{x}"}}"#, 403),
            ("prompts/get", r#"{"name":["open"]}"#, 200),
            ("example/extension", "{}", 404),
            ("notifications/example", "{}", 404),
        ] {
            assert_eq!(status(rule, &Identity::default(), method, params), expected, "{method} {params}");
        }
    }
}
