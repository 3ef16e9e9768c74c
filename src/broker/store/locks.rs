//! A lock for each name, which takes memory only while someone has it or waits for it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Default)]
pub struct Locks(parking_lot::Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl Locks {
    pub async fn lock(&self, name: &str) -> OwnedMutexGuard<()> {
        self.named(name).lock_owned().await
    }

    fn named(&self, name: &str) -> Arc<Mutex<()>> {
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|_, lock| lock.strong_count() > 0);
        }
        let lock = all.get(name).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(name.into(), Arc::downgrade(&lock));
        lock
    }
}
