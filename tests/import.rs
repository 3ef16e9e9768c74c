//! `kubectl-mcp import`, and the rest of the plugin that needs no cluster.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::process::Command;

use serde_json::{Value, json};

const SECRET: &str = "hunter2";

/// The exit code, stdout and stderr.
fn plugin(arguments: &[&str]) -> (i32, String, String) {
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-mcp"));
    let output = plugin.args(arguments).env("KUBECONFIG", "/nonexistent").output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!stdout.contains(SECRET) && !stderr.contains(SECRET), "{stdout}{stderr}");
    (output.status.code().unwrap(), stdout, stderr)
}

fn import(text: &str, flags: &[&str]) -> (i32, String, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    plugin(&[&["import", file.path().to_str().unwrap()], flags].concat())
}

/// The exit code, the first spec and stderr.
fn spec(file: Value, flags: &[&str]) -> (i32, Value, String) {
    let (code, stdout, stderr) = import(&file.to_string(), &[flags, &["-o", "json"]].concat());
    (code, serde_json::from_str::<Value>(&stdout).unwrap()["items"][0]["spec"].clone(), stderr)
}

/// A configuration with one server. Its words are separated by `|`.
fn running(line: &str) -> Value {
    let words = Vec::from_iter(line.split('|'));
    json!({"mcpServers": {"a": {"command": words[0], "args": words[1..]}}})
}

#[test]
fn every_way_to_start_a_package_gives_the_same_manifest() {
    let npm = [
        "npx|-y|@a/b@1.2.3|stdio",
        "cmd|/c|npx|--yes|@a/b@1.2.3|stdio",
        "cmd.exe|/d|/s|/c|npx -y @a/b@1.2.3 stdio",
        r"C:\Program Files\nodejs\npx.cmd|@a/b@1.2.3|stdio",
        "npx -y @a/b@1.2.3|stdio",
        "bash|-lc|exec npx -y '@a/b@1.2.3' stdio",
        "wsl|npx|@a/b@1.2.3|stdio",
        "wsl|-d|Ubuntu|npx|@a/b@1.2.3|stdio",
        "powershell|-ExecutionPolicy|Bypass|-Command|npx @a/b@1.2.3 stdio",
        "pnpm|dlx|@a/b@1.2.3|stdio",
        "npm|exec|--|@a/b@1.2.3|stdio",
    ];
    let pypi = [
        "uvx|b[c]==1.2|stdio",
        "/Users/Some One/.local/bin/uvx|b[c]@1.2|stdio",
        r"C:\Users\a\.local\bin\uvx.exe|--quiet|b[c]==1.2|stdio",
        "uv|tool|run|b[c]==1.2|stdio",
        "/usr/bin/env|pipx|run|b[c]==1.2|stdio",
    ];
    for (lines, package) in [(&npm[..], json!({"npm": "@a/b@1.2.3"})), (&pypi, json!({"pypi": "b[c]==1.2"}))]
    {
        for line in lines {
            let expected = (0, json!({"package": package, "args": ["stdio"]}), String::new());
            assert_eq!(spec(running(line), &[]), expected, "{line}");
        }
    }
    let other_program = json!({"package": {"pypi": "b==1"}, "command": ["serve"]});
    assert_eq!(spec(running("uvx|--from|b|serve"), &["--pin=b@1"]).1, other_program);
}

#[test]
fn what_a_runners_flags_say_is_kept() {
    for (line, expected) in [
        ("uvx|--with|mcp<2|b==1", json!({"package": {"pypi": "b==1", "with": ["mcp<2"]}})),
        (
            "uvx|--with=c[d,e]>=1,<2,f@3|b==1",
            json!({"package": {"pypi": "b==1", "with": ["c[d,e]>=1,<2", "f==3"]}}),
        ),
        ("uvx|--refresh-package|c|b==1", json!({"package": {"pypi": "b==1"}})),
        ("uvx|--from|b==1|serve.exe", json!({"package": {"pypi": "b==1"}, "command": ["serve"]})),
        (
            "npx|-p|b@1.0.0|-p|c@2|d",
            json!({"package": {"npm": "b@1.0.0", "with": ["c@2"]}, "command": ["d"]}),
        ),
    ] {
        assert_eq!(spec(running(line), &[]), (0, expected, String::new()), "{line}");
    }
}

#[test]
fn codexs_disabled_tools_stay_disabled() {
    let file = "[mcp_servers.a]\ncommand = 'uvx'\nargs = ['b==1']\ndisabled_tools = ['drop']";
    let printed: Value = serde_json::from_str(&import(file, &["-o", "json"]).1).unwrap();
    assert_eq!(printed["items"][0]["spec"]["disabledTools"], json!(["drop"]));
}

#[test]
fn a_file_as_people_keep_it_gives_what_a_clean_one_gives() {
    let server = r#"{"a": {"command": "npx", "args": ["b@1.0.0", "https://b.test//c"]}}"#;
    let clean = import(&format!(r#"{{"mcpServers": {server}}}"#), &[]);
    assert!(clean.1.contains("https://b.test//c"));
    for text in [
        format!(
            "\u{feff}{{\r\n// mine\r\n\"mcpServers\": /* all */ {},\r\n}}\r\n",
            server.replace("\"]", "\",],")
        ),
        format!(r#"{{"inputs": [], "servers": {server}}}"#),
        format!(r#"{{"editor.fontSize": 14, "mcp": {{"servers": {server}}}}}"#),
        format!(r#"{{"projects": {{"/a": {{"mcpServers": {server}}}, "/b": {{"mcpServers": {server}}}}}}}"#),
        server.into(),
        "\u{feff}# mine\r\nmodel = 'x'\r\n[mcp_servers.a]\r\ncommand = 'npx'\r\nargs = [\r\n'b@1.0.0', # pinned\r\n'https://b.test//c']".into(),
    ] {
        assert_eq!(import(&text, &[]), clean, "{text}");
    }
}

#[test]
fn a_credential_becomes_a_reference_and_stderr_says_how_to_make_it() {
    let mut file = running(
        "docker|run|-t|--rm|-ie|TOKEN|-e|LOG_LEVEL=info|--env=DB=hunter2|ghcr.io/a/b:1|--key|hunter2|pg://u:hunter2@db",
    );
    file["mcpServers"]["a"]["env"] = json!({"TOKEN": SECRET, "UNUSED": SECRET});
    let (code, spec, stderr) = spec(file, &["-n", "shop"]);
    let keys = ["DB", "TOKEN", "ARGUMENT_2", "ARGUMENT_3"];
    let expected = json!({
        "image": "ghcr.io/a/b:1",
        "args": ["--key", "$(ARGUMENT_2)", "$(ARGUMENT_3)"],
        "env": [{"name": "LOG_LEVEL", "value": "info"}],
        "secrets": [{"name": "a-credentials", "env": Value::from_iter(keys.map(|key| (key, key)))}],
    });
    assert_eq!((code, spec), (0, expected));
    let literals = keys.map(|key| format!(" --from-literal={key}=VALUE")).concat();
    assert!(
        stderr.ends_with(&format!("kubectl create secret generic a-credentials -n shop{literals}\n")),
        "{stderr}"
    );
}

#[test]
fn every_way_to_name_a_url_gives_the_same_remote_server() {
    const URL: &str = "https://mcp.b.test/mcp?toolsets=issues";
    let headers = json!({"Authorization": format!("Bearer {SECRET}"), "X-Region": "eu"});
    let listed = json!([{"name": "Authorization", "isSecret": true, "isRequired": true}, {"name": "X-Region", "value": "eu"}, {"name": "X-Optional"}]);
    for file in [
        json!({"mcpServers": {"a": {"type": "http", "url": URL, "headers": headers}}}),
        json!({"mcpServers": {"a": {"serverUrl": URL, "headers": headers}}}),
        json!({"mcp_servers": {"a": {"url": URL, "bearer_token_env_var": "T", "http_headers": {"X-Region": "eu"}}}}),
        json!({"name": "b.test/a", "remotes": [{"type": "sse", "url": "https://b.test/sse"}, {"type": "streamable-http", "url": URL, "headers": listed}]}),
        running(&format!(
            "npx|-y|mcp-remote@latest|{URL}|--header|Authorization: Bearer {SECRET}|--header|X-Region:eu"
        )),
    ] {
        let (code, spec, stderr) = spec(file.clone(), &[]);
        let secret = json!({"secretKeyRef": {"name": "a-credentials", "key": "Authorization"}});
        let headers =
            json!([{"name": "Authorization", "valueFrom": secret}, {"name": "X-Region", "value": "eu"}]);
        assert_eq!(
            (code, spec),
            (0, json!({"remote": {"url": URL, "headers": headers}})),
            "{file}: {stderr}"
        );
        assert!(
            stderr.contains("create secret generic a-credentials --from-literal=Authorization=VALUE"),
            "{stderr}"
        );
    }
}

#[test]
fn what_cannot_be_carried_over_is_named_with_what_to_do() {
    for (file, is_printed, advice) in [
        (running("npx|-y|b"), false, "Add --resolve for the newest, or --pin b@VERSION"),
        (running("npx|b@^1.2.3"), false, "no exact version"),
        (running("uvx|b@latest"), false, "--pin b@VERSION"),
        (running("node|/home/a/index.js|hunter2"), false, "local path or program"),
        (running("uvx|--from|git+https://u:hunter2@b.test/c|c"), false, "Publish it"),
        (running("sh|-c|cd /a && KEY=hunter2 npx b@1.0.0"), false, "shell script"),
        (running("bash|-c|npx b@1.0.0 2>/dev/null"), false, "shell script"),
        (running("npx|mcp-remote|https://b.test/?key=hunter2"), false, "may hold a credential"),
        (json!({"servers": {"a": {"url": "https://b.test/hunter2"}}}), false, "may hold a credential"),
        (json!({"a": {"url": "https://u:hunter2@b.test/mcp"}}), false, "may hold a credential"),
        (json!({"a": {"url": "https://${input:host}/mcp"}}), false, "with no variable"),
        (json!({"a": {"url": "http://localhost:3000/mcp"}}), false, "points at this machine"),
        (json!({"a": {"url": "https://b.test/events", "type": "sse"}}), false, "HTTP+SSE"),
        (json!({"a": {"url": "https://b.test/v1/sse"}}), true, "ends in /sse"),
        (running("npx|b@1.0.0|/Users/a/Desktop"), true, "argument 1 is a local path"),
        (running("npx|--registry=https://u:hunter2@b.test|b@1.0.0"), true, "another index"),
        (running("docker|run|-v|/a:/b|b:1"), true, "-v mounts a local path"),
        (running("uvx|--new-flag|hunter2|b==1"), false, "unknown flag --new-flag"),
        (running("uvx|--with|/home/a/hunter2|b==1"), false, "also needs a local path"),
        (running("uvx|--exclude-newer|2026-01-01|b==1"), true, "--exclude-newer"),
        (running("docker|run|--entrypoint=|b:1"), false, "clears the image's entrypoint"),
        (json!({"a": {"command": "uvx", "args": ["b==1"], "includeTools": ["c"]}}), true, "only some tools"),
        (running("npx|b@1.0.0|${CLAUDE_PLUGIN_ROOT}/c"), true, "local path"),
        (running("uvx|b==1|--url|http://localhost:3000"), true, "may point at this machine"),
    ] {
        let (code, spec, stderr) = spec(file.clone(), &[]);
        assert!(code == 1 && spec.is_object() == is_printed && stderr.contains(advice), "{file}: {stderr}");
    }
    for (text, cause) in [
        (r#"{"key": hunter2}"#, "line 1"),
        ("[mcp_servers.a]\nkey = hunter2", "line 2"),
        (r#"{"mcpServers": "./.mcp.json"}"#, "names other files"),
        ("[]", "no server"),
        ("", "no server"),
        (&"[".repeat(100_000), "not JSON"),
    ] {
        let (code, stdout, stderr) = import(text, &[]);
        assert!(code == 3 && stdout.is_empty() && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn names_are_made_acceptable_and_distinct() {
    let server = json!({"command": "npx", "args": ["b@1.0.0"]});
    let file =
        json!({"mcpServers": {"21st Dev": server, "My_Server": server, "my server": server}}).to_string();
    let names = |flags| {
        Vec::from_iter(
            import(&file, flags).1.lines().filter_map(|it| Some(it.strip_prefix("  name: ")?.to_owned())),
        )
    };
    assert_eq!(names(&[]), ["mcp-21st-dev", "my-server", "my-server-2"]);
    assert_eq!(names(&["--only", "my server"]), ["my-server"]);
}

#[test]
fn a_word_that_kubectl_would_read_as_a_boolean_or_a_number_is_quoted() {
    for word in ["yes", "No", "on", "OFF", "y", "n", "true", "1", "1_000", "0o7", "010", "1e3"] {
        let (_, stdout, _) = import(&running(&format!("npx|b@1.0.0|{word}")).to_string(), &[]);
        assert!(stdout.contains(&format!("'{word}'")) || stdout.contains(&format!("\"{word}\"")), "{stdout}");
    }
}

#[test]
fn a_registrys_server_json_gives_its_stdio_package() {
    let variables = json!([{"name": "API_KEY", "isRequired": true, "isSecret": true}, {"name": "LOG_LEVEL", "default": "info"}, {"name": "PROXY"}]);
    let arguments = json!([{"type": "positional", "value": "serve"}, {"type": "named", "name": "--region", "default": "eu"}, {"type": "named", "name": "--read-only"}]);
    let http = json!({"registryType": "oci", "identifier": "ghcr.io/a/b", "version": "2", "transport": {"type": "streamable-http", "url": "http://localhost:3000/api"}});
    let stdio = json!({"registryType": "npm", "identifier": "b", "version": "1.0.0", "transport": {"type": "stdio"}, "environmentVariables": variables, "packageArguments": arguments});
    let (code, found, stderr) = spec(json!({"name": "io.github.a/b", "packages": [http, stdio]}), &[]);
    let expected = json!({
        "package": {"npm": "b@1.0.0"},
        "args": ["serve", "--region", "eu"],
        "env": [{"name": "LOG_LEVEL", "value": "info"}],
        "secrets": [{"name": "b-credentials", "env": {"API_KEY": "API_KEY"}}],
    });
    assert_eq!((code, found), (0, expected));
    assert!(stderr.contains("it also reads PROXY") && stderr.contains("it also takes --read-only"));
    let expected = json!({"image": "ghcr.io/a/b:2", "transport": "streamable-http", "http": {"port": 3000, "path": "/api"}});
    assert_eq!(spec(json!({"server": {"name": "a/b", "packages": [http]}}), &[]).1, expected);
}

#[test]
fn a_server_json_gives_the_image_that_it_names() {
    let line = ["run", "-i", "--rm", "a/b:2"].map(|word| json!({"type": "positional", "value": word}));
    let sse = json!({"type": "sse", "url": "http://localhost:3000/events"});
    for (key, value, expected) in [
        ("runtimeArguments", json!(line), json!({"image": "a/b:2"})),
        ("registryBaseUrl", json!("https://images.test/"), json!({"image": "images.test/a/b:2"})),
        (
            "transport",
            sse,
            json!({"image": "a/b:2", "transport": "sse", "http": {"port": 3000, "path": "/events"}}),
        ),
    ] {
        let mut package =
            json!({"registryType": "oci", "identifier": "a/b:2", "transport": {"type": "stdio"}});
        package[key] = value;
        assert_eq!(spec(json!({"name": "a/b", "packages": [package]}), &[]).1, expected, "{key}");
    }
}

#[test]
fn the_completion_script_is_one_that_the_shell_takes() {
    let script = plugin(&["completion", "bash"]).1 + "complete -p kubectl-mcp";
    assert!(Command::new("bash").args(["-c", &script]).output().unwrap().status.success());
}
