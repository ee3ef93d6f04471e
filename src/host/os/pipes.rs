//! Which of a child's standard streams lead to us.

use std::process::Stdio;

use tokio::process::Command;

/// Stdout is always a pipe. A stream that is no pipe is the null device.
#[derive(Clone, Copy)]
pub struct Pipes {
    pub has_stdin: bool,
    pub has_stderr: bool,
}

impl Pipes {
    pub(super) fn connect(self, command: &mut Command) {
        let stream = |is_pipe| if is_pipe { Stdio::piped() } else { Stdio::null() };
        command.stdin(stream(self.has_stdin)).stdout(Stdio::piped()).stderr(stream(self.has_stderr));
    }
}
