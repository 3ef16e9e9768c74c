//! What reading the command line of any runner, such as npx or docker, has in common.

use std::collections::VecDeque;

use super::credentials::is_plain;
use crate::api::Package;

pub(super) type Words = VecDeque<String>;

#[derive(Default)]
pub(super) struct Launch {
    pub package: Option<Package>,
    pub image: Option<String>,
    pub command: Option<String>,
    pub working_dir: Option<String>,
    pub args: Vec<String>,
}

/// The next flag, with its value if it has one.
pub(super) fn flag(words: &mut Words, takes_value: impl Fn(&str) -> bool) -> Option<(String, String)> {
    let word = words.pop_front_if(|word| word.starts_with('-')).filter(|word| word != "--")?;
    Some(match word.split_once('=') {
        Some((name, value)) => (name.into(), value.into()),
        None if takes_value(&word) => (word, words.pop_front().unwrap_or_default()),
        None => (word, String::new()),
    })
}

pub(super) fn dropped(flag: &str) -> String {
    let flag = if is_plain(flag) { flag } else { "flag that may be a credential" };
    format!("the runner's {flag} was dropped. If the server needs it, set its like in the spec")
}

/// Completes "left out, because ...".
pub(super) fn unknown(flag: &str) -> String {
    let flag = if is_plain(flag) { flag } else { "that may be a credential" };
    format!(
        "its runner has the unknown flag {flag}, so it is unclear which word is the server. Remove it, or write it as FLAG=VALUE"
    )
}

/// `C:\Program Files\nodejs\npx.cmd` is `npx`.
pub(super) fn program_name(path: &str) -> &str {
    let name = path.trim().rsplit(['/', '\\']).next().unwrap_or(path);
    let is_windows =
        |ending: &str| ["exe", "cmd", "bat", "ps1"].iter().any(|it| it.eq_ignore_ascii_case(ending));
    name.rsplit_once('.').filter(|(_, ending)| is_windows(ending)).map_or(name, |(stem, _)| stem)
}
