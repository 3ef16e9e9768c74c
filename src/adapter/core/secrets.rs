//! The credentials that this process holds, so that a tap can take them out of what a server says.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// No credential is shorter. A shorter value, such as a tenant's name, would blot out ordinary text.
const SHORTEST: usize = 8;

pub type Secrets = Arc<[Arc<str>]>;

struct Held {
    /// How many hold each.
    counts: BTreeMap<Arc<str>, usize>,
    /// All of them, until they change.
    listed: Option<Secrets>,
}

static HELD: Mutex<Held> = Mutex::new(Held { counts: BTreeMap::new(), listed: None });

/// Has a credential count as held until it is dropped.
pub struct Concealed(Arc<str>);

impl Concealed {
    pub fn new(secret: &str) -> Self {
        let (held, secret) = (&mut *HELD.lock(), Arc::<str>::from(secret));
        *held.counts.entry(secret.clone()).or_default() += 1;
        held.listed = None;
        Self(secret)
    }
}

impl Drop for Concealed {
    fn drop(&mut self) {
        let held = &mut *HELD.lock();
        if let Some(count) = held.counts.remove(&self.0).filter(|count| *count > 1) {
            held.counts.insert(self.0.clone(), count - 1);
        }
        held.listed = None;
    }
}

pub fn held() -> Secrets {
    let Held { counts, listed } = &mut *HELD.lock();
    listed.get_or_insert_with(|| counts.keys().filter(|it| !it.is_empty()).cloned().collect()).clone()
}

/// What may be a credential in a header or a URL's query: all of it, and each part, as after `Bearer` or `key=`.
pub fn parts_of(value: &str) -> impl Iterator<Item = &str> {
    std::iter::once(value).chain(value.split([' ', '=', '&', ';', ','])).filter(|it| it.len() >= SHORTEST)
}
