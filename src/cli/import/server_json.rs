//! The MCP registry's `server.json`, as the command line that a client would run.

use serde_json::Value;

use super::remote::ONLY_SSE;
use super::{Entry, Remote, items, text};

/// By their domains, the registries from which a pod takes a package or an image that names none.
const USUAL_REGISTRIES: [&str; 3] = ["npmjs", "pypi", "docker"];
const KINDS: [&str; 3] = ["npm", "pypi", "oci"];

/// None if the file is of another kind. The registry's API wraps it in `server`.
pub(super) fn entry(file: &Value) -> Option<Entry> {
    let server = file.get("server").unwrap_or(file);
    let name =
        server["name"].as_str().filter(|_| server["packages"].is_array() || server["remotes"].is_array())?;
    let mut entry = Entry { name: name.rsplit('/').next()?.into(), ..Entry::default() };
    let usable = items(&server["packages"]).filter(|it| KINDS.iter().any(|kind| it["registryType"] == *kind));
    let preference =
        |package: &&Value| ["stdio", "streamable-http"].map(|kind| package["transport"]["type"] != kind);
    match usable.min_by_key(preference) {
        Some(package) => describe(package, &mut entry),
        None if let Some(it) = items(&server["remotes"]).find(|it| it["type"] != "sse") => {
            let header = |it: &Value| Some((text(&it["name"])?, value(it)?));
            let (url, headers) =
                (text(&it["url"]).unwrap_or_default(), items(&it["headers"]).filter_map(header));
            entry.remote = Some(Remote { url, headers: headers.collect() });
        }
        None if items(&server["remotes"]).next().is_some() => entry.obstacle = Some(ONLY_SSE.into()),
        None => {
            let why = "it has no package whose registryType is npm, pypi or oci. Build an image for it";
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
    let given = arguments(&package["runtimeArguments"], entry);
    entry.words.extend(runner_flags(given, runner, &identifier));
    let identifier = with_registry(package, identifier, entry);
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
    let given = arguments(&package["packageArguments"], entry);
    entry.words.extend(given);

    if let Some(transport) =
        ["streamable-http", "sse"].into_iter().find(|it| package["transport"]["type"] == *it)
    {
        let url = package["transport"]["url"].as_str().and_then(|url| url.parse::<http::Uri>().ok());
        entry.http = url.as_ref().and_then(|url| Some((transport, url.port_u16()?, url.path().into())));
        if entry.http.is_none() {
            entry.http = Some((transport, 8080, if transport == "sse" { "/sse" } else { "/mcp" }.into()));
            entry
                .notes
                .losses
                .push("its URL names no fixed port. Correct spec.http.port and spec.http.path".into());
        }
    }
}

/// An image's name takes its registry in. Another index of packages is a setting of the chart.
fn with_registry(package: &Value, identifier: String, entry: &mut Entry) -> String {
    let base = package["registryBaseUrl"].as_str().unwrap_or_default();
    let base = base.split_once("://").map_or(base, |(_, rest)| rest).trim_end_matches('/');
    let names_host = identifier.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']));
    let domain = base.split('/').next().and_then(|host| host.rsplit('.').nth(1));
    if base.is_empty() || domain.is_some_and(|it| USUAL_REGISTRIES.contains(&it)) {
        identifier
    } else if package["registryType"] != "oci" {
        entry.notes.losses.push("it comes from another index. Set that in the chart's packages".into());
        identifier
    } else if names_host {
        identifier
    } else {
        format!("{base}/{identifier}")
    }
}

/// Some files spell out the whole command line, with the runner's own words and the package's name.
fn runner_flags(words: Vec<String>, runner: &[&str], identifier: &str) -> Vec<String> {
    let is_package = |word: &str| {
        let rest = identifier.strip_prefix(word).or(word.strip_prefix(identifier));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '@', '=']))
    };
    let mut words = Vec::from_iter(words.into_iter().skip_while(|word| runner.contains(&word.as_str())));
    let names_source = matches!(&words[..], [.., flag, _] if ["--from", "--spec", "-p", "--package"].contains(&flag.as_str()));
    words.pop_if(|last| !names_source && is_package(last));
    words
}

fn arguments(list: &Value, entry: &mut Entry) -> Vec<String> {
    let mut words = Vec::new();
    for argument in items(list) {
        let flag = text(&argument["name"]).filter(|_| argument["type"] == "named");
        // Some files leave the dashes out.
        let flag = flag.map(|flag| if flag.starts_with('-') { flag } else { format!("--{flag}") });
        let is_switch = flag.is_some() && argument["format"] == "boolean";
        match (flag, value(argument)) {
            (Some(flag), Some(value)) if is_switch && value != "false" => words.push(flag),
            (flag, Some(value)) if !is_switch => words.extend(flag.into_iter().chain([value])),
            (Some(flag), _) => {
                entry
                    .notes
                    .remarks
                    .push(format!("it also takes {flag}. Add that to spec.args if you need it"));
            }
            (None, _) => {}
        }
    }
    words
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
