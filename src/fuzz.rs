//! What must hold of each parser, whatever its input. `fuzz/run` searches for an input that breaks it.

use kube::api::DynamicObject;
use serde_json::Value;

use crate::api::{Reading, ResourceKind};
use crate::contract::{Catalogue, Identity, Policy, Report};
use crate::{adapter, broker, cli};

/// Gives the input to every parser, and panics if one of them is wrong about it.
pub fn fuzz(input: &[u8]) {
    adapter::fuzz::fuzz(input);
    _ = Catalogue::unpack(input);
    let Ok(text) = str::from_utf8(input) else { return };
    broker::fuzz::fuzz(text);
    cli::import::fuzz::fuzz(text);
    assert!(Identity::of_caller(text).is_none_or(|it| it.caller() == text));
    if let Ok(policy) = Policy::parse(text) {
        let written = serde_json::to_string(&policy).expect("it is plain data");
        assert!(Policy::parse(&written).is_ok_and(|again| again == policy));
    }
    if let Ok(Value::Object(members)) = serde_json::from_str(text) {
        Report::read(&members);
        for kind in ResourceKind::ALL {
            _ = Reading::of(&DynamicObject::new("a", &kind.resource()).data(members.clone().into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::fuzz;
    use crate::testing::seeded;

    /// One input on each line, with `\r` and `\n` written so. An input that `fuzz/run` finds belongs there.
    fn seeds() -> Vec<Vec<u8>> {
        include_str!("../fuzz/seeds.txt")
            .lines()
            .map(|line| line.replace("\\r", "\r").replace("\\n", "\n").into())
            .collect()
    }

    #[test]
    fn every_seed_holds() {
        for seed in seeds() {
            fuzz(&seed);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn so_does_a_seed_with_one_byte_changed(mut seed in prop::sample::select(seeds()), at: prop::sample::Index, byte: u8) {
            *at.get_mut(&mut seed) = byte;
            fuzz(&seed);
        }
    }
}
