//! What a revision learns from its first pod, so that later pods run the same.

use super::*;

const PACKAGE: &str = "package: {npm: a@1.0.0}, replicas: 3";
const PULLED: &str =
    "docker.io/library/i@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

fn locks(world: &World) -> Vec<&str> {
    let all = world.objects.iter().filter(|((_, name), _)| names::is_lock(&world.server, name));
    all.map(|(_, it)| it["data"]["lock"].as_str().unwrap()).collect()
}

#[test]
fn no_second_pod_starts_before_the_first_ones_versions_are_stored() {
    let mut world = World { package_lock: Some("first"), ..World::new(PACKAGE) };
    let seen = [(); 3].map(|()| {
        world.reconcile();
        let replicas = &world.object(Kind::Deployment, "inventory").unwrap()["spec"]["replicas"];
        format!("{replicas} {:?} {}", locks(&world), world.summary())
    });
    assert_eq!(seen, ["1 [] Trial 1", r#"1 ["first"] Trial 1"#, r#"3 ["first"] good 1"#]);

    for (arguments, lock, kept) in [("b", "second", 2), (BROKEN, "third", 2)] {
        world.package_lock = Some(lock);
        world.edit(&format!("package: {{npm: a@1.0.0}}, args: [{arguments}]"));
        world.settle();
        assert_eq!(locks(&world), ["first", "second"][..kept]);
    }
    assert!(world.outcome.warnings.concat().contains("may have installed other versions"));
}

#[test]
fn an_installer_that_makes_no_lock_holds_nothing_up() {
    assert_eq!(World::after(&[PACKAGE]).summary(), "good 1");
}

#[test]
fn a_revision_takes_the_digest_that_its_node_pulled_or_gets_a_warning() {
    let imported = PULLED.replace("library/i", "library/import-1").leak();
    for (image_id, is_pinned) in [(PULLED, true), (imported, false), ("sha256:0123", false)] {
        let mut world = World { image_id, ..World::new("") };
        world.settle();
        let (history, template) = (world.state().history, world.template().unwrap());
        assert_eq!((history.len(), &*world.summary()), (1, "good 1"));
        assert_eq!(children::server_image(&template), Some(if is_pinned { &PULLED[18..] } else { "i" }));
        assert_eq!(world.outcome.warnings.concat().contains("The digest of i is not known"), !is_pinned);
    }
}

#[test]
fn a_revision_that_is_tried_in_place_also_begins_with_one_pod() {
    let mut world = World { package_lock: Some("first"), ..World::new(PACKAGE) };
    world.settle();
    world.edit(&format!("{PACKAGE}, args: [b], rollout: {{strategy: Recreate}}"));
    let replicas = [(); 5].map(|()| {
        world.reconcile();
        world.object(Kind::Deployment, "inventory").unwrap()["spec"]["replicas"].clone()
    });
    assert_eq!(replicas, [3, 1, 1, 3, 3]);
}

#[test]
fn the_versions_of_an_upgrade_that_failed_are_not_kept_for_a_revision_that_had_none() {
    let mut world = World { package_lock: Some("newer"), ..World::new("package: {npm: a@1.0.0}") };
    for (adapter, kept) in [(UNLOCKED, 0), (BROKEN, 0), ("sound", 1), (BROKEN, 1)] {
        world.installation = Installation::with_flags(&format!("--adapter-image={adapter}"));
        world.settle();
        assert_eq!(locks(&world).len(), kept, "{adapter}");
    }
}
