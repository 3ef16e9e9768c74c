//! Something that keeps a server's spec from taking effect until a person acts.

/// Events allow a note of 1024 bytes.
const MAX_MESSAGE: usize = 1000;

/// The reason when the API server refuses a request.
pub const REJECTED: &str = "Rejected";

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
}

/// Why a step did not finish.
#[derive(Debug)]
pub enum StepError {
    Problem(Problem),
    /// May pass by itself, so status stays as it is and the reconcile is tried again.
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
            // Server-side apply reports an object that breaks its schema, such as by a repeated name, as a 500.
            kube::Error::Api(status)
                if matches!(status.code, 400 | 403 | 413 | 422)
                    || status.message.contains("typed patch object") =>
            {
                Problem::new(REJECTED, format!("The API server refused a request: {}", status.message)).into()
            }
            error => Self::Transient(error.into()),
        }
    }
}
