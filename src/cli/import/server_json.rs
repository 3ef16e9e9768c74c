//! The MCP registry's `server.json`, as the command line that a client would run.

use serde_json::Value;

use super::{Entry, REMOTE, items, text};

const KINDS: [&str; 3] = ["npm", "pypi", "oci"];

/// None if the file is of another kind. The registry's API wraps it in `server`.
pub(super) fn entry(file: &Value) -> Option<Entry> {
    let server = file.get("server").unwrap_or(file);
    let name =
        server["name"].as_str().filter(|_| server["packages"].is_array() || server["remotes"].is_array())?;
    let mut entry = Entry { name: name.rsplit('/').next()?.into(), ..Entry::default() };
    let usable = items(&server["packages"]).filter(|it| KINDS.iter().any(|kind| it["registryType"] == *kind));
    match usable
        .filter(|it| it["transport"]["type"] != "sse")
        .min_by_key(|it| it["transport"]["type"] != "stdio")
    {
        Some(package) => describe(package, &mut entry),
        None if items(&server["packages"]).next().is_none() => entry.obstacle = Some(REMOTE.into()),
        None => {
            let why = "it has no package whose registryType is npm, pypi or oci, on stdio or streamable-http. Build an image for it";
            entry.obstacle = Some(why.into());
        }
    }
    Some(entry)
}

fn describe(package: &Value, entry: &mut Entry) {
    let (identifier, version) = (text(&package["identifier"]).unwrap_or_default(), text(&package["version"]));
    let has_tag = identifier.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    let (runner, separator): (&[_], _) = match package["registryType"].as_str() {
        Some("npm") => (&["npx"], '@'),
        Some("pypi") => (&["uvx"], '@'),
        _ => (&["docker", "run"], ':'),
    };
    entry.words.extend(runner.iter().map(|word| (*word).to_owned()));
    add_arguments(&package["runtimeArguments"], entry);
    let mut unset = Vec::new();
    for variable in items(&package["environmentVariables"]) {
        let name = text(&variable["name"]).unwrap_or_default();
        match value(variable) {
            Some(value) if runner[0] == "docker" => entry.words.push(format!("--env={name}={value}")),
            Some(value) => _ = entry.env.insert(name, value),
            None => unset.push(name),
        }
    }
    if !unset.is_empty() {
        entry.notes.remarks.push(format!(
            "it also reads {}. Add those that you need to spec.env or spec.secrets",
            unset.join(", ")
        ));
    }
    entry.words.push(
        version.filter(|_| !has_tag).map_or(identifier.clone(), |it| format!("{identifier}{separator}{it}")),
    );
    add_arguments(&package["packageArguments"], entry);

    if package["transport"]["type"] == "streamable-http" {
        let url = package["transport"]["url"].as_str().and_then(|url| url.parse::<http::Uri>().ok());
        entry.http = url.as_ref().and_then(|url| Some((url.port_u16()?, url.path().into())));
        if entry.http.is_none() {
            entry.http = Some((8080, "/mcp".into()));
            entry
                .notes
                .losses
                .push("its URL names no fixed port. Correct spec.http.port and spec.http.path".into());
        }
    }
}

fn add_arguments(arguments: &Value, entry: &mut Entry) {
    for argument in items(arguments) {
        let (flag, value) =
            (text(&argument["name"]).filter(|_| argument["type"] == "named"), value(argument));
        if value.is_some() {
            entry.words.extend(flag.into_iter().chain(value));
        } else if let Some(flag) = flag {
            entry.notes.remarks.push(format!("it also takes {flag}. Add that to spec.args if you need it"));
        }
    }
}

/// What only the user can give is written as a client would write it, `${…}`, and so goes into the Secret.
fn value(input: &Value) -> Option<String> {
    const ASKED: &str = "${input}";
    let Some(mut given) = text(&input["value"]).or(text(&input["default"])) else {
        return (input["isRequired"] == true).then(|| ASKED.into());
    };
    for (name, variable) in input["variables"].as_object().into_iter().flatten() {
        given = given.replace(&format!("{{{name}}}"), &value(variable).unwrap_or(ASKED.into()));
    }
    Some(if input["isSecret"] == true { ASKED.into() } else { given })
}
