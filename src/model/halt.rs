//! Why a command ends early, and the exit code that says so.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HaltKind {
    Failed,
    BadInput,
    NeedsPerson,
    Cap,
    Busy,
    /// The signal with this number ended the command. `stop` counts as SIGINT.
    Interrupted(u8),
}

impl HaltKind {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Failed => 1,
            Self::BadInput => 2,
            Self::NeedsPerson => 3,
            Self::Cap => 4,
            Self::Busy => 5,
            Self::Interrupted(signal) => 128 + signal,
        }
    }
}

/// A reason to end early. It travels inside `anyhow::Error`; any other error counts as `Failed`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Halt {
    pub kind: HaltKind,
    pub message: String,
    pub hint: Option<String>,
}

impl Halt {
    pub fn new(kind: HaltKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(HaltKind::Failed, message)
    }

    pub fn bad_input(message: impl Into<String>) -> Self {
        Self::new(HaltKind::BadInput, message)
    }

    pub fn needs_person(message: impl Into<String>) -> Self {
        Self::new(HaltKind::NeedsPerson, message)
    }

    pub fn cap(message: impl Into<String>) -> Self {
        Self::new(HaltKind::Cap, message)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn of(error: &anyhow::Error) -> Self {
        if let Some(halt) = error.downcast_ref::<Self>() {
            return halt.clone();
        }
        let halt = Self::failed(format!("{error:#}"));
        let says = |wordings: &[&str]| wordings.iter().any(|words| halt.message.contains(words));
        if says(&["No space left", "not enough space", "Out of diskspace"]) {
            return halt.hint("the disk is full; free some space and run the same command to carry on");
        }
        // git gives no reason when it cannot write a ref or the index.
        if says(&["couldn't write", "unable to write new", "Unable to write new"]) {
            return halt.hint("if the disk is full, free some space and run the same command to carry on");
        }
        halt
    }

    pub fn is_cap(error: &anyhow::Error) -> bool {
        Self::of(error).kind == HaltKind::Cap
    }
}

#[cfg(test)]
mod tests {
    use super::Halt;

    #[test]
    fn a_full_disk_is_named_also_where_git_does_not() {
        for (message, is_named) in [
            ("cannot write BACKLOG.md: No space left on device (os error 28)", true),
            ("cannot update ref 'refs/heads/main': couldn't write '.git/refs/heads/main.lock'", true),
            ("fatal: Unable to write new index file", true),
            ("fatal: bad object HEAD", false),
        ] {
            let hint = Halt::of(&anyhow::anyhow!(message)).hint.unwrap_or_default();
            assert_eq!(hint.contains("the disk is full"), is_named, "{message}");
        }
    }
}
