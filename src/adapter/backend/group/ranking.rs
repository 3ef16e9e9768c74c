//! Ranking tools against a query by Okapi BM25.

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use serde_json::Value;

use crate::adapter::core::limits::QUERY_WORDS;

/// BM25's usual constants: how soon a repeated word stops counting, and how much a long text is discounted.
const K1: f64 = 1.2;
const B: f64 = 0.75;
/// How many times a word in a tool's name counts.
const NAME_WEIGHT: usize = 3;
/// Words of one tool that count.
const TOOL_WORDS: usize = 512;
const SHORTEST_STEM: usize = 3;
/// From here on come scripts that have no spaces, in which each character counts as a word.
const FIRST_IDEOGRAPH: char = '\u{2e80}';

/// The hashes of a text's words, sorted.
pub struct Terms(Box<[u32]>);

impl Terms {
    pub fn of_tool(tool: &Value) -> Self {
        let names = [&tool["name"]; NAME_WEIGHT].into_iter().chain([&tool["title"], &tool["description"]]);
        let arguments = tool["inputSchema"]["properties"].as_object().into_iter().flatten();
        let arguments =
            arguments.flat_map(|(name, it)| [name, it["description"].as_str().unwrap_or_default()]);
        Self(
            names
                .filter_map(Value::as_str)
                .chain(arguments)
                .flat_map(terms)
                .take(TOOL_WORDS)
                .sorted()
                .collect(),
        )
    }

    fn count(&self, term: u32) -> f64 {
        (self.0.partition_point(|it| *it <= term) - self.0.partition_point(|it| *it < term)) as f64
    }
}

/// The indexes of the tools that have any of the query's words, best first.
pub fn rank(query: &str, tools: &[&Terms]) -> Vec<usize> {
    let all = tools.len() as f64;
    let usual_length = tools.iter().map(|tool| tool.0.len()).sum::<usize>() as f64 / all;
    let mut scores = vec![0.0; tools.len()];
    for term in terms(query).take(QUERY_WORDS).unique() {
        let counts = Vec::from_iter(tools.iter().map(|tool| tool.count(term)));
        let having = counts.iter().filter(|count| **count > 0.0).count() as f64;
        let rarity = (1.0 + (all - having + 0.5) / (having + 0.5)).ln();
        for ((score, count), tool) in scores.iter_mut().zip(counts).zip(tools) {
            *score += rarity * count * (K1 + 1.0)
                / (count + K1 * (1.0 - B + B * tool.0.len() as f64 / usual_length));
        }
    }
    (0..tools.len())
        .filter(|it| scores[*it] > 0.0)
        .sorted_by(|a, b| scores[*b].total_cmp(&scores[*a]))
        .collect()
}

/// A word in camel case counts whole and in its parts, so `github` finds `GitHub` and `issue` finds `getIssue`.
fn terms(text: &str) -> impl Iterator<Item = u32> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).flat_map(|word| {
        let neighbours = word.chars().zip(word.char_indices().skip(1));
        let breaks = neighbours
            .filter(|(a, (_, b))| (a.is_lowercase() && b.is_uppercase()) || *a.max(b) >= FIRST_IDEOGRAPH);
        let bounds = [0].into_iter().chain(breaks.map(|(_, (at, _))| at)).chain([word.len()]);
        let parts =
            bounds.tuple_windows().map(|(from, to)| &word[from..to]).filter(|part| part.len() < word.len());
        [word].into_iter().chain(parts).map(term)
    })
}

fn term(word: &str) -> u32 {
    let mut hasher = DefaultHasher::new();
    stem(&word.to_lowercase()).hash(&mut hasher);
    hasher.finish() as u32
}

/// Enough for `create`, `creates` and `creating` to meet, or `query` and `queries`.
fn stem(word: &str) -> &str {
    let shortened = ["ies", "ied", "ing", "ed"].iter().find_map(|ending| word.strip_suffix(ending));
    let stem = shortened.filter(|it| it.len() >= SHORTEST_STEM).unwrap_or(word);
    &stem[..stem.trim_end_matches(['e', 's', 'y']).len().max(stem.ceil_char_boundary(SHORTEST_STEM))]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(query: &str) -> Vec<&'static str> {
        let tools = [
            ("gh_createIssue", "Opens a new issue in a GitHub repository"),
            ("gh_list_issues", "Lists the issues of a repository, which others have created"),
            ("db_run_query", "Runs SQL against the database"),
            ("jp_weather", "天気予報を調べる"),
            ("ops_get_status", "Shows the address of a process"),
        ];
        let terms = tools
            .map(|(name, description)| Terms::of_tool(&json!({"name": name, "description": description})));
        rank(query, &terms.each_ref()).into_iter().map(|it| tools[it].0).collect()
    }

    #[test]
    fn a_name_counts_for_more_than_a_description() {
        assert_eq!(found("create issue"), ["gh_createIssue", "gh_list_issues"]);
        assert_eq!(found("listing issues"), ["gh_list_issues", "gh_createIssue"]);
    }

    #[test]
    fn words_meet_in_any_form() {
        for (query, tool) in [
            ("queries", "db_run_query"),
            ("github", "gh_createIssue"),
            ("天気", "jp_weather"),
            ("processes", "ops_get_status"),
            ("statuses", "ops_get_status"),
        ] {
            assert_eq!(found(query), [tool], "{query}");
        }
        assert!(found("zebra").is_empty() && found("").is_empty() && rank("a", &[]).is_empty());
    }
}
