//! Asking for a package's newest version. It goes through npm or uv, which know the user's indexes and their credentials.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

/// That of the chart's image, so that the answer does not depend on the Python of this machine.
const PYTHON: &str = "3.13";

/// `range` may also be a tag. The error completes "its version cannot be looked up: ...".
pub fn npm(name: &str, range: &str) -> Result<String, String> {
    let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
    let wanted = format!("{name}@{}", if range.is_empty() { "latest" } else { range });
    npm.args([
        "view",
        "--json",
        "--fetch-retries=1",
        "--fetch-retry-mintimeout=1000",
        "--",
        &wanted,
        "version",
    ]);
    let answer: Value =
        serde_json::from_str(&output(&mut npm, "", &format!("npm view {name}"))?).unwrap_or_default();
    let all = answer.as_array().map_or(std::slice::from_ref(&answer), Vec::as_slice);
    let numbers =
        |version: &&str| Vec::from_iter(version.split(['.', '-', '+']).map(|it| it.parse::<u64>().ok()));
    all.iter().filter_map(Value::as_str).max_by_key(numbers).map(String::from).ok_or(NONE.into())
}

pub fn pypi(name: &str, range: &str) -> Result<String, String> {
    let mut uv = Command::new("uv");
    // Building a source archive would run its code.
    uv.args([
        "pip",
        "compile",
        "-",
        "--no-deps",
        "--no-build",
        "--no-header",
        "--no-annotate",
        "--python-version",
        PYTHON,
    ]);
    let requirement = match range {
        "" | "latest" => name.into(),
        _ if range.starts_with(['<', '>', '~', '!']) => format!("{name}{range}"),
        _ => format!("{name}=={range}"),
    };
    let pinned = output(&mut uv, &requirement, &format!("echo {name} | uv pip compile - --no-build"))?;
    pinned
        .lines()
        .find_map(|line| Some(line.split_once("==")?.1.split_whitespace().next()?.into()))
        .ok_or(NONE.into())
}

const NONE: &str = "the index has no such version";

/// Its own messages are not passed on, since they may quote an index's URL with a credential.
fn output(command: &mut Command, input: &str, by_hand: &str) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    let mut run = || {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(input.as_bytes()))?;
        child.wait_with_output()
    };
    let ended = run().map_err(|error| format!("{program} cannot be run ({error}), so install it"))?;
    ended
        .status
        .success()
        .then(|| String::from_utf8_lossy(&ended.stdout).into())
        .ok_or(format!("`{by_hand}` says why"))
}
