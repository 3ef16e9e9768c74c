//! Why npm or pip failed, by what it wrote.

/// Of two that an installer mentions, the earlier here is the reason for the later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Cause {
    #[error("the node's disk is full")]
    Disk,
    #[error("the index's certificate is not trusted, so add its authority to the chart's ca")]
    Certificate,
    #[error("the index refuses access, so check that this namespace has the Secret in the chart's packages")]
    Denied,
    #[error(
        "its own build or install script failed, so set spec.image to a runtime with the tools that it needs"
    )]
    Script,
    #[error("the index cannot be reached, so check spec.network.egressTo and the chart's packages and proxy")]
    Unreachable,
    #[error(
        "it is for another version of the runtime or another platform, so set spec.image to one that fits"
    )]
    Runtime,
    #[error(
        "the index does not offer that version of it, or of a dependency, so check spec.package and access to the index"
    )]
    Missing,
    #[error("its requirements contradict each other, so check spec.package.with")]
    Conflict,
}

const SIGNS: [(Cause, &[&str]); 8] = [
    (Cause::Disk, &["code ENOSPC", "No space left on device"]),
    (Cause::Certificate, &["SELF_SIGNED_CERT", "code UNABLE_TO_", "CERTIFICATE_VERIFY_FAILED"]),
    (Cause::Denied, &["code E401", "code E403", "code ENEEDAUTH", "401 Error", "403 Client Error"]),
    (Cause::Script, &["error command failed", "subprocess-exited-with-error"]),
    (
        Cause::Unreachable,
        &[
            "code ECONN",
            "code ENOTFOUND",
            "code EAI_AGAIN",
            "code ETIMEDOUT",
            "code ENETUNREACH",
            "Retry(total=0",
        ],
    ),
    (Cause::Runtime, &["error code EBAD", "requires a different Python"]),
    (Cause::Missing, &["code E404", "code ETARGET", "No matching distribution"]),
    (Cause::Conflict, &["code ERESOLVE", "ResolutionImpossible"]),
];

pub fn in_line(line: &str) -> Option<Cause> {
    SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| line.contains(sign))).map(|(cause, _)| *cause)
}
