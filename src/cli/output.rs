//! Tables for people, and JSON or YAML for scripts.

use std::io::Write;

use anyhow::Result;
use clap::ValueEnum;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::stdout;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// Print everything, for a script
    #[arg(short = 'o', long = "output")]
    pub format: Option<Format>,
}

impl Output {
    pub fn print(self, all: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<()> {
        match self.format {
            None => stdout::text(&for_people()),
            Some(Format::Json) => stdout::text(&(serde_json::to_string_pretty(all)? + "\n")),
            Some(Format::Yaml) => stdout::yaml([all]),
        }
    }

    /// One of many records, for which JSON takes one line. Says whether anyone still reads.
    pub fn print_record(self, record: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<bool> {
        stdout::try_text(&match self.format {
            None => for_people(),
            Some(Format::Json) => serde_json::to_string(record)? + "\n",
            Some(Format::Yaml) => format!("---\n{}", stdout::to_yaml(record)?),
        })
    }
}

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut aligned = tabwriter::TabWriter::new(Vec::new()).padding(3);
    for row in rows {
        _ = writeln!(aligned, "{}", row.map(|cell| harmless(&cell).replace(['\n', '\t'], " ")).join("\t"));
    }
    let text = aligned.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&text).lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

pub fn headed<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    table(std::iter::once(heading.map(String::from)).chain(rows))
}

/// A server's text, without the control characters that a terminal would obey.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "")
}

/// A row of a table that grows as it is read, and so has these least widths.
pub fn row<const N: usize>(widths: [usize; N], cells: [String; N]) -> String {
    let padded = cells
        .iter()
        .zip(widths)
        .map(|(cell, width)| format!("{:width$}   ", harmless(cell).replace(['\n', '\t'], " ")));
    format!("{}\n", String::from_iter(padded).trim_end())
}

/// At most `most` characters, with a sign that there were more.
pub fn cut(text: &str, most: usize) -> String {
    if text.chars().count() > most { format!("{text:.*}...", most - 3) } else { text.into() }
}

/// One line on stderr.
pub fn note(text: &str) {
    _ = writeln!(std::io::stderr(), "{}", harmless(text));
}

pub fn age(time: Option<&Time>) -> String {
    let Some(time) = time else { return String::new() };
    let seconds = Timestamp::now().duration_since(time.0).as_secs().max(0);
    let (size, unit) = [(86_400, "d"), (3600, "h"), (60, "m")]
        .into_iter()
        .find(|it| seconds >= 2 * it.0)
        .unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_stays_in_its_column_and_cannot_command_the_terminal() {
        let rows = [["a\tb\nc".into(), "\u{1b}[2J\u{9b}x".into()]];
        assert_eq!(headed(["NAME", "TEXT"], rows), "NAME    TEXT\na b c   [2Jx\n");
    }
}
