//! Printing a command's result.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use serde::Serialize;

/// A reader that has seen enough, such as `head`, is no error.
pub fn text(text: &str) -> Result<()> {
    try_text(text).map(drop)
}

/// The same, and says whether anyone still reads.
pub fn try_text(text: &str) -> Result<bool> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => Ok(written.map(|()| true)?),
    }
}

pub fn yaml(documents: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    text(&documents.into_iter().map(|it| to_yaml(&it)).collect::<Result<Vec<_>>>()?.join("---\n"))
}

/// kubectl reads YAML 1.1, in which `yes` and `1_000` are not text unless they are quoted.
pub fn to_yaml(document: &impl Serialize) -> Result<String> {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, folded_wrap_chars: usize::MAX };
    Ok(serde_saphyr::to_string_with_options(document, options)?)
}
