//! How a child is getting on, and how it ended.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What the output so far says about the child.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    Working,
    /// The child is running a tool, so silence is expected.
    InTool,
    /// The child has reported an error, and may be waiting it out in silence.
    InTrouble,
    /// The child has given its result, and should exit soon.
    Finished,
    /// The child cannot succeed any more, so it is ended at once.
    Hopeless,
}

/// How a child came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled,
    /// It ran for longer than this limit.
    TimedOut(Duration),
    /// It printed nothing, and did no work, for longer than this limit.
    Silent(Duration),
    /// We ended it because of what it had printed.
    Dismissed,
    Interrupted,
}

impl End {
    pub fn succeeded(self) -> bool {
        self == Self::Exited(0)
    }

    pub fn words(self) -> String {
        use crate::formats::duration::words;
        match self {
            Self::Exited(code) => format!("exited with status {code}"),
            Self::Signalled => "was killed by a signal".into(),
            Self::TimedOut(limit) => format!("timed out after {}", words(limit)),
            Self::Silent(limit) => format!("timed out: silent and idle for {}", words(limit)),
            Self::Dismissed => "did not exit".into(),
            Self::Interrupted => "was interrupted".into(),
        }
    }
}
