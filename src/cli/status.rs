//! `status`: how a server is, and what to do next.

use std::time::{Duration, Instant};

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Event, Pod, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::ResourceExt;
use kube::api::ListParams;
use serde::Serialize;

use super::cluster::{Cluster, Flags, as_argument};
use super::output::{Output, age, cut, headed, note, table};
use super::{Verdict, list};
use crate::api::conditions::{MEMBERS_READY, READY, ROLLED_BACK, STALLED};
use crate::api::names::{self, ROLE_LABEL};
use crate::api::{MCPServer, MCPServerStatus, MemberState, MemberStatus};
use crate::readiness::{self, is_ready};

const POLL: Duration = Duration::from_millis(500);
const FAULTS_SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Options {
    /// The MCPServer, or gateway/NAME [default: list them all]
    #[arg(required_if_eq("watch", "true"))]
    name: Option<String>,
    #[command(flatten)]
    watch: Watch,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Watch {
    /// Follow the rollout, and exit by its result
    #[arg(short, long)]
    pub watch: bool,
    /// How long to follow it
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = humantime::parse_duration, requires = "watch")]
    timeout: Duration,
}

#[derive(Serialize)]
struct Summary {
    name: String,
    status: MCPServerStatus,
    pods: Vec<PodSummary>,
    faults: Vec<WarningEvent>,
    next: Vec<String>,
}

#[derive(Serialize)]
struct PodSummary {
    name: String,
    role: String,
    state: String,
    restarts: i32,
    created: Option<Time>,
}

#[derive(Serialize)]
struct WarningEvent {
    time: Option<Time>,
    object: String,
    reason: String,
    message: String,
}

pub async fn run(kube: &Flags, Options { name, watch, output }: Options) -> Result<Verdict> {
    let Some(name) = name else {
        return list::run(kube, list::Options { all_namespaces: false, output }).await;
    };
    let cluster = kube.cluster().await?;
    let (server, result) = if watch.watch {
        let (server, result) = watch.follow(&cluster, &name).await?;
        // Whoever watches has changed something, and waits for it to be in effect.
        let is_held = result == Verdict::Yes && held_back(&server).is_some();
        (server, if is_held { Verdict::No } else { result })
    } else {
        let server = cluster.server(&name).await?;
        let result = verdict(&server);
        (server, result)
    };
    let pods = cluster.pods(&server).await?;
    let summary = Summary {
        status: server.status.clone().unwrap_or_default(),
        faults: faults(&cluster, &server, &pods).await,
        pods: pods.iter().map(summarize).collect(),
        next: next_steps(&server),
        name,
    };
    output.print(&summary, || for_people(&server, &summary))?;
    Ok(result)
}

impl Watch {
    pub fn up_to(timeout: Duration) -> Self {
        Self { watch: true, timeout }
    }

    /// Tells each step on stderr, and returns the server as it is at the end.
    pub async fn follow(&self, cluster: &Cluster, name: &str) -> Result<(MCPServer, Verdict)> {
        let (start, mut told) = (Instant::now(), String::new());
        loop {
            let server = cluster.server(name).await?;
            let (news, result) = match unseen_change(cluster, &server).await {
                Some(object) => {
                    (format!("Waiting for the operator to see the change to {object}"), Verdict::NotYet)
                }
                None => (headline(&server), verdict(&server)),
            };
            if news != told {
                note(&news);
                told = news;
            }
            if result != Verdict::NotYet || start.elapsed() > self.timeout {
                return Ok((server, result));
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

/// A Secret or ConfigMap that has changed since the status was written. One that the user may not read is
/// not one that they have just changed.
async fn unseen_change(cluster: &Cluster, server: &MCPServer) -> Option<String> {
    let status = current(server).filter(|_| verdict(server) != Verdict::NotYet)?;
    for (object, seen) in &status.observed_references {
        let version = match object.split_once('/').filter(|(_, name)| names::is_possible(name)) {
            Some(("Secret", name)) => cluster.version::<Secret>(name).await,
            Some(("ConfigMap", name)) => cluster.version::<ConfigMap>(name).await,
            _ => None,
        };
        if version.is_some_and(|version| version != *seen) {
            return Some(object.clone());
        }
    }
    None
}

fn held_back(server: &MCPServer) -> Option<u32> {
    current(server)?.rollout.held_back(server.spec.rollout.pin_revision)
}

/// The status, unless it is about an earlier spec or an earlier retry.
fn current(server: &MCPServer) -> Option<&MCPServerStatus> {
    let is_current = |it: &&MCPServerStatus| {
        it.observed_generation == server.metadata.generation && it.observed_retry == server.retry()
    };
    server.status.as_ref().filter(is_current)
}

fn verdict(server: &MCPServer) -> Verdict {
    match current(server) {
        Some(status) if status.holds(READY) => match lacking_members(status) {
            None => Verdict::Yes,
            Some(it) if matches!(&*it.reason, "Unavailable" | "Unlisted") => Verdict::NotYet,
            Some(_) => Verdict::No,
        },
        Some(status) if status.holds(STALLED) => Verdict::No,
        _ => Verdict::NotYet,
    }
}

/// What keeps a gateway that is ready itself from being whole.
fn lacking_members(status: &MCPServerStatus) -> Option<&Condition> {
    status.condition(MEMBERS_READY).filter(|_| status.holds(READY) && !status.holds(MEMBERS_READY))
}

pub fn headline(server: &MCPServer) -> String {
    let ready = current(server).and_then(|status| lacking_members(status).or(status.condition(READY)));
    ready.map_or("Waiting for the operator".into(), |ready| format!("{}: {}", ready.reason, ready.message))
}

fn next_steps(server: &MCPServer) -> Vec<String> {
    let (name, namespace) = (server.name_any(), server.namespace().unwrap_or_default());
    let kind = server.resource_kind();
    let mcp = |verb: &str| format!("kubectl mcp {verb} {} -n {namespace}", as_argument(kind, &name));
    let Some(status) = current(server) else {
        return vec!["If this lasts, see that the operator runs and watches this namespace".into()];
    };
    let reason = status.condition(READY).map_or("", |ready| ready.reason.as_str());
    let steps = [
        (
            ["ServerCrashing", "NotAnMCPServer", "InstallFailed"].contains(&reason),
            format!("See what it printed: {}", mcp("logs")),
        ),
        (
            reason == "CheckFailed",
            format!("See the answer: {} --caller operator, while you retry", mcp("tap")),
        ),
        (reason == "ToolsChanged", format!("See what changed: {}", mcp("diff"))),
        (
            status.holds(STALLED),
            format!(
                "Change what the message names: kubectl edit {} {name} -n {namespace}",
                kind.short_name()
            ),
        ),
        (
            status.tools.iter().any(|it| !it.hidden.is_empty()),
            format!("See what is hidden: {} --drift", mcp("diff")),
        ),
        (status.holds(ROLLED_BACK), format!("If the cause lay outside the spec: {}", mcp("retry"))),
        (reason.starts_with("Canary"), format!("To end the canary: {}, or abort", mcp("promote"))),
        (verdict(server) == Verdict::NotYet, format!("Follow it: {} --watch", mcp("status"))),
        (
            server.spec.rollout.pin_revision.is_some(),
            format!("To follow the spec again: {} --unpin", mcp("rollback")),
        ),
    ];
    let down = status.members.iter().find(|it| it.state == MemberState::Unavailable);
    let down = down.map(|it| format!("Ask the member: kubectl mcp status {} -n {}", it.name, it.namespace));
    steps.into_iter().filter(|(applies, _)| *applies).map(|(_, step)| step).chain(down).collect()
}

fn summarize(pod: &Pod) -> PodSummary {
    let containers = Vec::from_iter(readiness::containers(pod));
    let trouble = containers.iter().filter_map(|it| it.state.as_ref()).find_map(|state| {
        let failed = state.terminated.as_ref().filter(|ending| ending.exit_code != 0);
        failed.map(|it| &it.reason).or(state.waiting.as_ref().map(|it| &it.reason))?.as_deref()
    });
    let state = match trouble {
        _ if pod.metadata.deletion_timestamp.is_some() => "Terminating",
        _ if is_ready(pod) => "Ready",
        trouble => trouble.unwrap_or("NotReady"),
    };
    let canary = pod.annotations().contains_key(names::CANARY_ANNOTATION).then(|| "canary".into());
    PodSummary {
        name: pod.name_any(),
        role: canary.or(pod.labels().get(ROLE_LABEL).cloned()).unwrap_or_default(),
        state: state.into(),
        restarts: containers.iter().map(|container| container.restart_count).sum(),
        created: pod.creation_timestamp(),
    }
}

/// The last warnings about the server and its pods, for someone who may list Events.
async fn faults(cluster: &Cluster, server: &MCPServer, pods: &[Pod]) -> Vec<WarningEvent> {
    let warnings = cluster.api::<Event>().list(&ListParams::default().fields("type=Warning")).await;
    let is_ours = |event: &Event| {
        let about = &event.involved_object.uid;
        // Every pod fails its readiness probe while its server starts.
        let is_noise = event.message.as_deref().is_some_and(|message| message.starts_with("Readiness probe"));
        // A new pod's volume may be missing for a moment.
        let is_over = |pod| is_ready(pod) && event.reason.as_deref() == Some("FailedMount");
        !is_noise
            && (*about == server.metadata.uid
                || pods.iter().any(|pod| *about == pod.metadata.uid && !is_over(pod)))
    };
    let fault = |event: Event| WarningEvent {
        time: event.last_timestamp.or(event.metadata.creation_timestamp),
        object: event.involved_object.name.unwrap_or_default(),
        reason: event.reason.unwrap_or_default(),
        message: event.message.unwrap_or_default(),
    };
    let mut faults = Vec::from_iter(warnings.into_iter().flatten().filter(is_ours).map(fault));
    faults.sort_by(|a, b| a.time.cmp(&b.time));
    faults.dedup_by(|a, b| a.message == b.message);
    faults.split_off(faults.len().saturating_sub(FAULTS_SHOWN))
}

fn for_people(server: &MCPServer, Summary { status, pods, faults, next, .. }: &Summary) -> String {
    let (state, holds) = (&status.rollout, |condition| current(server).is_some_and(|it| it.holds(condition)));
    let ready = match (holds(READY), holds(ROLLED_BACK)) {
        (true, _) => "Ready",
        (false, true) => "Rolled back",
        (false, false) => "Not ready",
    };
    let revision = |number| {
        let revision = state.revision(number)?;
        Some(format!("{number}, {}", revision.source()).trim_end_matches(", ").to_owned())
    };
    let facts = [
        ("Health:", Some(format!("{ready}. {}", headline(server)))),
        ("Revision:", state.good.as_ref().and_then(|good| revision(good.revision))),
        ("Candidate:", state.candidate.as_ref().and_then(|it| revision(it.release.revision))),
        (
            "Server:",
            status.server.as_ref().map(|it| format!("{} {} ({})", it.name, it.version, it.eras.join(", "))),
        ),
        ("Tools:", status.tools.as_ref().map(|tools| tools.count.to_string())),
        ("Hidden:", status.tools.as_ref().map(|tools| tools.hidden.join(", ")).filter(|it| !it.is_empty())),
        ("URL:", status.url.clone()),
        ("Public URL:", status.public_url.clone()),
    ];
    let warnings = status.warnings.iter().map(|warning| ("Warning:", Some(warning.clone())));
    let mut parts = vec![table(
        facts.into_iter().chain(warnings).filter_map(|(label, fact)| Some([label.into(), fact?])),
    )];
    if !status.members.is_empty() {
        let row = |it: &MemberStatus| {
            let tools = it.tools.map(|count| count.to_string()).unwrap_or_default();
            [
                format!("{}/{}", it.namespace, it.name),
                it.prefix.clone(),
                tools,
                format!("{:?}", it.state),
                it.message.clone().unwrap_or_default(),
            ]
        };
        parts.push(headed(["MEMBER", "PREFIX", "TOOLS", "STATE", "MESSAGE"], status.members.iter().map(row)));
    }
    if !pods.is_empty() {
        let row = |it: &PodSummary| {
            [
                it.name.clone(),
                it.role.clone(),
                it.state.clone(),
                it.restarts.to_string(),
                age(it.created.as_ref()),
            ]
        };
        parts.push(headed(["POD", "ROLE", "STATE", "RESTARTS", "AGE"], pods.iter().map(row)));
    }
    if !faults.is_empty() {
        let row = |it: &WarningEvent| {
            [it.reason.clone(), age(it.time.as_ref()), it.object.clone(), cut(&it.message, 160)]
        };
        parts.push(headed(["RECENT EVENT", "AGE", "OBJECT", "MESSAGE"], faults.iter().map(row)));
    }
    if !next.is_empty() {
        parts.push(table(next.iter().map(|step| ["Next:".into(), step.clone()])));
    }
    parts.join("\n")
}
