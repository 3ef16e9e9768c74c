//! A verb's answer, as its exit code.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Yes = 0,
    No = 1,
    NotYet = 4,
}

impl From<bool> for Verdict {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}
