//! A server's entry in the configuration file of each common client.

use anyhow::Result;
use serde_json::{Value, json};

use super::output::note;
use crate::api::MCPServer;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Style {
    /// Claude Code's .mcp.json. The form with a command also fits Claude Desktop
    Claude,
    /// claude_desktop_config.json, which takes a URL only through mcp-remote
    ClaudeDesktop,
    /// Codex's config.toml
    Codex,
    /// Cursor's mcp.json
    Cursor,
    /// Gemini CLI's settings.json
    Gemini,
    /// VS Code's mcp.json
    Vscode,
}

/// The public address, or else the one inside the cluster.
pub fn url(server: &MCPServer) -> String {
    server.public_url().unwrap_or_else(|| {
        note("This URL works only inside the cluster. For a public one, set spec.expose");
        server.url()
    })
}

impl Style {
    /// With no `key`, the client signs in if it is asked to.
    pub fn by_url(self, url: &str, key: Option<&str>) -> Value {
        let bearer = key.map(|key| format!("Bearer {key}"));
        let (mut entry, headers) = match (self, &bearer) {
            (Self::ClaudeDesktop, None) => {
                return json!({"command": "npx", "args": ["-y", "mcp-remote", url]});
            }
            // On Windows it splits an argument at a space.
            (Self::ClaudeDesktop, Some(bearer)) => {
                let args = ["-y", "mcp-remote", url, "--header", "Authorization:${AUTHORIZATION}"];
                return json!({"command": "npx", "args": args, "env": {"AUTHORIZATION": bearer}});
            }
            (Self::Codex, _) => (json!({"url": url}), "http_headers"),
            (Self::Gemini, _) => (json!({"httpUrl": url}), "headers"),
            (Self::Claude | Self::Cursor | Self::Vscode, _) => {
                (json!({"type": "http", "url": url}), "headers")
            }
        };
        if let Some(bearer) = bearer {
            entry[headers] = json!({"Authorization": bearer});
        }
        entry
    }

    /// A whole file that has only this entry.
    pub fn file(self, name: &str, entry: &Value) -> Result<String> {
        Ok(match self {
            Self::Codex => toml::to_string(&json!({"mcp_servers": {name: entry}}))?,
            Self::Vscode => format!("{:#}\n", json!({"servers": {name: entry}})),
            _ => format!("{:#}\n", json!({"mcpServers": {name: entry}})),
        })
    }
}
