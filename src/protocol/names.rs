//! The protocol's names for `_meta` keys and methods.

/// Keys of `_meta`.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const PROGRESS_TOKEN: &str = "progressToken";
    /// Reserved for the adapter, so a server can trust it.
    pub const CALLER: &str = "dev.mcp-operator/caller";
    /// The prefixes of the members that a gateway's list lacks.
    pub const MISSING: &str = "dev.mcp-operator/missing";
}

/// Methods of requests and notifications.
pub mod method {
    pub const DISCOVER: &str = "server/discover";
    pub const LISTEN: &str = "subscriptions/listen";
    pub const LIST_TOOLS: &str = "tools/list";
    pub const CALL_TOOL: &str = "tools/call";
    pub const GET_PROMPT: &str = "prompts/get";
    pub const READ_RESOURCE: &str = "resources/read";
    pub const COMPLETE: &str = "completion/complete";

    pub const INITIALIZE: &str = "initialize";
    pub const PING: &str = "ping";
    pub const SET_LEVEL: &str = "logging/setLevel";
    pub const SUBSCRIBE: &str = "resources/subscribe";
    pub const UNSUBSCRIBE: &str = "resources/unsubscribe";

    pub const ELICIT: &str = "elicitation/create";
    pub const SAMPLE: &str = "sampling/createMessage";
    pub const LIST_ROOTS: &str = "roots/list";

    pub const INITIALIZED: &str = "notifications/initialized";
    pub const CANCELLED: &str = "notifications/cancelled";
    pub const PROGRESS: &str = "notifications/progress";
    pub const LOG: &str = "notifications/message";
    pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
    pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
    pub const PROMPTS_CHANGED: &str = "notifications/prompts/list_changed";
    pub const RESOURCES_CHANGED: &str = "notifications/resources/list_changed";
    pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
    pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";

    /// The method, if the protocol lets a client send it.
    pub fn known(method: &str) -> Option<&'static str> {
        #[rustfmt::skip]
        const ALL: [&str; 24] = [
            CALL_TOOL, LIST_TOOLS, DISCOVER, LISTEN, INITIALIZE, PING, SET_LEVEL, COMPLETE,
            GET_PROMPT, "prompts/list",
            READ_RESOURCE, SUBSCRIBE, UNSUBSCRIBE, "resources/list", "resources/templates/list",
            "tasks/get", "tasks/update", "tasks/cancel", "tasks/list", "tasks/result",
            INITIALIZED, CANCELLED, PROGRESS, ROOTS_CHANGED,
        ];
        ALL.into_iter().find(|known| *known == method)
    }

    /// Requests that 2026-07-28 removed.
    pub fn is_legacy_only(method: &str) -> bool {
        matches!(
            method,
            INITIALIZE | PING | SET_LEVEL | SUBSCRIBE | UNSUBSCRIBE | "tasks/list" | "tasks/result"
        )
    }

    /// Requests whose modern result must carry cache hints.
    pub fn is_cacheable(method: &str) -> bool {
        matches!(
            method,
            DISCOVER
                | LIST_TOOLS
                | "prompts/list"
                | "resources/list"
                | "resources/templates/list"
                | READ_RESOURCE
        )
    }

    /// Requests that may be answered with `input_required`.
    pub fn may_ask(method: &str) -> bool {
        matches!(method, CALL_TOOL | GET_PROMPT | READ_RESOURCE)
    }

    pub fn is_about_tasks(method: &str) -> bool {
        method.starts_with("tasks/")
    }

    /// Whether it only sets up or keeps a connection.
    pub fn is_housekeeping(method: &str) -> bool {
        matches!(method, DISCOVER | INITIALIZE | PING | SET_LEVEL | UNSUBSCRIBE)
    }

    /// Notifications about the server as a whole, which belong to no call.
    pub fn is_change(method: &str) -> bool {
        matches!(method, TOOLS_CHANGED | PROMPTS_CHANGED | RESOURCES_CHANGED | RESOURCE_UPDATED)
    }

    /// A client's notification that the protocol does not define. It names none of the ids that the
    /// adapter rewrites, so it can be passed on as it is.
    pub fn is_extension_notification(method: &str) -> bool {
        method.starts_with("notifications/")
            && !matches!(method, INITIALIZED | CANCELLED | PROGRESS | ROOTS_CHANGED)
    }

    /// The server capability behind a request that both eras have.
    pub fn capability(method: &str) -> Option<&'static str> {
        match method {
            LIST_TOOLS | CALL_TOOL => Some("tools"),
            "prompts/list" | GET_PROMPT => Some("prompts"),
            "resources/list" | "resources/templates/list" | READ_RESOURCE => Some("resources"),
            COMPLETE => Some("completions"),
            _ => None,
        }
    }

    /// The parameter that the `Mcp-Name` header mirrors.
    pub fn name_parameter(method: &str) -> Option<&'static str> {
        match method {
            CALL_TOOL | GET_PROMPT => Some("name"),
            READ_RESOURCE => Some("uri"),
            "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
            _ => None,
        }
    }
}

/// The lists whose changes a server announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum List {
    Tools,
    Prompts,
    Resources,
}

impl List {
    pub const ALL: [Self; 3] = [Self::Tools, Self::Prompts, Self::Resources];

    /// Also the member of a result that has the items.
    pub fn capability(self) -> &'static str {
        ["tools", "prompts", "resources"][self as usize]
    }

    pub fn method(self) -> &'static str {
        [method::LIST_TOOLS, "prompts/list", "resources/list"][self as usize]
    }

    pub fn changed(self) -> &'static str {
        [method::TOOLS_CHANGED, method::PROMPTS_CHANGED, method::RESOURCES_CHANGED][self as usize]
    }
}

/// A request that lists something. Templates count as part of the list of resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Listing {
    pub method: &'static str,
    /// The member of a result that has the items.
    pub member: &'static str,
    /// The member of an item that names it.
    pub key: &'static str,
    pub list: List,
}

impl Listing {
    pub const TOOLS: Self =
        Self { method: method::LIST_TOOLS, member: "tools", key: "name", list: List::Tools };
    pub const ALL: [Self; 4] = [
        Self::TOOLS,
        Self { method: "prompts/list", member: "prompts", key: "name", list: List::Prompts },
        Self { method: "resources/list", member: "resources", key: "uri", list: List::Resources },
        Self {
            method: "resources/templates/list",
            member: "resourceTemplates",
            key: "uriTemplate",
            list: List::Resources,
        },
    ];

    pub fn of(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.method == method)
    }
}
