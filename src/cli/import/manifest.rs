//! The `MCPServer` for one entry.

use std::collections::BTreeSet;

use kube::Resource;
use serde_json::{Value, json};

use super::credentials::{in_argument, is_plain, is_secret_variable};
use super::runner::Launch;
use super::{Entry, Notes, remote};
use crate::api::{self, MCPServer};
use crate::merge::tidy;

const LONGEST_NAME: usize = 50;
/// They describe the user's machine, and a pod has its own.
const MACHINE_VARIABLES: [&str; 8] =
    ["PATH", "HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "NODE_PATH", "SYSTEMROOT", "SHELL"];

pub(super) struct Target<'a> {
    pub name: String,
    pub namespace: Option<&'a str>,
}

impl Target<'_> {
    fn secret(&self) -> String {
        format!("{}-credentials", self.name)
    }

    fn to_create_secret(&self, keys: &[String]) -> Option<String> {
        let namespace = self.namespace.map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        let literals = String::from_iter(keys.iter().map(|key| format!(" --from-literal={key}=VALUE")));
        (!keys.is_empty()).then(|| format!(
            "these values may be credentials, so it reads them from a Secret:\n  kubectl create secret generic {}{namespace}{literals}",
            self.secret()
        ))
    }
}

/// The nearest name that Kubernetes accepts and no other server has.
pub(super) fn free_name(wanted: &str, taken: &BTreeSet<String>) -> String {
    let lower = wanted.to_ascii_lowercase();
    let mut words =
        Vec::from_iter(lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()));
    if !words.first().is_some_and(|first| first.starts_with(char::is_alphabetic)) {
        words.insert(0, "mcp");
    }
    let numbered = |number| {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        format!("{:.1$}", words.join("-"), LONGEST_NAME - suffix.len()).trim_end_matches('-').to_owned()
            + &suffix
    };
    (1..).map(numbered).find(|name| !taken.contains(name)).unwrap_or_default()
}

/// The error completes "left out, because ...".
pub(super) fn build(target: &Target, launch: Launch, entry: &mut Entry) -> Result<Value, String> {
    if let Some(named) = &entry.remote {
        let (field, keys) = remote::field(named, &target.secret(), &mut entry.notes)?;
        entry.notes.remarks.extend(target.to_create_secret(&keys));
        return finish(target, json!({"remote": field}), entry);
    }
    // The paths that an image is given are its own.
    let mut values =
        Values { sees_this_machine: launch.image.is_none(), notes: &mut entry.notes, secret: Vec::new() };
    let env = Vec::from_iter(entry.env.iter().filter_map(|(name, value)| values.variable(name, value)));
    let previous = |index: usize| index.checked_sub(1).map(|index| launch.args[index].as_str());
    let args = Vec::from_iter(
        launch.args.iter().enumerate().map(|(index, it)| values.argument(index + 1, previous(index), it)),
    );
    let secret = values.secret(target);
    let mut extras = launch.package.iter().flat_map(|package| &package.with);
    if extras
        .any(|requirement| requirement.0.contains([':', '\\']) || requirement.0.starts_with(['.', '/', '~']))
    {
        return Err(
            "it also needs a local path, a URL or a repository. Publish that, or build an image".into()
        );
    }
    if launch.command.iter().chain(&launch.working_dir).any(|text| !is_plain(text)) {
        return Err(
            "its program or its working directory may hold a credential. Write its manifest by hand".into()
        );
    }
    let spec = json!({
        "package": launch.package,
        "image": launch.image,
        "command": Vec::from_iter(launch.command),
        "args": args,
        "workingDir": launch.working_dir,
        "env": env,
        "secrets": Vec::from_iter(secret),
        "transport": entry.http.as_ref().map(|(transport, ..)| transport),
        "http": entry.http.as_ref().map(|(_, port, path)| json!({"port": port, "path": path})),
    });
    finish(target, spec, entry)
}

fn finish(target: &Target, mut spec: Value, entry: &mut Entry) -> Result<Value, String> {
    if target.name != entry.name {
        entry.notes.remarks.insert(0, format!("it is named {} in the cluster", target.name));
    }
    spec["disabledTools"] = json!(entry.disabled_tools);
    let mut manifest = json!({
        "apiVersion": MCPServer::api_version(&()),
        "kind": MCPServer::kind(&()),
        "metadata": {"name": target.name, "namespace": target.namespace},
        "spec": spec,
    });
    tidy(&mut manifest);
    api::manifest::validate(manifest.clone())
        .map_err(|error| format!("its manifest would be refused: {error:#}"))?;
    Ok(manifest)
}

/// The kubelet would replace `$(NAME)` with a variable, and `$$` with `$`.
fn literal(text: &str) -> String {
    if text.contains("$(") || text.contains("$$") { text.replace('$', "$$") } else { text.into() }
}

/// Sorts an entry's values into those for the manifest and those for its Secret.
struct Values<'e> {
    sees_this_machine: bool,
    notes: &'e mut Notes,
    secret: Vec<String>,
}

impl Values<'_> {
    fn variable(&mut self, name: &str, value: &str) -> Option<Value> {
        if self.sees_this_machine && MACHINE_VARIABLES.contains(&name.to_ascii_uppercase().as_str()) {
            self.notes.remarks.push(format!("{name} was dropped, since a pod has its own"));
            return None;
        }
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !is_name {
            self.notes
                .losses
                .push("a variable has a name that a Secret cannot have. Add it to spec.env by hand".into());
            return None;
        }
        self.look_for_this_machine(name, value);
        if !value.is_empty() && is_secret_variable(name, value) {
            self.secret.push(name.into());
            return None;
        }
        Some(json!({"name": name, "value": literal(value)}))
    }

    fn argument(&mut self, number: usize, previous: Option<&str>, argument: &str) -> String {
        self.look_for_this_machine(
            &format!("argument {number}"),
            argument.split_once('=').map_or(argument, |it| it.1),
        );
        let Some(start) = in_argument(previous, argument) else { return literal(argument) };
        self.secret.push(format!("ARGUMENT_{number}"));
        format!("{}$(ARGUMENT_{number})", literal(start))
    }

    fn look_for_this_machine(&mut self, what: &str, value: &str) {
        let starts = [
            "/",
            "./",
            "../",
            "~",
            ".\\",
            "\\\\",
            "${workspace",
            "${userHome",
            "${CLAUDE_PLUGIN",
            "${CLAUDE_PROJECT",
            "${PWD",
            "$PWD",
            "file://",
            "sqlite:",
            "${HOME",
            "$HOME",
            "%USERPROFILE",
        ];
        let has_drive = matches!(value.as_bytes(), [_, b':', b'\\' | b'/', ..]);
        if self.sees_this_machine
            && (value == "." || has_drive || starts.iter().any(|start| value.starts_with(start)))
        {
            self.notes.losses.push(format!(
                "{what} is a local path. Mount a volume and name that, as in examples/filesystem.yaml"
            ));
        } else if ["localhost", "127.0.0.1", "host.docker.internal"].iter().any(|host| value.contains(host)) {
            self.notes
                .losses
                .push(format!("{what} may point at this machine. Give it an address that a pod can reach"));
        }
    }

    /// The entry of `spec.secrets`, if one is needed.
    fn secret(self, target: &Target) -> Option<Value> {
        let (name, keys) = (target.secret(), self.secret);
        self.notes.remarks.push(target.to_create_secret(&keys)?);
        Some(json!({"name": name, "env": Value::from_iter(keys.iter().map(|key| (key, key.as_str())))}))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_name_becomes_a_new_one_that_a_service_can_have(wanted in "(?s:.){0,8}[a0 _-]{0,60}") {
            let first = free_name(&wanted, &BTreeSet::new());
            let second = free_name(&wanted, &[first.clone()].into());
            prop_assert_ne!(&first, &second);
            for name in [first, second] {
                prop_assert!(name.len() <= LONGEST_NAME && name.starts_with(char::is_lowercase) && !name.ends_with('-'));
                prop_assert!(name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')));
            }
        }
    }
}
