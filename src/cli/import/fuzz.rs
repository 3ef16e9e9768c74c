//! What must hold of `import`, whatever the file.

use std::collections::BTreeSet;

use super::{entries, launch, manifest};
use crate::api::names;

/// Each server is left out, or gets a name that Kubernetes takes.
pub fn fuzz(text: &str) {
    for mut entry in entries(text).unwrap_or_default() {
        let target =
            manifest::Target { name: manifest::free_name(&entry.name, &BTreeSet::new()), namespace: None };
        let built = launch::find(&mut entry, &Default::default())
            .and_then(|it| manifest::build(&target, it, &mut entry));
        assert!(built.is_err() || names::is_possible(&target.name));
    }
}
