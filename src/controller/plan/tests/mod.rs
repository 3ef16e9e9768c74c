//! The plans, against a cluster that is only a map of objects.

mod approval;
mod failures;
mod hiding;
mod members;
mod pinning;
mod policy;
mod recovery;
mod remote;
mod scaling;
mod sign_in;
mod stored;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::children::{self, Installation, Kind, ROLLOUT_FILE};
use super::problem::REJECTED;
use super::*;
use crate::api::{MCPServer, MCPServerStatus, RolloutState, ToolSummary, names};
use crate::contract::{CheckResults, Fault, Keys, Report, Signer, Toolset, digest};
use crate::testing::server;

/// A pod whose template has this word makes no lock for its package.
const UNLOCKED: &str = "unlocked";
/// A check fails on a pod whose template has this word.
const BROKEN: &str = "broken";

fn is_stored(write: &str) -> bool {
    ["Template", "Tools", "Workload"].iter().any(|kind| write[1..].starts_with(kind))
}

#[derive(Clone)]
struct World {
    server: MCPServer,
    installation: Installation,
    signer: Signer,
    objects: BTreeMap<(Kind, String), Value>,
    /// The objects whose writes the API server refuses.
    refused: Vec<(Kind, &'static str)>,
    /// One more write that fails, or the policy's if none is given, and how.
    failing: Option<(Option<Write>, Problem)>,
    /// The writes of the last reconcile that changed something.
    made: Vec<Write>,
    /// The children that have no owner.
    orphans: Vec<String>,
    is_pod_refused: bool,
    /// What each pod's installer found, and what its node says that it pulled.
    package_lock: Option<&'static str>,
    image_id: &'static str,
    /// What the registry says of any image.
    image: Result<Image, String>,
    /// What every pod lists, if it does, and whether its adapter hides some of that.
    tools: Option<Toolset>,
    is_hiding: bool,
    /// Why no pod's remote server answers.
    outage: Option<Fault>,
    has_slot: bool,
    now: Now,
    outcome: RolloutOutcome,
}

impl World {
    /// The server `inventory`, with nothing done about it yet.
    fn new(fields: &str) -> Self {
        let mut world = Self {
            server: server("{}"),
            installation: Installation::with_flags(""),
            signer: Keys([("tls.key".into(), vec![1])].into()).signer(),
            objects: BTreeMap::new(),
            refused: Vec::new(),
            failing: None,
            made: Vec::new(),
            orphans: Vec::new(),
            is_pod_refused: false,
            package_lock: None,
            image_id: "",
            image: Err("there is none".into()),
            tools: Some(Toolset::default()),
            is_hiding: false,
            outage: None,
            has_slot: true,
            now: Now { time: Timestamp::UNIX_EPOCH, instant: Instant::now() },
            outcome: RolloutOutcome::default(),
        };
        world.edit(fields);
        world
    }

    /// After each of these specs in turn has had its verdict.
    fn after(specs: &[&str]) -> Self {
        let mut world = Self::new("");
        for fields in specs {
            world.edit(fields);
            world.settle();
        }
        world
    }

    fn edit(&mut self, fields: &str) {
        let image = if fields.contains("remote:") { "" } else { "image: i, command: [c]," };
        self.server.spec = server(&format!("{{{image} {fields}}}")).spec;
    }

    fn state(&self) -> RolloutState {
        self.server.status.clone().unwrap_or_default().rollout
    }

    fn settle(&mut self) {
        for _ in 0..8 {
            self.reconcile();
        }
    }

    fn object(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.objects.get(&(kind, name.into()))
    }

    fn template(&self) -> Option<Value> {
        Some(self.object(Kind::Deployment, "inventory")?["spec"]["template"].clone())
    }

    /// Each Deployment has one pod, which is ready at once.
    fn pods(&self) -> Pods {
        let of = |name| {
            Vec::from_iter(self.object(Kind::Deployment, name).map(|deployment| {
                let mut pod = deployment["spec"]["template"].clone();
                let container = json!({"name": "server", "image": "", "imageID": self.image_id, "ready": true, "restartCount": 0});
                pod["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [container]});
                let lock = self.package_lock.filter(|_| !pod.to_string().contains(UNLOCKED));
                let hidden = Vec::from_iter(self.is_hiding.then(String::new));
                let tools = self.tools.as_ref().filter(|it| !it.0.is_empty());
                let report = Report {
                    package_lock: lock.map(|it| digest(it.as_bytes())),
                    tools: tools.map(|it| ToolSummary { count: 0, digest: it.digest(), names: Vec::new(), read_only: Vec::new(), hidden }),
                    fault: self.outage.clone(),
                    outage: self.outage.is_some(),
                    ..Report::default()
                };
                let pod = Arc::new(serde_json::from_value(pod).unwrap());
                Replica { pod, report: Some(Arc::new(report)), has_just_reported: true }
            }))
        };
        Pods { serving: of("inventory"), trial: of("inventory-mcp-trial") }
    }

    fn remains(&self) -> Remains {
        let stored = self.objects.iter().filter_map(|((_, name), object)| {
            Some(StoredRevision {
                kind: names::stored_kind(&self.server, name)?,
                number: serde_json::from_value(object["revision"].clone()).unwrap(),
                text: object["data"]["json"].as_str().unwrap().into(),
            })
        });
        let copy = self.object(Kind::ConfigMap, "inventory-mcp-rollout");
        Remains {
            copy: copy.map(|it| it["data"][ROLLOUT_FILE].as_str().unwrap().into()),
            template: self.template(),
            stored: stored.collect(),
            approved: BTreeMap::new(),
        }
    }

    fn observe<'w>(&'w self, state: &'w RolloutState, pods: &'w Pods) -> Observed<'w> {
        let mut observed = Observed::new(&self.server, &self.installation, &self.signer, state, pods);
        let existing = |(kind, name): &(Kind, String)| ExistingChild {
            kind: *kind,
            name: name.clone(),
            uid: None,
            is_deletable: true,
            tools: None,
            is_owned: !self.orphans.contains(name),
            lock: self.objects[&(*kind, name.clone())]["metadata"]["annotations"][children::LOCK_ANNOTATION]
                .as_str()
                .map(String::from),
        };
        observed.children = self.objects.keys().map(existing).collect();
        for (kind, digest) in observed.revisions_needed() {
            if let Some(it) =
                self.object(Kind::ControllerRevision, &names::stored(&self.server, kind, digest))
            {
                observed.revisions.insert(kind, it["data"]["json"].as_str().unwrap());
            }
        }
        observed.image = observed.needs_image().then(|| self.image.clone());
        let is_signed = |image: String| (image.clone(), Ok(image.contains("signed")));
        observed.signatures =
            observed.to_verify().into_iter().flat_map(|(_, images)| images).map(is_signed).collect();
        observed.lock = observed.to_lock().and_then(|(_, name)| Some((name, self.package_lock?.into())));
        let deployment = self.object(Kind::Deployment, "inventory");
        observed.has_handed_over = deployment.is_some_and(|it| it["spec"]["replicas"].is_null());
        observed.deployment = deployment
            .filter(|_| observed.needs_deployment())
            .map(|it| serde_json::from_value(it.clone()).unwrap());
        observed.checked = observed.to_check().map(|(replica, _)| {
            let failed_check = json!(*replica.pod).to_string().contains(BROKEN).then(|| (0, "failed".into()));
            Checked {
                results: Some(CheckResults { failed_check, tools: self.tools.clone(), definitions: None }),
                is_pending: false,
            }
        });
        observed.listed = observed.to_list().and(self.tools.clone().map(Arc::new));
        let certificate = ["tls.crt", "tls.key"].map(|key| (key.into(), json!("")));
        observed.referenced.insert((Kind::Secret, "certificate".into()), certificate.into());
        observed.is_pod_refused = self.is_pod_refused;
        observed.clock = self.outcome.clock.clone();
        observed
    }

    /// One reconcile, a minute after the last. Gives the writes that changed something.
    fn reconcile(&mut self) -> Vec<String> {
        let minute = Duration::from_mins(1);
        self.now = Now { time: self.now.time + minute, instant: self.now.instant + minute };
        let state = Some(self.state()).filter(RolloutState::is_whole).unwrap_or_else(|| {
            recover(&self.server, &self.installation, &self.remains(), &self.now.stored())
        });
        let (pods, mut objects, mut done) = (self.pods(), self.objects.clone(), Vec::new());
        let observed = self.observe(&state, &pods);
        let mut made = Vec::new();
        let outcome = workload(&observed).map(|plan| {
            let policy = self.failing.clone().filter(|(write, _)| write.is_none());
            let mut results = Results::after_policy(policy.map(|(_, problem)| problem));
            for write in &plan.writes {
                if !results.allow(&plan, write) {
                    continue;
                } else if let Some(problem) = self.failure(write) {
                    results.refuse(&plan, write, problem);
                } else if let Some(label) = self.perform(write, &mut objects) {
                    done.push(label);
                    made.push(write.clone());
                }
            }
            next(&observed, &plan, &results, self.has_slot, self.now)
        });
        self.outcome = outcome.unwrap_or_else(|problem| {
            RolloutOutcome::held_up(&self.server, state, self.outcome.clock.as_ref(), problem, self.now)
        });
        (self.objects, self.made) = (objects, made);
        // Stored revisions are written and deleted in the order of their digests.
        for run in done.chunk_by_mut(|a, b| is_stored(a) && is_stored(b)) {
            run.sort();
        }
        let (rollout, observed_retry) = (self.outcome.state.clone(), self.server.retry());
        self.server.status = Some(MCPServerStatus { rollout, observed_retry, ..MCPServerStatus::default() });
        done
    }

    fn failure(&self, write: &Write) -> Option<Problem> {
        let is_refused = matches!(write, Write::Apply(it) if self.refused.contains(&(it.kind, &it.name)));
        let failing = self.failing.as_ref().filter(|(failing, _)| failing.as_ref() == Some(write));
        failing.map(|(_, problem)| problem.clone()).or(is_refused.then(|| Problem::new(REJECTED, "")))
    }

    fn perform(&self, write: &Write, objects: &mut BTreeMap<(Kind, String), Value>) -> Option<String> {
        match write {
            Write::Apply(child) => {
                let before = objects.insert((child.kind, child.name.clone()), child.object.clone());
                (before.as_ref() != Some(&child.object))
                    .then(|| format!("+{}", self.label(child.kind, &child.object)))
            }
            Write::Delete { kind, name, .. } => {
                Some(format!("-{}", self.label(*kind, &objects.remove(&(*kind, name.clone())).unwrap())))
            }
            Write::HandOverReplicas { replicas, .. } => Some(format!("hand-over:{replicas}")),
            Write::Adopt { kind, name } => {
                Some(format!("adopt:{}", self.label(*kind, &objects[&(*kind, name.clone())])))
            }
            Write::AnnotatePod { .. } => unreachable!("that is not for the workload round"),
        }
    }

    /// Such as `Service`, `peers`, `Deployment:2` or `Template:1`, where the number is a revision's.
    fn label(&self, kind: Kind, object: &Value) -> String {
        let name = object["metadata"]["name"].as_str().unwrap();
        if names::is_lock(&self.server, name) {
            return "lock".into();
        }
        if let Some(stored) = names::stored_kind(&self.server, name) {
            return format!("{stored:?}:{}", object["revision"]);
        }
        let own =
            name.strip_prefix(&(self.server.name_any() + "-mcp-")).map_or(format!("{kind:?}"), String::from);
        children::release_of(&object["spec"]["template"])
            .map_or(own.clone(), |it| format!("{own}:{}", it.revision))
    }

    /// The last outcome, such as `good 1, Trial 2`.
    fn summary(&self) -> String {
        let RolloutOutcome { state, problem, queued, .. } = &self.outcome;
        let parts = state.good.iter().map(|good| format!("good {}", good.revision));
        let parts = parts
            .chain(state.candidate.iter().map(|it| format!("{:?} {}", it.phase, it.release.revision)))
            .chain(state.rejected.iter().map(|it| format!("rejected {} {}", it.release.revision, it.reason)))
            .chain(problem.iter().map(|problem| problem.reason.clone()))
            .chain(queued.then(|| "queued".into()));
        Vec::from_iter(parts).join(", ")
    }
}
