//! Turning the spec into a revision. The registry is asked once, and the revision keeps its answer.

use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::{Api, ResourceExt};

use crate::api::names::{self, StoredKind};
use crate::api::{MCPServerSpec, PullPolicy, Revision, RolloutState};
use crate::contract::digest;
use crate::controller::children::{Kind, literal};
use crate::controller::pass::Pass;
use crate::controller::problem::{Problem, StepError};
use crate::controller::registry::{Image, Question};

pub fn workload_digest(spec: &MCPServerSpec) -> String {
    digest(spec.workload().to_string().as_bytes())
}

impl Pass<'_> {
    pub(super) fn written(&self) -> MCPServerSpec {
        self.context.shared.installation.with_runtime(&self.server.spec)
    }

    /// The number of the spec's revision, or why it cannot have one yet.
    pub(super) async fn enrol(
        &mut self,
        state: &mut RolloutState,
    ) -> Result<Result<u32, Problem>, StepError> {
        let spec = self.written();
        let written = workload_digest(&spec);
        let known = match state.written_as(&written).map(|revision| revision.number) {
            Some(number) => self.workload(state, number).await?.map(|_| number),
            None => None,
        };
        let is_retry = self.server.status.as_ref().is_some_and(|it| it.observed_retry != self.server.retry());
        if let Some(number) = known.filter(|_| !is_retry) {
            return Ok(Ok(number));
        }

        let question = Question {
            image: spec.image.clone(),
            wants_entrypoint: spec.needs_entrypoint(),
            architecture: spec.pod.node_selector.get("kubernetes.io/arch").cloned(),
            pull_secrets: self.pull_secrets(&spec).await?,
        };
        let spec = match (self.context.shared.registries.ask(question, is_retry).await, known) {
            (Ok(image), _) => completed(spec, &image),
            (Err(_), Some(number)) => return Ok(Ok(number)),
            (Err(_), None) if !spec.needs_entrypoint() => spec,
            (Err(cause), None) => {
                let message = format!(
                    "The entrypoint of {} cannot be read: {cause}. With spec.command set, such as [node, server.js], it is not needed",
                    spec.image
                );
                return Ok(Err(Problem::new("ImageUnreadable", message)));
            }
        };
        if spec.needs_entrypoint() {
            return Ok(Err(Problem::new(
                "CannotStart",
                "The image names no program to run: set spec.command",
            )));
        }
        let workload = workload_digest(&spec);
        let revision = Revision {
            written,
            workload: workload.clone(),
            image: spec.image.clone(),
            package: spec.package.as_ref().map(|package| package.requirement().into()),
            ..Revision::default()
        };
        let number = state.enrol(revision, self.server.spec.rollout.pin_revision);
        self.store(StoredKind::Workload, &workload, number, &spec.workload()).await?;
        Ok(Ok(number))
    }

    /// The Docker configurations that the kubelet will have: the pod's, or else its account's.
    async fn pull_secrets(&mut self, spec: &MCPServerSpec) -> Result<Vec<Vec<u8>>, StepError> {
        let (client, namespace) = (&self.context.client, self.server.namespace().unwrap_or_default());
        let own = spec.pod.image_pull_secrets.iter().map(|it| &it.name);
        let mut wanted =
            Vec::from_iter(own.chain(&self.context.shared.installation.adapter_pull_secret).cloned());
        if let Some(name) =
            spec.pod.service_account_name.as_ref().filter(|it| wanted.is_empty() && names::is_possible(it))
        {
            let account = Api::<ServiceAccount>::namespaced(client.clone(), &namespace).get_opt(name).await?;
            wanted
                .extend(account.and_then(|it| it.image_pull_secrets).into_iter().flatten().map(|it| it.name));
        }
        let mut found = Vec::new();
        wanted.retain(|name| names::is_possible(name));
        for name in wanted {
            let secret = Api::<Secret>::namespaced(client.clone(), &namespace).get_opt(&name).await?;
            let mut data = secret.and_then(|secret| secret.data).unwrap_or_default();
            found.extend(data.remove(".dockerconfigjson").or(data.remove(".dockercfg")).map(|it| it.0));
            self.memory.references.insert((Kind::Secret, name));
        }
        Ok(found)
    }
}

/// The spec with the image's digest, and with a `command` that does what the container would have done.
fn completed(mut spec: MCPServerSpec, image: &Image) -> MCPServerSpec {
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
    use crate::controller::registry::Entrypoint;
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
