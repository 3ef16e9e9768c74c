//! What moves the approved tools under `toolDrift: Hide`, and what does not.

use super::*;
use crate::contract::Tool;

fn tools(description: &str) -> Toolset {
    Toolset([("echo".into(), Tool::of(&json!({"description": description})))].into())
}

impl World {
    fn hiding(&mut self, fields: &str, rollout: &str) -> &mut Self {
        self.edit(&format!("{fields} rollout: {{toolDrift: Hide, {rollout}}}"));
        self.settle();
        self
    }

    fn approves(&self, description: &str) -> bool {
        let (state, digest) = (self.state(), tools(description).digest());
        let name = names::stored(&self.server, names::StoredKind::Tools, &digest);
        rollout::good_tools(&state) == Some(&digest) && self.object(Kind::ControllerRevision, &name).is_some()
    }
}

fn drifted() -> World {
    let mut world = World { tools: Some(tools("first")), ..World::new("") };
    assert!(world.hiding("", "").approves("first"));
    (world.tools, world.is_hiding) = (Some(tools("second")), true);
    assert!(world.hiding("", "").approves("first"));
    assert!(
        world
            .outcome
            .warnings
            .iter()
            .any(|it| it.contains("is hidden") && it.contains(&tools("second").digest()))
    );
    world
}

#[test]
fn only_the_digest_of_what_is_listed_approves_it() {
    let mut world = drifted();
    assert!(world.hiding("", &format!("approvedTools: '{}'", tools("third").digest())).approves("first"));
    assert!(world.hiding("", &format!("approvedTools: '{}'", tools("second").digest())).approves("second"));
    assert!(
        world.hiding("", "").approves("second") && !world.outcome.warnings.concat().contains("is hidden")
    );
}

#[test]
fn a_restart_passes_and_approves_nothing() {
    let mut world = drifted();
    world.installation = Installation::with_flags("--adapter-image new");
    assert!(world.hiding("", "toolChanges: Frozen").approves("first"));
    assert!(world.summary() == "good 1" && world.template().unwrap().to_string().contains("\"new\""));
}

#[test]
fn a_new_revision_brings_its_tools_only_while_nothing_is_hidden() {
    let mut world = drifted();
    assert!(world.hiding("args: [a],", "").approves("first") && world.summary() == "good 2");
    world.is_hiding = false;
    assert!(world.hiding("args: [b],", "").approves("second") && world.summary() == "good 3");
    assert!(world.hiding("args: [b],", "pinRevision: 1").approves("first") && world.summary() == "good 1");
}

#[test]
fn a_server_that_lists_nothing_stalls_until_it_does() {
    let mut world = World { tools: None, ..World::new("") };
    assert_eq!(world.hiding("", "").summary(), "Trial 1, ToolsUnlisted");
    world.edit("");
    world.settle();
    assert_eq!(world.hiding("", "").summary(), "good 1, ToolsUnlisted");
    world.tools = Some(tools("first"));
    assert!(world.hiding("", "").approves("first") && world.summary() == "good 1");
}
