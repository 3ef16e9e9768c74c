//! The image in a `docker run`, and what of its flags a pod can have.

use super::Entry;
use super::runner::{Launch, Words, dropped, flag};

/// The flags that take no value.
const SHORT_SWITCHES: [char; 5] = ['d', 'i', 't', 'q', 'P'];
const SWITCHES: [&str; 14] = [
    "--disable-content-trust",
    "--oom-kill-disable",
    "--sig-proxy",
    "--use-api-socket",
    "--rm",
    "--init",
    "--interactive",
    "--tty",
    "--detach",
    "--privileged",
    "--read-only",
    "--quiet",
    "--no-healthcheck",
    "--publish-all",
];
/// Flags that mean nothing in a pod.
const NEEDLESS: [&str; 13] = [
    "--rm",
    "--init",
    "--interactive",
    "--tty",
    "--detach",
    "--quiet",
    "--read-only",
    "--name",
    "--pull",
    "--platform",
    "-p",
    "--publish",
    "--label",
];

pub(super) fn run(mut words: Words, entry: &mut Entry) -> Result<Launch, String> {
    let is_short_switch = |flag: &str| flag[1..].trim_start_matches(SHORT_SWITCHES).is_empty();
    let takes_value = |flag: &str| {
        !SWITCHES.contains(&flag) && !is_short_switch(flag) && (flag.starts_with("--") || flag.len() == 2)
    };
    // The entry's variables are docker's own, and reach the container only by name.
    let (outer, mut launch) = (std::mem::take(&mut entry.env), Launch::default());
    while let Some((flag, value)) = flag(without_switches(&mut words), takes_value) {
        let (flag, value) = match flag.strip_prefix("-e").filter(|name| !name.is_empty()) {
            Some(name) if value.is_empty() => ("-e", name.into()),
            Some(name) => ("-e", format!("{name}={value}")),
            None => (flag.as_str(), value),
        };
        match flag {
            "-e" | "--env" => {
                let inherited = outer.get(&value).map_or("${inherited}", String::as_str);
                let (name, value) = value.split_once('=').unwrap_or((&value, inherited));
                entry.env.insert(name.into(), value.into());
            }
            "--entrypoint" if value.is_empty() => return Err("it clears the image's entrypoint. Name the program in --entrypoint".into()),
            "--entrypoint" => launch.command = Some(value),
            "-w" | "--workdir" => launch.working_dir = Some(value),
            "-v" | "--volume" | "--mount" => entry.notes.losses.push(format!(
                "{flag} mounts a local path. Add spec.volumes and spec.volumeMounts, as in examples/filesystem.yaml"
            )),
            "--env-file" => entry.notes.losses.push(
                "--env-file is a local path. Run `kubectl create secret generic NAME --from-env-file FILE`, and name that in spec.envFrom".into(),
            ),
            "--platform" if !value.contains("amd64") => entry.notes.losses.push(
                "--platform asks for another architecture. Set kubernetes.io/arch in spec.pod.nodeSelector".into(),
            ),
            _ if NEEDLESS.contains(&flag) || is_short_switch(flag) => {}
            _ => entry.notes.losses.push(dropped(flag)),
        }
    }
    let is_image = |image: &String| {
        let name = image.split_once("@sha256:").map_or(image.as_str(), |(name, _)| name);
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._/:".contains(c))
    };
    let image = words
        .pop_front()
        .filter(is_image)
        .ok_or("no image can be found in its docker run. Write the image's name out")?;
    if image.ends_with(":latest") || !image.rsplit('/').next().is_some_and(|last| last.contains(':')) {
        entry
            .notes
            .remarks
            .push("its image has no fixed tag, so a revision runs what `latest` is when it is made".into());
    }
    Ok(Launch { image: Some(image), args: words.into(), ..launch })
}

/// Makes `-e` of `-ie`, at the front.
fn without_switches(words: &mut Words) -> &mut Words {
    if let Some(word) = words.front_mut()
        && let Some(rest) = word.strip_prefix('-').map(|letters| letters.trim_start_matches(SHORT_SWITCHES))
        && !rest.is_empty()
    {
        *word = format!("-{rest}");
    }
    words
}
