//! Printing a command's result.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use serde::Serialize;

/// A reader that has seen enough, such as `head`, is no error.
pub fn text(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// kubectl reads YAML 1.1, in which `yes` and `1_000` are not text unless they are quoted.
pub fn yaml(documents: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    let write = |document| {
        let options = serde_saphyr::ser_options! { compact_list_indent: true, folded_wrap_chars: usize::MAX };
        serde_saphyr::to_string_with_options(&document, options)
    };
    text(&documents.into_iter().map(write).collect::<Result<Vec<_>, _>>()?.join("---\n"))
}
