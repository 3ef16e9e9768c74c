//! The names by which a gateway's clients know what its members have. The empty prefix changes none.

/// MCP Apps are known by this scheme, so it must stay in front.
const UI: &str = "ui://";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Of a tool or a prompt.
    Name,
    /// Of a resource, or a template for one.
    Uri,
    /// Never seen by a client, who gets it sealed.
    Task,
}

pub fn prefixed(kind: Kind, prefix: &str, own: &str) -> String {
    match kind {
        Kind::Name | Kind::Uri if prefix.is_empty() => own.into(),
        Kind::Name => [prefix, "_", own].concat(),
        Kind::Uri if let Some(rest) = own.strip_prefix(UI) => [UI, prefix, "+", rest].concat(),
        Kind::Uri | Kind::Task => [prefix, "+", own].concat(),
    }
}

/// The prefix and the member's own name, if [`prefixed`] could have made this one. Nothing has a second spelling,
/// by which it could get past a rule.
pub fn split(kind: Kind, name: &str) -> Option<(&str, String)> {
    let (prefix, own) = match kind {
        Kind::Name => name.split_once('_').map(|(prefix, own)| (prefix, own.into())),
        Kind::Uri if let Some(rest) = name.strip_prefix(UI) => {
            rest.split_once('+').map(|(prefix, own)| (prefix, [UI, own].concat()))
        }
        Kind::Uri => name
            .split_once('+')
            .filter(|(_, own)| !own.starts_with(UI))
            .map(|(prefix, own)| (prefix, own.into())),
        Kind::Task => name.split_once('+').map(|(prefix, own)| (prefix, own.into())),
    }?;
    (kind == Kind::Task || !prefix.is_empty()).then_some((prefix, own))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const TEXT: &str = "(ui://|file:///|[ab]\\+|[ab]_|[_+/é]|x){0,5}";

    fn kinds() -> impl Strategy<Value = Kind> {
        prop::sample::select(vec![Kind::Name, Kind::Uri, Kind::Task])
    }

    #[test]
    fn names_have_the_documented_forms() {
        assert_eq!(prefixed(Kind::Name, "jira", "get_issue"), "jira_get_issue");
        assert_eq!(prefixed(Kind::Uri, "docs", "file:///{path}"), "docs+file:///{path}");
        assert_eq!(prefixed(Kind::Uri, "maps", "ui://view"), "ui://maps+view");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_name_leads_back_to_its_member(kind in kinds(), prefix in "[a-z][a-z0-9-]{0,3}", own in TEXT) {
            let name = prefixed(kind, &prefix, &own);
            prop_assert_eq!(split(kind, &name), Some((&*prefix, own)));
        }

        #[test]
        fn nothing_has_two_names(kind in kinds(), name in TEXT) {
            if let Some((prefix, own)) = split(kind, &name).filter(|(it, _)| crate::contract::is_prefix(it)) {
                prop_assert_eq!(&prefixed(kind, prefix, &own), &name);
            }
        }
    }
}
