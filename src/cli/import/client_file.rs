//! The servers in the configuration of Claude, its plugins, Codex, Cursor, VS Code and their kin.

use serde_json::Value;

use super::credentials::is_plain;
use super::remote::ONLY_SSE;
use super::{Entry, Remote, items, text};

/// Where each client keeps them.
const PLACES: [&str; 7] = [
    "/mcpServers",
    "/mcp_servers",
    "/servers",
    "/mcp/servers",
    "/mcp.servers",
    "/settings/mcp/servers",
    "/customizations/vscode/mcp/servers",
];

/// The keys of an entry that are read, or that only concern the client.
const KNOWN_KEYS: &str = "command args env env_vars envFile cwd disabled enabled disabledTools disabled_tools excludeTools \
    enabled_tools includeTools tools type transport transportType name description title icon gallery version source dev \
    url serverUrl httpUrl headers http_headers env_http_headers bearer_token_env_var \
    autoApprove alwaysAllow trust required timeout startup_timeout_sec startup_timeout_ms tool_timeout_sec";

/// Where the servers are, if the file only points to them.
pub(super) fn elsewhere(file: &Value) -> Option<&'static str> {
    (file["mcpServers"].is_string() || file["mcpServers"].is_array())
        .then_some("its `mcpServers` names other files: import those")
}

pub(super) fn entries(file: &Value) -> Vec<Entry> {
    let projects =
        file["projects"].as_object().into_iter().flatten().map(|(_, project)| &project["mcpServers"]);
    let lists = PLACES.iter().filter_map(|place| file.pointer(place)).chain(projects);
    let mut servers = Vec::new();
    for server in lists.filter_map(Value::as_object).flatten() {
        // Claude Code repeats a server in each project that uses it.
        if !servers.contains(&server) {
            servers.push(server);
        }
    }
    // A plugin's .mcp.json has them at the top.
    if servers.is_empty() {
        let is_server = |(_, it): &(_, &Value)| it["command"].is_string() || it["url"].is_string();
        servers.extend(file.as_object().into_iter().flatten().filter(is_server));
    }
    servers.into_iter().map(|(name, server)| entry(name, server)).collect()
}

fn entry(name: &str, server: &Value) -> Entry {
    let variables = server["env"].as_object().into_iter().flatten();
    // Codex passes these on from its own environment.
    let inherited = items(&server["env_vars"])
        .filter_map(|it| Some((text(it.get("name").unwrap_or(it))?, "${inherited}".into())));
    let mut entry = Entry {
        name: name.into(),
        words: text(&server["command"]).into_iter().chain(items(&server["args"]).filter_map(text)).collect(),
        env: inherited
            .chain(variables.filter_map(|(name, value)| Some((name.clone(), text(value)?))))
            .collect(),
        remote: remote(server),
        disabled_tools: ["disabledTools", "disabled_tools", "excludeTools"]
            .iter()
            .flat_map(|key| items(&server[key]))
            .filter_map(text)
            .collect(),
        ..Entry::default()
    };
    let obstacles = [
        (server["disabled"] == true || server["enabled"] == false, "it is disabled. Enable it to import it"),
        (entry.remote.is_some() && ["type", "transport"].iter().any(|key| server[key] == "sse"), ONLY_SSE),
        (
            entry.remote.is_none() && !server["command"].is_string(),
            "it has no `command` or `url`. Give it one, as a string",
        ),
        (
            !server["args"].is_array() && !server["args"].is_null(),
            "its `args` are not a list. Write them as one",
        ),
        (
            !server["env"].is_object() && !server["env"].is_null(),
            "its `env` is not an object. Write it as one",
        ),
    ];
    entry.obstacle = obstacles.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why.into());
    let losses = [
        (
            "envFile",
            "envFile is a local path. Run `kubectl create secret generic NAME --from-env-file FILE`, and name that in spec.envFrom",
        ),
        (
            "cwd",
            "cwd is a local path. If the server reads files there, mount a volume and set spec.workingDir",
        ),
    ];
    entry
        .notes
        .losses
        .extend(losses.iter().filter(|(key, _)| server[key].is_string()).map(|(_, loss)| (*loss).into()));
    if ["enabled_tools", "includeTools", "tools"]
        .iter()
        .any(|key| server[key].is_array() && server[key][0] != "*")
    {
        entry.notes.losses.push("it allows only some tools. Grant those in spec.access".into());
    }
    let keys = server.as_object().into_iter().flatten().map(|(key, _)| key);
    for key in keys.filter(|key| is_plain(key) && !KNOWN_KEYS.split(' ').any(|known| known == *key)) {
        entry.notes.remarks.push(format!("its `{key}` is unknown, and was not carried over"));
    }
    entry
}

fn remote(server: &Value) -> Option<Remote> {
    let url = ["httpUrl", "url", "serverUrl"].iter().find_map(|key| server[key].as_str())?.into();
    let members = |key: &str| server[key].as_object().into_iter().flatten();
    let written = members("headers").chain(members("http_headers"));
    let written = written.filter_map(|(name, value)| Some((name.clone(), text(value)?)));
    // Codex takes these from its own environment.
    let token = server["bearer_token_env_var"].as_str().map(|_| "Authorization".to_owned());
    let inherited = members("env_http_headers").map(|(name, _)| name.clone()).chain(token);
    Some(Remote {
        url,
        headers: written.chain(inherited.map(|name| (name, "${inherited}".into()))).collect(),
    })
}
