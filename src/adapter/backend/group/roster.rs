//! The members that the policy names, and which of them a name leads to.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch::Receiver;
use tokio::time::timeout;

use super::announce::Announcer;
use super::member::Member;
use super::names::{Kind, split};
use super::watch;
use crate::adapter::core::limits;
use crate::adapter::core::live_policy::{InForce, LivePolicy};
use crate::contract;

#[derive(Default)]
pub struct Roster {
    pub in_force: InForce,
    /// By prefix.
    members: BTreeMap<String, Arc<Member>>,
}

impl Roster {
    /// The gateway, as `NAMESPACE/NAME`.
    pub fn name(&self) -> &str {
        self.in_force.policy.group.as_ref().map_or("", |group| &group.name)
    }

    pub fn in_use(&self) -> impl Iterator<Item = &Arc<Member>> {
        self.members.values().filter(|member| member.is_in_use())
    }

    /// Whether a tap leaves out this member's messages or, with none, those of any.
    pub fn is_untappable(&self, member: Option<&str>) -> bool {
        let mut all = self.in_force.policy.group.iter().flat_map(|group| &group.members);
        all.any(|it| it.is_untappable && member.is_none_or(|name| name == it.name))
    }

    pub fn with_prefix(&self, prefix: &str) -> Option<&Arc<Member>> {
        self.members.get(prefix)
    }

    /// The member, and its own name for the thing. Whatever has no member's prefix is for the one that has none.
    pub fn route(&self, kind: Kind, name: &str) -> Option<(&Arc<Member>, String)> {
        let by_prefix = split(kind, name).and_then(|(prefix, own)| Some((self.with_prefix(prefix)?, own)));
        by_prefix.or_else(|| Some((self.with_prefix("").filter(|_| kind != Kind::Task)?, name.into())))
    }
}

/// Follows the policy when it is asked, so that no request sees a new policy with the old members.
pub struct LiveRoster {
    policy: LivePolicy,
    announcer: Arc<Announcer>,
    current: Mutex<(Receiver<InForce>, Arc<Roster>)>,
}

impl LiveRoster {
    pub fn new(policy: LivePolicy, announcer: Arc<Announcer>) -> Self {
        let mut changes = policy.subscribe();
        changes.mark_changed();
        Self { policy, announcer, current: Mutex::new((changes, Arc::default())) }
    }

    pub fn now(&self) -> Arc<Roster> {
        let (changes, roster) = &mut *self.current.lock();
        if changes.has_changed().unwrap_or_default() {
            let in_force = changes.borrow_and_update().clone();
            *roster = Arc::new(self.after(roster, in_force));
        }
        roster.clone()
    }

    /// A member that has not changed keeps its connections and its lists.
    fn after(&self, old: &Roster, in_force: InForce) -> Roster {
        let (mut new, mut left) = (Roster { in_force, members: BTreeMap::new() }, old.members.clone());
        let is_the_same_gateway = old.name() == new.name() && old.in_force.keys == new.in_force.keys;
        for spec in new.in_force.policy.clone().group.iter().flat_map(|group| &group.members) {
            // A new member ends the calls of the old one, which is too much for this setting.
            let spec = &contract::Member { is_untappable: false, ..spec.clone() };
            let is_kept = is_the_same_gateway && left.get(&spec.prefix).is_some_and(|it| it.spec == *spec);
            let member = is_kept.then(|| left.remove(&spec.prefix)).flatten().unwrap_or_else(|| {
                let member = Member::new(spec.clone(), &new.in_force.keys, &self.policy);
                if member.is_in_use() {
                    watch::spawn(member.clone(), new.name(), self.announcer.clone());
                }
                member
            });
            new.members.insert(spec.prefix.clone(), member);
        }
        for member in left.values() {
            member.retired.cancel();
        }
        new
    }

    /// Follows the policy even with no requests, for ever.
    pub async fn follow(&self) {
        let mut changes = self.policy.subscribe();
        loop {
            for member in self.now().in_use() {
                member.close_old_connections();
            }
            _ = timeout(limits::KEEP_ALIVE, changes.changed()).await;
        }
    }
}
