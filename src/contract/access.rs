//! What `spec.access` and `spec.disabledTools` say of one caller and one thing.

use itertools::Itertools;

use super::{AuthMethod, CALL_TOOL, FIND_TOOLS, Identity, Policy, scopes};
use crate::api::AccessRule;
use crate::pattern::matches_pattern;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Thing {
    Tool,
    Prompt,
    Resource,
}

#[derive(Clone, Copy)]
pub struct Wanted<'n> {
    pub thing: Thing,
    pub name: &'n str,
    /// Whether it is a tool that its server marks so.
    pub is_read_only: bool,
}

/// Rules are given by their index.
#[derive(Debug, PartialEq)]
pub enum Ruling {
    /// It needs no rule.
    Open,
    Granted(usize),
    /// This rule would grant it to a token with more scopes.
    LacksScopes(usize),
    /// This rule would grant it if it were marked read-only.
    Unmarked(usize),
    Ungranted,
    /// Why nobody may use it.
    Banned(&'static str),
}

/// What the policy's patterns say of one name, whoever asks.
pub struct Matches {
    ban: Option<&'static str>,
    rules: Box<[u16]>,
}

impl Matches {
    pub fn of(policy: &Policy, thing: Thing, name: &str) -> Self {
        let rules =
            policy.access.iter().flatten().zip(0..=u16::MAX).filter(|(rule, _)| names(rule, thing, name));
        Self { ban: ban(policy, thing, name), rules: rules.map(|(_, index)| index).collect() }
    }

    /// The same as [`ruling`], given the caller's [`own_rules`].
    pub fn ruling(&self, policy: &Policy, who: &Identity, own: &[bool], wanted: Wanted) -> Ruling {
        let rules = self.rules.iter().map(|it| usize::from(*it)).filter(|it| own[*it]);
        self.ban.map_or_else(|| ruling_by(policy, who, wanted, rules), Ruling::Banned)
    }
}

/// For each rule, whether it is for this caller.
pub fn own_rules(policy: &Policy, who: &Identity) -> Vec<bool> {
    policy.access.iter().flatten().map(|rule| is_for(rule, who)).collect()
}

pub fn ruling(policy: &Policy, who: &Identity, wanted: Wanted) -> Ruling {
    // It is asked whose a rule is before its patterns are matched, which costs far more.
    let rules = policy
        .access
        .iter()
        .flatten()
        .positions(|it| is_for(it, who) && names(it, wanted.thing, wanted.name));
    ban(policy, wanted.thing, wanted.name)
        .map_or_else(|| ruling_by(policy, who, wanted, rules), Ruling::Banned)
}

/// `matching` are the caller's rules that name what is wanted.
fn ruling_by(
    policy: &Policy,
    who: &Identity,
    wanted: Wanted,
    matching: impl Iterator<Item = usize>,
) -> Ruling {
    let Wanted { thing, name, is_read_only } = wanted;
    let is_free =
        thing == Thing::Tool && policy.tool_search().is_some() && [FIND_TOOLS, CALL_TOOL].contains(&name);
    let Some(rules) = policy.access.as_ref().filter(|_| !is_free) else { return Ruling::Open };
    let (mut nearest, mut unmarked) = (None, None);
    for (index, rule) in matching.map(|index| (index, &rules[index])) {
        let lacking = rule.scopes.iter().filter(|it| !who.scopes.contains(&it.0)).count();
        if thing == Thing::Tool && rule.read_only && !is_read_only {
            unmarked = unmarked.or(Some(index));
        } else if lacking == 0 {
            return Ruling::Granted(index);
        } else if rule.scopes.iter().all(|it| scopes::can_get(policy, who, &it.0)) {
            nearest = nearest.into_iter().chain([(lacking, index)]).min();
        }
    }
    nearest
        .map(|(_, index)| Ruling::LacksScopes(index))
        .or(unmarked.map(Ruling::Unmarked))
        .unwrap_or(Ruling::Ungranted)
}

fn ban(policy: &Policy, thing: Thing, name: &str) -> Option<&'static str> {
    match thing {
        Thing::Tool if policy.disabled_tools.iter().any(|pattern| matches_pattern(pattern, name)) => {
            Some("This tool is turned off by spec.disabledTools")
        }
        Thing::Resource if policy.access.is_some() && has_dot_segment(name) => {
            Some("A URI with . or .. segments could leave what was granted: send it without them")
        }
        _ => None,
    }
}

fn names(rule: &AccessRule, thing: Thing, name: &str) -> bool {
    let patterns = match thing {
        Thing::Tool => &rule.tools,
        Thing::Prompt => &rule.prompts,
        Thing::Resource => &rule.resources,
    };
    patterns.iter().any(|pattern| matches_pattern(pattern, name))
}

/// Every condition but the scopes. A rule with none, as is left when a typo is pruned, is for nobody.
fn is_for(rule: &AccessRule, who: &Identity) -> bool {
    let of_provider =
        rule.provider.as_ref().map(|provider| *provider == who.provider && !provider.is_empty());
    let subject =
        rule.subjects.as_ref().map(|subjects| of_provider.is_some() && subjects.contains(&who.subject));
    let group = rule
        .groups
        .as_ref()
        .map(|groups| of_provider.is_some() && groups.iter().any(|group| who.groups.contains(group)));
    let account = rule.service_accounts.as_ref().map(|patterns| {
        who.method == AuthMethod::ServiceAccount
            && patterns.iter().any(|pattern| matches_pattern(&pattern.0, &who.subject))
    });
    let conditions = [of_provider, subject, group, account];
    (rule.everyone || !rule.scopes.is_empty() || conditions.iter().any(Option::is_some))
        && !conditions.contains(&Some(false))
}

/// As lenient as the most lenient URL parser, which drops control characters and may decode twice.
fn has_dot_segment(uri: &str) -> bool {
    let mut plain: String = uri.to_ascii_lowercase().chars().filter(|c| !c.is_control()).collect();
    for (escape, character) in [("%25", "%"), ("%2e", "."), ("%2f", "/"), ("%5c", "/")] {
        plain = plain.replace(escape, character);
    }
    plain.split(['/', '\\', ':', '?', '#', ';']).any(|segment| matches!(segment.trim(), "." | ".."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_only_rule_grants_what_is_marked_and_leaves_the_rest_to_other_rules() {
        let reads = "{everyone: true, tools: ['*'], prompts: ['*'], readOnly: true}";
        for (other, thing, is_read_only, expected) in [
            ("", Thing::Tool, true, Ruling::Granted(0)),
            ("", Thing::Tool, false, Ruling::Unmarked(0)),
            ("", Thing::Prompt, false, Ruling::Granted(0)),
            ("", Thing::Resource, false, Ruling::Ungranted),
            ("{everyone: true, tools: [a]}", Thing::Tool, false, Ruling::Granted(1)),
            (
                "{scopes: [x, y], tools: [a]}, {scopes: [x], tools: [a]}",
                Thing::Tool,
                false,
                Ruling::LacksScopes(2),
            ),
        ] {
            let access = serde_yaml::from_str(&format!("[{reads}, {other}]")).unwrap();
            let (policy, wanted) =
                (Policy { access, ..Policy::default() }, Wanted { thing, name: "a", is_read_only });
            let (who, matches) = (Identity::default(), Matches::of(&policy, thing, "a"));
            assert_eq!(ruling(&policy, &who, wanted), expected, "{other}");
            assert_eq!(matches.ruling(&policy, &who, &own_rules(&policy, &who), wanted), expected, "{other}");
        }
    }
}
