//! The servers in the configuration of Claude, Cursor, VS Code and their kin.

use serde_json::Value;

use super::{Entry, REMOTE, items, text};

/// Where each client keeps them.
const PLACES: [&str; 6] = [
    "/mcpServers",
    "/servers",
    "/mcp/servers",
    "/mcp.servers",
    "/settings/mcp/servers",
    "/customizations/vscode/mcp/servers",
];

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
    servers.into_iter().map(|(name, server)| entry(name, server)).collect()
}

fn entry(name: &str, server: &Value) -> Entry {
    let variables = server["env"].as_object().into_iter().flatten();
    let mut entry = Entry {
        name: name.into(),
        words: text(&server["command"]).into_iter().chain(items(&server["args"]).filter_map(text)).collect(),
        env: variables.filter_map(|(name, value)| Some((name.clone(), text(value)?))).collect(),
        ..Entry::default()
    };
    let obstacles = [
        (server["disabled"] == true || server["enabled"] == false, "it is disabled. Enable it to import it"),
        (["url", "serverUrl", "httpUrl"].iter().any(|key| server[key].is_string()), REMOTE),
        (!server["command"].is_string(), "it has no `command`. Give it one, as a string"),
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
    entry
}
