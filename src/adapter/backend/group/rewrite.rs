//! Where names stand in messages. Text, arguments and structured output are never touched.

use super::names::{Kind, prefixed};
use crate::protocol::error::RpcError;
use crate::protocol::json::{Json, Object};
use crate::protocol::message::Invocation;
use crate::protocol::names::{List, Listing, method};
use crate::protocol::tasks;

pub fn kind_of(list: List) -> Kind {
    if list == List::Resources { Kind::Uri } else { Kind::Name }
}

/// What a request names, by which it is routed.
pub struct Target {
    pub kind: Kind,
    pub name: String,
    key: &'static str,
    /// The object that has it, unless that is `params`.
    reference: Option<Object>,
}

impl Target {
    /// None for a method that names nothing. A missing name is the empty one.
    pub fn of(request: &Invocation) -> Option<Self> {
        let reference =
            (request.method == method::COMPLETE).then(|| request.params.object("ref").unwrap_or_default());
        let key = match &reference {
            Some(it) if it.text("type").as_deref() == Some("ref/resource") => "uri",
            Some(_) => "name",
            None => method::name_parameter(&request.method)?,
        };
        let kind = match key {
            "name" => Kind::Name,
            "uri" => Kind::Uri,
            _ => Kind::Task,
        };
        let name = reference.as_ref().unwrap_or(&request.params).text(key).unwrap_or_default().into_owned();
        Some(Self { kind, name, key, reference })
    }

    /// Puts the member's own name in its place.
    pub fn rename(self, request: &mut Invocation, own: &str) {
        match self.reference {
            _ if own == self.name => {}
            Some(reference) => request.params.set("ref", reference.with(self.key, own)),
            None => request.params.set(self.key, own),
        }
    }
}

/// Gives what one member says the names that clients know.
#[derive(Clone, Copy)]
pub struct Outward<'p>(pub &'p str);

impl Outward<'_> {
    /// One item of a list, with its name.
    pub fn item(self, listing: Listing, item: &Json) -> Option<(String, Json)> {
        let object = item.object()?;
        let name = prefixed(kind_of(listing.list), self.0, &object.text(listing.key)?);
        let renamed = || self.app(object.with(listing.key, name.as_str())).into();
        let item = if self.0.is_empty() { item.detached() } else { renamed() };
        Some((name, item))
    }

    /// The result of any request but a list, or the parameters of a task's notification.
    pub fn result(self, method: &str, mut result: Object) -> Object {
        if method::is_about_tasks(method) || tasks::is_task(&result) {
            let finished = result.object("result").map(|it| self.content(it));
            result = self.member(result, "taskId", Kind::Task).with_some("result", finished);
        }
        self.content(result)
    }

    pub fn notification(self, notification: Invocation) -> Invocation {
        let params = match notification.method.as_str() {
            method::RESOURCE_UPDATED => self.uri(notification.params),
            _ if notification.params.has("taskId") => self.result(tasks::GET, notification.params),
            _ => notification.params,
        };
        Invocation { params, ..notification }
    }

    /// A resource that was not found is named in the error's data.
    pub fn error(self, error: RpcError) -> RpcError {
        let data = error.data.as_ref().and_then(Json::object).filter(|data| data.has("uri"));
        RpcError { data: data.map(|data| self.uri(data).into()).or(error.data), ..error }
    }

    fn content(self, result: Object) -> Object {
        if self.0.is_empty() {
            return result;
        }
        let message = |it: Object| {
            let block = it.object("content").map(|block| self.block(block));
            it.with_some("content", block)
        };
        let result = each(result, "content", |block| self.block(block));
        let result = each(result, "contents", |contents| self.uri(contents));
        self.app(each(result, "messages", message))
    }

    /// A client fetches an `http(s)` link by itself.
    fn block(self, block: Object) -> Object {
        let is_on_the_web = |uri: &str| {
            uri.split_once(':')
                .is_some_and(|(scheme, _)| ["http", "https"].iter().any(|it| it.eq_ignore_ascii_case(scheme)))
        };
        match block.text("type").as_deref() {
            Some("resource_link") if !block.text("uri").is_some_and(|it| is_on_the_web(&it)) => {
                self.uri(block)
            }
            Some("resource") if let Some(embedded) = block.object("resource") => {
                block.with("resource", self.uri(embedded))
            }
            _ => block,
        }
    }

    /// The resource that shows a tool's result, under the name that MCP Apps has for it and under two older ones.
    fn app(self, holder: Object) -> Object {
        let Some(meta) = holder.object("_meta") else { return holder };
        let ui = meta.object("ui").map(|ui| self.member(ui, "resourceUri", Kind::Uri));
        let older = ["ui/resourceUri", "openai/outputTemplate"].into_iter();
        holder.with(
            "_meta",
            older.fold(meta.with_some("ui", ui), |meta, key| self.member(meta, key, Kind::Uri)),
        )
    }

    fn uri(self, holder: Object) -> Object {
        self.member(holder, "uri", Kind::Uri)
    }

    fn member(self, holder: Object, key: &str, kind: Kind) -> Object {
        let name = holder.text(key).map(|own| prefixed(kind, self.0, &own));
        holder.with_some(key, name.as_deref())
    }
}

/// Most results name no resource, and are spared being opened.
fn each(holder: Object, key: &str, change: impl Fn(Object) -> Object) -> Object {
    let may_name_one = |array: &&Json| {
        [&b"\"uri\""[..], b"\\u00"].iter().any(|it| memchr::memmem::find(array.as_bytes(), it).is_some())
    };
    let items = holder.get(key).filter(may_name_one).and_then(Json::items);
    let changed = |item: Json| item.object().map_or(item, |it| change(it).into());
    holder.with_some(key, items.map(|items| Vec::from_iter(items.into_iter().map(changed))))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn outward(method: &str, result: Value) -> Value {
        Json::from(Outward("a").result(method, Json::from(result).object().unwrap())).read().unwrap()
    }

    #[test]
    fn resources_are_renamed_wherever_a_client_would_read_them() {
        let blocks = |uri: &str| {
            json!([
                {"type": "resource_link", "uri": uri},
                {"type": "resource", "resource": {"uri": uri, "text": "file:///x"}},
                {"type": "resource_link", "uri": "HTTPS://example.com"},
                {"type": "text", "text": "file:///x", "uri": "file:///x"},
            ])
        };
        let call = |uri| json!({"content": blocks(uri), "structuredContent": {"uri": "file:///x"}});
        let prompt = |uri| json!({"messages": [{"role": "user", "content": blocks(uri)[1]}]});
        let (own, known) = ("file:///x", "a+file:///x");
        assert_eq!(outward("tools/call", call(own)), call(known));
        assert_eq!(outward("prompts/get", prompt(own)), prompt(known));
        assert_eq!(
            outward("resources/read", json!({"contents": [{"uri": own}]})),
            json!({"contents": [{"uri": known}]})
        );
        assert_eq!(
            outward("tasks/get", json!({"taskId": "1", "result": call(own)})),
            json!({"taskId": "a+1", "result": call(known)})
        );
    }

    #[test]
    fn a_tool_still_finds_its_app() {
        let tool =
            |name, uri| json!({"name": name, "_meta": {"ui": {"resourceUri": uri}, "ui/resourceUri": uri}});
        let (_, renamed) = Outward("a").item(Listing::TOOLS, &tool("map", "ui://view").into()).unwrap();
        assert_eq!(renamed.read::<Value>().unwrap(), tool("a_map", "ui://a+view"));
    }
}
