//! Which servers are moving to a new adapter.

use std::collections::HashSet;

use parking_lot::Mutex;

const UPGRADES_AT_ONCE: usize = 3;

/// By the server's UID.
#[derive(Default)]
pub struct UpgradeSlots(Mutex<HashSet<String>>);

impl UpgradeSlots {
    /// Whether the server has a slot, or could take one.
    pub fn has_room_for(&self, uid: &str) -> bool {
        let slots = self.0.lock();
        slots.len() < UPGRADES_AT_ONCE || slots.contains(uid)
    }

    pub fn set(&self, uid: &str, is_upgrading: bool) {
        if is_upgrading {
            self.0.lock().insert(uid.into());
        } else {
            self.0.lock().remove(uid);
        }
    }
}
