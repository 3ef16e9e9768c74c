//! Something that keeps a server's spec from taking effect until a person acts.

use crate::api::Reading;

/// Events allow a note of 1024 bytes.
const MAX_MESSAGE: usize = 1000;

/// The reason when the API server refuses a request.
pub const REJECTED: &str = "Rejected";
/// The reason when a request keeps failing in any other way.
pub const REQUEST_FAILED: &str = "RequestFailed";
/// The reason when a remote server does not answer.
pub const REMOTE_UNREACHABLE: &str = "RemoteUnreachable";
pub const PULL_FAILED: &str = "ImagePullFailed";
pub const CRASHING: &str = "ServerCrashing";

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub reason: String,
    /// What is wrong, and what to change.
    pub message: String,
}

impl Problem {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        Self { reason: reason.into(), message }
    }

    pub fn is_from_the_api_server(&self) -> bool {
        [REJECTED, REQUEST_FAILED].contains(&self.reason.as_str())
    }
}

/// Why a step did not finish.
#[derive(Debug)]
pub enum StepError {
    Problem(Problem),
    /// May pass by itself. See [`super::Failures`].
    Transient(anyhow::Error),
}

impl From<Problem> for StepError {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl From<anyhow::Error> for StepError {
    fn from(error: anyhow::Error) -> Self {
        Self::Transient(error)
    }
}

impl From<kube::Error> for StepError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if is_invalid(&status) || matches!(status.code, 400 | 403 | 413) => {
                Problem::new(REJECTED, format!("The API server refused a request: {}", status.message)).into()
            }
            kube::Error::Api(status) => {
                Self::Transient(anyhow::anyhow!("{} {}", status.code, status.message))
            }
            error => Self::Transient(error.into()),
        }
    }
}

/// Server-side apply reports an object that breaks its schema, by a repeated name or a wrong unit, as a 500.
pub fn is_invalid(refusal: &kube::core::Status) -> bool {
    const SIGNS: [&str; 2] = ["typed patch object", "unable to convert unstructured object"];
    refusal.code == 422 || SIGNS.iter().any(|sign| refusal.message.contains(sign))
}

/// Why nothing but the policy may follow this spec.
pub fn with_spec(reading: &Reading) -> Option<Problem> {
    let unknown = reading.unknown_fields.first().map(|field| {
        let message = format!(
            "This operator does not know spec.{field}, so that has no effect and no pod is changed: upgrade the operator, or remove the field"
        );
        Problem::new("UnknownField", message)
    });
    reading.flaw.clone().map(|flaw| Problem::new("InvalidSpec", flaw)).or(unknown)
}
