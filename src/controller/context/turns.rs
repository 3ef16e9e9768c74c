//! A server and a gateway of one name would have the same children, so they never have a pass at once.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use tokio::sync::{Mutex, OwnedMutexGuard};

type Turn = Weak<Mutex<()>>;

/// By namespace and name.
#[derive(Default)]
pub struct Turns(parking_lot::Mutex<HashMap<(String, String), Turn>>);

impl Turns {
    pub async fn take(&self, namespace: String, name: String) -> OwnedMutexGuard<()> {
        let turn = {
            let mut all = self.0.lock();
            all.retain(|_, turn| turn.strong_count() > 0);
            let place = all.entry((namespace, name)).or_default();
            let turn = place.upgrade().unwrap_or_default();
            *place = Arc::downgrade(&turn);
            turn
        };
        turn.lock_owned().await
    }
}
