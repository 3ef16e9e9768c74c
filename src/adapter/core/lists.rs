//! Telling whether a client's lists of tools, prompts and resources may have changed.

use serde::{Deserialize, Serialize};

use crate::protocol::names::List;

/// One short digest for each [`List`]. Zero stands for a list that is unknown, or that the server lacks.
pub type Digests = [u32; 3];

/// What a client's lists depend on. Tokens carry it, so it means the same on every replica.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Lists {
    pub server: Digests,
    pub policy: Digests,
}

pub fn digest(content: &[u8]) -> u32 {
    u32::from_str_radix(&crate::contract::digest(content)[..8], 16).unwrap_or_default().max(1)
}

impl Lists {
    /// Takes in what is known `now`, and gives the lists that have changed. A client with a process or a
    /// session of its own hears of the server's changes from there.
    pub fn update(&mut self, now: Self, has_own_server: bool) -> Vec<List> {
        let replace = |old: &mut u32, new| new != 0 && ![0, new].contains(&std::mem::replace(old, new));
        let has_changed = |list: &List| {
            let at = *list as usize;
            let by_server = replace(&mut self.server[at], now.server[at]) && !has_own_server;
            let by_policy = replace(&mut self.policy[at], now.policy[at]);
            by_server || (by_policy && (self.server[at] != 0 || *list == List::Tools))
        };
        List::ALL.into_iter().filter(has_changed).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_changed_only_if_it_is_known_both_before_and_after() {
        let mut seen = Lists { server: [1, 0, 1], policy: [1; 3] };
        let mut update = |server, policy, is_own| seen.update(Lists { server, policy }, is_own);
        assert_eq!(update([0, 0, 1], [1; 3], false), []);
        assert_eq!(update([2, 0, 1], [1; 3], false), [List::Tools]);
        assert_eq!(update([2, 0, 1], [2; 3], false), [List::Tools, List::Resources]);
        assert_eq!(update([2, 1, 1], [2; 3], false), []);
        assert_eq!(update([3, 1, 1], [2, 3, 2], true), [List::Prompts]);
    }
}
