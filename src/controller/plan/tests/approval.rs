//! Only approved code starts. Here an image is signed if its digest has that word.

use super::*;

fn digest(word: &str) -> Result<Image, String> {
    Ok(Image { digest: word.into(), entrypoint: None })
}

#[test]
fn each_image_must_be_signed_and_each_package_listed() {
    let (keys, list) = ("--image-keys=k", r#"--approved-packages=["npm:@a/*","pypi:b","pypi:c==1"]"#);
    for (flags, spec, answer, is_approved) in [
        ("", "image: i", digest("other"), true),
        (keys, "image: i", digest("signed"), true),
        (keys, "image: i", digest("other"), false),
        (keys, "image: i, rollout: {pinRevision: 1}", digest("other"), false),
        (keys, "image: i", Err("down".into()), false),
        (keys, "image: signed, imagePullPolicy: Never", digest("signed"), false),
        (keys, "image: i, pod: {extraContainers: [{name: a, image: a@signed}]}", digest("signed"), true),
        (keys, "image: i, pod: {initContainers: [{name: a, image: 'signed:1'}]}", digest("signed"), false),
        (keys, "image: i, volumes: [{name: a, image: {reference: a@other}}]", digest("signed"), false),
        (keys, "package: {pypi: b==1}", digest("signed"), false),
        (&format!("{keys} {list}"), "package: {pypi: b==1}", digest("other"), true),
        (&format!("{keys} {list}"), "package: {pypi: b==1}, image: own", digest("other"), false),
        (&format!("{keys} {list}"), "image: 'docker.io/library/node:22-slim'", digest("other"), false),
        (list, "package: {npm: '@a/x@1.0.0', with: ['@a/y']}", digest("other"), true),
        (list, "package: {npm: '@a/x@1.0.0', with: [b]}", digest("other"), false),
        (list, "package: {pypi: 'b[x]==2', with: [c==1]}", digest("other"), true),
        (
            &format!("{keys} {list}"),
            "package: {pypi: b==1}, image: 'docker.io/library/python:3.13-slim@other'",
            digest("other"),
            false,
        ),
        (list, "package: {pypi: bb==2}, rollout: {pinRevision: 1}", digest("other"), false),
        (list, "package: {pypi: bb==2}", digest("other"), false),
        (list, "package: {pypi: c==2}", digest("other"), false),
    ] {
        let mut world =
            World { installation: Installation::with_flags(flags), image: answer, ..World::new("") };
        world.server.spec = server(&format!("{{command: [c], {spec}}}")).spec;
        world.settle();
        assert_eq!(world.template().is_some(), is_approved, "{flags} {spec}: {}", world.summary());
    }
}

#[test]
fn what_serves_goes_on_and_neither_an_edit_nor_a_pin_starts_what_is_not_approved() {
    let mut world = World { image: digest("other"), ..World::new("") };
    for fields in ["", "args: [2]"] {
        world.edit(fields);
        world.settle();
    }
    world.installation = Installation::with_flags("--image-keys=k --adapter-image=next");
    world.settle();
    assert!(world.template().unwrap().to_string().contains("next"));
    assert!(world.outcome.warnings.concat().contains("would not be admitted today"));

    for fields in
        ["", "args: [3]", "args: [2], rollout: {pinRevision: 1}", "args: [3], rollout: {pinRevision: 3}"]
    {
        world.edit(fields);
        assert_eq!((world.reconcile(), &*world.summary()), (vec![], "good 2, NotApproved"), "{fields}");
    }
    world.image = digest("signed");
    world.edit("args: [3]");
    world.settle();
    assert_eq!(world.summary(), "good 3");
}

#[test]
fn a_candidate_from_before_the_keys_gets_no_pod() {
    let mut world = World { image: digest("other"), ..World::new("") };
    world.settle();
    world.edit("args: [2]");
    world.reconcile();
    assert!(world.state().candidate.is_some());
    world.installation = Installation::with_flags("--image-keys=k");
    world.reconcile();
    assert_eq!(world.object(Kind::Deployment, "inventory-mcp-trial"), None);
    assert_eq!(world.summary(), "good 1, NotApproved");
}
