//! Turning the spec into a revision. The registry is asked once, and the revision keeps its answer.

use crate::api::names::StoredKind;
use crate::api::{Candidate, MCPServerSpec, Phase, PullPolicy, Revision, RolloutState};
use crate::contract::digest;
use crate::controller::plan::children::{INSTALL_PACKAGE, SERVER, literal};
use crate::controller::plan::image::Image;
use crate::controller::plan::image_name::{Reference, is_digest};
use crate::controller::plan::pods::Replica;
use crate::controller::plan::problem::Problem;
use crate::controller::plan::revision_store::RevisionStore;

pub fn workload_digest(spec: &MCPServerSpec) -> String {
    digest(spec.workload().to_string().as_bytes())
}

/// The number of the spec's revision, or why it cannot have one yet. `known` is the one that it has so far.
pub fn register(
    spec: MCPServerSpec,
    known: Option<u32>,
    image: Option<&Result<Image, String>>,
    state: &mut RolloutState,
    store: &mut RevisionStore,
) -> Result<u32, Problem> {
    let (written, pin) = (workload_digest(&spec), spec.rollout.pin_revision);
    let spec = match (image, known) {
        (Some(Ok(image)), _) => completed(spec, image),
        (_, Some(number)) => return Ok(number),
        (Some(Err(cause)), None) if spec.needs_entrypoint() => {
            let message = format!(
                "The entrypoint of {} cannot be read: {cause}. With spec.command set, such as [node, server.js], it is not needed",
                spec.image
            );
            return Err(Problem::new("ImageUnreadable", message));
        }
        (_, None) => spec,
    };
    if spec.needs_entrypoint() {
        return Err(Problem::new("CannotStart", "The image names no program to run: set spec.command"));
    }
    let revision = Revision { written, ..describe(&spec) };
    store.add(StoredKind::Workload, &revision.workload, &spec.workload());
    Ok(state.register(revision, pin))
}

/// Gives a revision on its first trial the digest that its pod's node pulled, if the registry gave none. The
/// trial then begins again with that.
pub fn pin_to_pulled(
    candidate: &Candidate,
    pods: &[&Replica],
    state: &mut RolloutState,
    store: &mut RevisionStore,
) -> Option<()> {
    let revision = state.history.iter_mut().find(|it| it.number == candidate.release.revision)?;
    let is_open = lacks_digest(&revision.image) && !revision.has_passed && candidate.phase == Phase::Trial;
    let wanted = Reference::parse(&revision.image).filter(|_| is_open)?;
    // An image that was loaded onto the node has no digest, or one under a name that no registry has.
    let statuses = pods
        .iter()
        .flat_map(|it| it.containers())
        .filter(|it| [SERVER, INSTALL_PACKAGE].contains(&&*it.name));
    let pulled = statuses
        .filter_map(|it| Reference::parse(it.image_id.trim_start_matches("docker-pullable://")))
        .find(|it| {
            (&it.registry, &it.repository) == (&wanted.registry, &wanted.repository) && is_digest(&it.version)
        })?;
    let spec =
        completed(store.workload(&revision.workload)?, &Image { digest: pulled.version, entrypoint: None });
    (revision.workload, revision.image) = (workload_digest(&spec), spec.image.clone());
    store.add(StoredKind::Workload, &revision.workload, &spec.workload());
    Some(())
}

/// An image on `localhost` is meant to be whatever the node has.
pub fn lacks_digest(image: &str) -> bool {
    Reference::parse(image).is_some_and(|it| !is_digest(&it.version) && !it.is_local())
}

/// The entry in history for a workload, but for its number and what became of it.
pub fn describe(workload: &MCPServerSpec) -> Revision {
    Revision {
        written: workload_digest(workload),
        workload: workload_digest(workload),
        image: workload.image.clone(),
        package: workload.package.as_ref().map(|package| package.requirement().into()),
        remote: workload.remote.as_ref().map(|remote| remote.location().into()),
        ..Revision::default()
    }
}

/// Whether some answer of the registry would have turned the `written` spec into this workload.
pub fn stands_for(workload: &MCPServerSpec, written: &MCPServerSpec) -> bool {
    let mut undone = workload.clone();
    if workload.image.strip_prefix(&written.image).is_some_and(|rest| rest.starts_with('@')) {
        undone.image.clone_from(&written.image);
    }
    if written.needs_entrypoint() && workload.args.is_empty() && workload.command.ends_with(&written.args) {
        (undone.command, undone.args) = (Vec::new(), written.args.clone());
    }
    undone.workload() == written.workload()
}

/// The spec with the image's digest, and with a `command` that does what the container would have done.
pub fn completed(mut spec: MCPServerSpec, image: &Image) -> MCPServerSpec {
    if let Some(entrypoint) = &image.entrypoint {
        let given = std::mem::take(&mut spec.args);
        let args =
            if given.is_empty() { entrypoint.cmd.iter().map(|word| literal(word)).collect() } else { given };
        spec.command = entrypoint.entrypoint.iter().map(|word| literal(word)).chain(args).collect();
    }
    // An image that is never pulled is the node's own, whatever the registry has under its name.
    if !spec.image.contains('@') && spec.image_pull_policy != Some(PullPolicy::Never) {
        spec.image = format!("{}@{}", spec.image, image.digest);
    }
    spec
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::plan::image::Entrypoint;
    use crate::testing::server;

    fn with_image(fields: &str, entrypoint: &str, cmd: &str) -> MCPServerSpec {
        let words = |text: &str| text.split_whitespace().map(String::from).collect();
        let entrypoint = Some(Entrypoint { entrypoint: words(entrypoint), cmd: words(cmd) });
        completed(server(fields).spec, &Image { digest: "sha256:1".into(), entrypoint })
    }

    #[test]
    fn args_replace_the_images_cmd_and_only_they_may_name_variables() {
        for (args, entrypoint, cmd, expected) in [
            ("", "node app", "stdio", "node app stdio"),
            ("x", "node app", "stdio", "node app x"),
            ("", "", "run it", "run it"),
            ("x", "", "run it", "x"),
            ("$(A)", "sh $(pwd)", "", "sh $$(pwd) $(A)"),
            ("", "", "", ""),
        ] {
            let spec = with_image(&format!("{{image: i, args: [{args}]}}"), entrypoint, cmd);
            assert_eq!([spec.command, spec.args].concat().join(" "), expected);
        }
    }

    #[test]
    fn the_digest_is_added_unless_one_is_given_or_the_image_is_never_pulled() {
        let images = ["image: i:1", "image: i@sha256:2", "{image: i, imagePullPolicy: Never}"];
        assert_eq!(
            images.map(|fields| with_image(fields, "e", "").image),
            ["i:1@sha256:1", "i@sha256:2", "i"]
        );
    }
}
