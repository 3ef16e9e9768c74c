//! Why a pod is not ready, and what to change.

use std::ops::RangeInclusive;

use k8s_openapi::api::core::v1::{ContainerPort, ContainerStateTerminated, ContainerStatus};
use kube::ResourceExt;
use serde_json::Value;

use super::children::{ADAPTER, INSTALL_PACKAGE, SERVER, refusal_of_pods};
use super::pods::Replica;
use super::problem::{CRASHING, PULL_FAILED, Problem, REMOTE_UNREACHABLE};
use super::warnings;
use crate::api::{MCPServerSpec, Transport};
use crate::contract::{Fault, Report};

const NOT_MCP: &str = "NotAnMCPServer";
const MAX_PATH: usize = 200;
/// Those of Istio's proxy and of Linkerd's, which declare only some.
const MESH_PORTS: [RangeInclusive<u16>; 3] = [15_000..=15_090, 4140..=4143, 4190..=4191];

/// The first of these pods that has a problem.
pub fn first<'r>(spec: &MCPServerSpec, replicas: &[&'r Replica]) -> Option<(&'r Replica, Problem)> {
    replicas.iter().find_map(|it| Some((*it, replica(spec, it)?)))
}

/// None while the pod is ready, or may still become so by itself.
fn replica(spec: &MCPServerSpec, replica: &Replica) -> Option<Problem> {
    if replica.is_ready() {
        return None;
    }
    let case = Case { spec, replica };
    case.unschedulable()
        // The runtime fails in many ways under such a limit, and names it in none.
        .or_else(|| Some(Problem::new("OutOfMemory", warnings::tiny_memory_limit(spec)?)))
        .or_else(|| replica.containers().find_map(|container| case.container(container)))
        .or_else(|| audit_log(replica.report.as_deref()?))
        .or_else(|| case.server(replica.report.as_deref()?))
}

/// What may be wrong with a server that is still within its `startupTimeout`. It is no verdict, since a slow one
/// may open another port first.
pub fn hint(spec: &MCPServerSpec, replica: &Replica) -> Option<String> {
    let report = replica.report.as_deref().filter(|it| it.fault.is_none() && it.server.is_none())?;
    let (ports, own) = (Case { spec, replica }.ports(report), spec.http().port);
    let port = ports.first().filter(|_| spec.has_container() && !replica.is_ready())?;
    match spec.transport {
        Transport::Stdio => Some(format!(
            "It has not answered on stdio, but listens on port {port}: if that is for MCP, set transport: streamable-http and http.port: {port}"
        )),
        _ if ports.iter().any(|it| i32::from(*it) == own) => None,
        _ => Some(format!(
            "It listens on port {port}, not on {own}: if that is for MCP, set spec.http.port: {port}"
        )),
    }
}

fn audit_log(report: &Report) -> Option<Problem> {
    let message = format!(
        "An adapter refuses every request until it can write its audit log again ({:.200}): check the disk and the container runtime of its node",
        report.audit_fault.as_ref()?
    );
    Some(Problem::new("AuditLogUnwritable", message))
}

fn remote(fault: &Fault) -> Problem {
    let (reason, fix) = match fault {
        Fault::NotAllowed(_) => ("RemoteNotAllowed", "correct spec.remote.url, or have it added there"),
        Fault::Certificate(_) => {
            ("RemoteCertificate", "check spec.remote.url and, for a private authority, set spec.remote.ca")
        }
        Fault::Redirects | Fault::HttpStatus(300..=399) => {
            ("RemoteRedirects", "set spec.remote.url to where it leads, which `curl -I` shows")
        }
        Fault::HttpStatus(401 | 403) => {
            ("CredentialRefused", "give it a valid credential in spec.remote.headers")
        }
        Fault::HttpStatus(408 | 429 | 500..) => (REMOTE_UNREACHABLE, "check the state of the service"),
        Fault::HttpStatus(_) | Fault::NotMcp => {
            (NOT_MCP, "set spec.remote.url to its Streamable HTTP endpoint, which often ends in /mcp")
        }
        _ => {
            (REMOTE_UNREACHABLE, "check spec.remote.url, spec.network.egressTo and the state of the service")
        }
    };
    Problem::new(reason, format!("The remote server {fault}: {fix}"))
}

/// What a Deployment's status says when its pods cannot even be made, or never come up.
pub fn deployment(status: &Value, selector: &str) -> Option<Problem> {
    if let Some(cause) = refusal_of_pods(status) {
        return Some(Problem::new("PodRefused", format!("A pod cannot be created: {cause}")));
    }
    let mut conditions = status["conditions"].as_array()?.iter();
    conditions.find(|condition| condition["reason"] == "ProgressDeadlineExceeded").map(|_| {
        Problem::new(
            "NoProgress",
            format!("The pods are not coming up: see the events in `kubectl describe pods -l {selector}`"),
        )
    })
}

/// Adds the fix to a crash whose log complains of the read-only root. Only the path is taken from it.
pub fn with_log(problem: Problem, log: &str) -> Problem {
    let Some(line) = log.lines().rfind(|line| line.to_ascii_lowercase().contains("read-only file system"))
    else {
        return problem;
    };
    let mut words = line.split(|c: char| c.is_whitespace() || "'\"‘’`:,".contains(c));
    let path = words
        .rfind(|word| word.starts_with('/') && !word.starts_with("//") && word.len() <= MAX_PATH)
        .unwrap_or("a path");
    let fix = "mount a volume there, or set spec.pod.containerSecurityContext.readOnlyRootFilesystem: false";
    Problem::new(
        "ReadOnlyPath",
        format!("The server tried to write to {path}, which is read-only: {fix}. {}", problem.message),
    )
}

struct Case<'a> {
    spec: &'a MCPServerSpec,
    replica: &'a Replica,
}

impl Case<'_> {
    fn unschedulable(&self) -> Option<Problem> {
        Some(Problem::new(
            "Unschedulable",
            format!("No node can take a pod: {}", self.replica.unschedulable()?),
        ))
    }

    fn container(&self, container: &ContainerStatus) -> Option<Problem> {
        let (name, state) = (&container.name, container.state.as_ref()?);
        let waiting = state
            .waiting
            .as_ref()
            .and_then(|waiting| Some((waiting.reason.as_deref()?, waiting.message.as_deref())));
        match waiting {
            Some(("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName", _)) => {
                let fix = "check its name and tag, and spec.pod.imagePullSecrets if the registry is private";
                let message = format!(
                    "The image {:?} of container {name} cannot be pulled: {fix}. {} has the cause",
                    container.image,
                    self.kubectl("describe pod", "")
                );
                return Some(Problem::new(PULL_FAILED, message));
            }
            Some(("CreateContainerConfigError" | "CreateContainerError", cause)) => {
                return Some(Problem::new(
                    "CannotStart",
                    format!("Container {name} cannot be created: {}", cause?),
                ));
            }
            _ => {}
        }
        let finished_its_job =
            name != SERVER && state.terminated.as_ref().is_some_and(|end| end.exit_code == 0);
        // A second start that is still running gets its chance.
        let is_retrying = state.running.is_some() && container.restart_count < 2;
        let ending = state
            .terminated
            .as_ref()
            .or(container.last_state.as_ref()?.terminated.as_ref())
            .filter(|_| !is_retrying);
        // The server's container has no probe of its own, so it counts as ready whenever it runs. A
        // stdio server's faults are the adapter's to tell while the launcher is up.
        let in_trouble = !container.ready
            || (name == SERVER && self.spec.transport != Transport::Stdio && !self.has_answered());
        ending.filter(|_| in_trouble && !finished_its_job).map(|ending| self.ending(name, ending))
    }

    fn has_answered(&self) -> bool {
        self.replica.report.as_ref().is_some_and(|report| report.server.is_some())
    }

    fn ending(&self, container: &str, ending: &ContainerStateTerminated) -> Problem {
        let (logs, code) = (self.logs(container), ending.exit_code);
        match ending.reason.as_deref() {
            Some("OOMKilled") if container == INSTALL_PACKAGE => Problem::new(
                "OutOfMemory",
                "Installing the package ran out of memory: set spec.resources.limits.memory to 1Gi or more, or raise the chart's packages.installMemory",
            ),
            Some("OOMKilled") => Problem::new(
                "OutOfMemory",
                format!("Container {container} ran out of memory: raise its memory limit"),
            ),
            Some("StartError") => {
                let cause = ending.message.as_deref().unwrap_or_default();
                Problem::new(
                    "CannotStart",
                    format!("Container {container} cannot be started, so check its command: {cause}"),
                )
            }
            _ if container == INSTALL_PACKAGE => {
                let cause = ending.message.as_deref().unwrap_or("its installer was stopped");
                Problem::new(
                    "InstallFailed",
                    format!("The package cannot be installed: {cause:.500}. See {logs}"),
                )
            }
            _ if container != SERVER => Problem::new(
                "ContainerCrashing",
                format!("Container {container} exited with code {code}: see {logs}"),
            ),
            _ if code == 0 => Problem::new(
                NOT_MCP,
                format!(
                    "The program exited with code 0 and served nothing: if it speaks stdio, set transport: stdio. See {logs}"
                ),
            ),
            _ => Problem::new(CRASHING, format!("The server exited with code {code}: see {logs}")),
        }
    }

    fn server(&self, report: &Report) -> Option<Problem> {
        let (fault, logs) = (report.fault.as_ref()?, self.logs(SERVER));
        if self.spec.remote.is_some() {
            return Some(remote(fault));
        }
        let http = self.spec.http();
        let ports = self.ports(report);
        let other_port = ports.iter().find(|port| i32::from(**port) != http.port);
        let is_stdio = self.spec.transport == Transport::Stdio;
        let (reason, fix) = match (fault, ports.first()) {
            (Fault::CannotStart(_), _) => {
                let program = self.spec.command.first().map_or("", String::as_str);
                (
                    "CannotStart",
                    format!(
                        "check that the image has the program {:?} of spec.command",
                        format!("{program:.200}")
                    ),
                )
            }
            (Fault::LauncherGone | Fault::Killed(9), _)
                if report.stats.out_of_memory > 0 || self.replica.ran_out_of_memory() =>
            {
                ("OutOfMemory", "it ran out of memory, so raise spec.resources.limits.memory".into())
            }
            (Fault::Silent, Some(port)) if is_stdio => (
                "WrongTransport",
                format!("it listens on port {port}, so set transport: streamable-http and http.port: {port}"),
            ),
            (Fault::Exited(0) | Fault::Silent | Fault::NotMcp | Fault::ClosedOutput, _) if is_stdio => (
                NOT_MCP,
                format!(
                    "check that spec.command and spec.args start an MCP server on stdio, and raise spec.startupTimeout if it is slow. See {logs}"
                ),
            ),
            (Fault::Killed(9), _) => (
                CRASHING,
                format!(
                    "that is usually for lack of memory, so raise spec.resources.limits.memory. See {logs}"
                ),
            ),
            (Fault::Exited(_) | Fault::Killed(_), _) => (CRASHING, format!("see {logs}")),
            (Fault::Unreachable, _) => (
                "NotListening",
                match other_port {
                    Some(port) => format!(
                        "it listens on port {port}, not on {}, so set spec.http.port: {port}",
                        http.port
                    ),
                    None => format!(
                        "make it listen on localhost:{}, or correct spec.http.port. See {logs}",
                        http.port
                    ),
                },
            ),
            (Fault::HttpStatus(401 | 403), _) => {
                ("CredentialRefused", "give the adapter the server's credential in spec.http.headers".into())
            }
            (Fault::HttpStatus(429 | 500..), _) => ("ServerNotAnswering", format!("see {logs}")),
            (Fault::HttpStatus(_) | Fault::Silent | Fault::NotMcp, _) => {
                let (own, other) = match self.spec.transport {
                    Transport::Sse => {
                        ("HTTP+SSE", "If it has Streamable HTTP, set transport: streamable-http")
                    }
                    _ => (
                        "Streamable HTTP",
                        "If it has only the HTTP+SSE transport of 2024, set transport: sse",
                    ),
                };
                (
                    NOT_MCP,
                    format!(
                        "check that it serves {own} at {}, or correct spec.http.path. {other}",
                        http.path
                    ),
                )
            }
            _ => ("ServerNotAnswering", format!("see {logs}")),
        };
        Some(Problem::new(reason, format!("The server {fault}: {fix}")))
    }

    /// Those on which the server listens.
    fn ports(&self, report: &Report) -> Vec<u16> {
        report.listeners.iter().map(|it| it.port).filter(|it| !self.may_be_a_sidecars(*it)).collect()
    }

    /// A pod's containers share their sockets. One that declares no port could have any.
    fn may_be_a_sidecars(&self, port: u16) -> bool {
        let Some(pod) = &self.replica.pod.spec else { return false };
        let native = pod.init_containers.iter().flatten().filter(|it| it.restart_policy.is_some());
        let mut sidecars =
            pod.containers.iter().chain(native).filter(|it| ![SERVER, ADAPTER].contains(&&*it.name));
        let declares =
            |ports: &Vec<ContainerPort>| ports.iter().any(|it| it.container_port == i32::from(port));
        sidecars.any(|it| {
            it.ports.as_ref().is_none_or(declares) || MESH_PORTS.iter().any(|all| all.contains(&port))
        })
    }

    fn logs(&self, container: &str) -> String {
        self.kubectl("logs", &format!(" -c {container}"))
    }

    fn kubectl(&self, verb: &str, flags: &str) -> String {
        let pod = &self.replica.pod;
        format!("`kubectl -n {} {verb} {}{flags}`", pod.namespace().unwrap_or_default(), pod.name_any())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_path_is_taken_from_a_log() {
        for log in [
            "token s3cret\nOSError: [Errno 30] Read-only file system: '/app/cache'\n",
            "Error: EROFS: read-only file system, mkdir '/app/cache' s3cret",
            "s3cret: open /app/cache: read-only file system",
            "/bin/sh: 1: cannot create /app/cache: Read-only file system",
        ] {
            let problem = with_log(Problem::new(CRASHING, "It exited"), log);
            assert!(
                problem.message.contains("write to /app/cache, which") && !problem.message.contains("s3cret"),
                "{problem:?}"
            );
        }
        assert_eq!(with_log(Problem::new(CRASHING, "It exited"), "other").reason, CRASHING);
    }
}
