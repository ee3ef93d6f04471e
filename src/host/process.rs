//! Runs one child under supervision: streamed output, time limits, and nothing left behind.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::time::sleep_until;

use super::dialogue::{Dialogue, reported_progress};
use super::handle::Host;
use super::lines::LineSplitter;
use super::os;
use super::process_tree::{KillOnDrop, ProcessTree};
pub use super::progress::{End, Progress, Stream};
use super::sandbox::Bubblewrap;
use super::sandbox::network::tunnel::Tunnel;
pub use super::spec::{Spec, quote};
use super::watchdog::Watchdog;
use crate::formats::plain_text::Tail;
use crate::model::halt::Halt;
use crate::model::refusal;

/// How long to read on when a process that could not be found or killed still holds a pipe.
const LAST_OUTPUT: Duration = Duration::from_secs(1);
/// How long a child that was asked to stop has before it gets a signal.
const TIME_TO_STOP: Duration = Duration::from_secs(3);
const READ_BUFFER_BYTES: usize = 64 << 10;
const CAPTURED_LINES: usize = 150;
const CAPTURED_BYTES: usize = 24 << 10;
/// A shell exits with this code when it cannot find a command.
const NOT_FOUND_CODE: i32 = 127;
/// These would point a child's git at another repository than the one it runs in.
const GIT_LOCATION_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

pub struct Captured {
    pub end: End,
    /// The last lines of both streams.
    pub output: String,
    /// The hosts that the sandbox refused it, if it may have failed for that reason.
    pub missed_hosts: Vec<String>,
}

impl Host {
    /// Builds the command for `spec`, with this host's marker set to `number`.
    pub(super) fn command(
        &self,
        program: &Path,
        spec: &Spec,
        number: u64,
        tunnel: Option<&Tunnel>,
    ) -> io::Result<tokio::process::Command> {
        let mut command = tokio::process::Command::new(program);
        if let Some(sandbox) = self.sandbox().filter(|sandbox| sandbox.covers(spec)) {
            let wrapping = sandbox.wrap(program, spec, tunnel)?;
            command = tokio::process::Command::new(&wrapping.words[0]);
            command.args(&wrapping.words[1..]);
            for name in wrapping.removed_variables {
                command.env_remove(name);
            }
            command.envs(wrapping.added_variables);
        }
        // Some agents believe `PWD` over the real directory.
        command.args(&spec.args).current_dir(&spec.directory).env("PWD", &spec.directory);
        command.env(&self.marker, number.to_string());
        for name in GIT_LOCATION_VARIABLES {
            command.env_remove(name);
        }
        let withheld = self.withheld.get().filter(|_| !spec.needs_github_login);
        for (name, value) in withheld.into_iter().flatten().chain(&spec.env) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(command)
    }

    /// The processes of the child that was started for `spec`.
    pub(super) fn tree_of(&self, spec: &Spec, number: u64, id: Option<u32>) -> ProcessTree {
        let is_wrapped = self.sandbox().is_some_and(|sandbox| sandbox.covers(spec) && sandbox.bubblewrap().is_some());
        let wrappers = if is_wrapped { Bubblewrap::OWN_PROCESSES } else { 0 };
        ProcessTree::of_child(&self.marker, number, id, wrappers, Arc::clone(&self.older_processes))
    }

    pub(super) fn next_child_number(&self) -> u64 {
        self.children_started.update(|count| count + 1);
        self.children_started.get()
    }

    /// Runs a child, and passes each line that it prints to `on_line`.
    ///
    /// Everything that the child started has ended when this returns. The same holds once the future has been
    /// dropped, so in both cases the caller may reuse the child's folder at once.
    pub async fn run(&self, spec: &Spec, on_line: &mut dyn FnMut(Stream, &str) -> Progress) -> io::Result<End> {
        let number = self.next_child_number();
        let program = spec.locate()?;
        let tunnel = self.sandbox().map(|sandbox| sandbox.tunnel_for(spec, &self.network)).transpose()?.flatten();
        let mut child = os::Child::spawn(self.command(&program, spec, number, tunnel.as_ref())?, spec.pipes())?;
        let pid = child.id();
        let tree = self.tree_of(spec, number, pid);
        let kill_on_drop = KillOnDrop::new(&tree);
        let started = Instant::now();
        // Arguments, input and variables can hold secrets, so diagnostics never show them.
        tracing::debug!(pid, ?program, directory = ?spec.directory, "process started");

        let (stdin, stdout, stderr) = child.take_pipes();
        let mut output =
            Output { stdout: Pipe::new(stdout), stderr: Pipe::new(stderr), on_line, progress: Progress::Working };
        let mut writing_input = pin!(write_input(stdin, spec));
        let mut is_input_written = false;
        let mut watchdog = Watchdog::new(spec.timeout, spec.idle_timeout);
        let end = loop {
            tokio::select! {
                // Output comes last, so that a flood of it cannot hold off an interrupt or a time limit.
                biased;
                _ = self.interrupt.wait() => break End::Interrupted,
                () = sleep_until(watchdog.next_check()) => {
                    if let Some(end) = watchdog.check(tree.cpu(spec.works_through_descendants).await) {
                        break end;
                    }
                }
                status = child.wait() => break status?.code().map_or(End::Signalled, End::Exited),
                () = &mut writing_input, if !is_input_written => is_input_written = true,
                () = spec.dismissal.notified() => break End::Dismissed,
                () = spec.sign_of_life.notified() => watchdog.note_output(output.progress),
                progress = reported_progress(spec.dialogue.as_deref()) => watchdog.note_output(progress),
                () = output.read(), if output.is_open() => watchdog.note_output(output.progress),
            }
        };

        let has_exited = matches!(end, End::Exited(_) | End::Signalled);
        if !has_exited && !is_input_written && spec.dialogue.as_deref().is_some_and(Dialogue::ask_to_stop) {
            let stopping = async { _ = tokio::join!(writing_input, child.wait()) };
            output.read_during(async { _ = tokio::time::timeout(TIME_TO_STOP, stopping).await }).await;
        }

        // Reading goes on meanwhile, so that no process blocks on a full pipe as it exits.
        output.read_during(tree.end()).await;
        kill_on_drop.disarm();
        output.read_during(child.finish()).await;
        output.read_rest().await;
        tracing::debug!(pid, ?end, elapsed = ?started.elapsed(), "process ended");
        Ok(end)
    }

    /// Runs a command and keeps the end of its output. One that cannot be started fails like any other.
    pub async fn capture(&self, spec: &Spec, mut on_line: impl FnMut(&str)) -> Result<Captured, Halt> {
        let keep_all = |line: &str| {
            on_line(line);
            true
        };
        self.capture_chosen(spec, keep_all).await
    }

    /// Runs a command as `capture` does, and keeps only the lines that `is_wanted` picks.
    pub async fn capture_chosen(&self, spec: &Spec, mut is_wanted: impl FnMut(&str) -> bool) -> Result<Captured, Halt> {
        let mut tail = Tail::new(CAPTURED_LINES, CAPTURED_BYTES);
        let mut keep = |_, line: &str| {
            if is_wanted(line) {
                tail.push(line);
            }
            Progress::Working
        };
        match self.run(spec, &mut keep).await {
            Ok(End::Interrupted) => Err(self.interrupt.wait().await),
            Ok(end) => {
                let refused = spec.needs.traffic.refused();
                if end.succeeded() {
                    self.network.policy().note_success(&spec.needs.traffic);
                } else if !refused.is_empty() {
                    tail.push(&format!("({})", refusal::in_words(&refused)));
                }
                let missed_hosts = self.network.policy().missed_by(&spec.needs.traffic);
                Ok(Captured { end, output: tail.text(), missed_hosts })
            }
            Err(error) => {
                let output = format!("cannot start `{}`: {error}", spec.program.to_string_lossy());
                Ok(Captured { end: End::Exited(NOT_FOUND_CODE), output, missed_hosts: Vec::new() })
            }
        }
    }
}

/// Writes the child's input, and closes the pipe.
pub(super) async fn write_input(stdin: Option<ChildStdin>, spec: &Spec) {
    if let Some(mut stdin) = stdin
        && let Some(bytes) = &spec.stdin
    {
        // A child that exits without reading has its own error to tell.
        let _ = stdin.write_all(bytes).await;
        if let Some(dialogue) = &spec.dialogue {
            dialogue.write_to(&mut stdin).await;
        }
    }
}

/// One of a child's two output streams.
struct Pipe<R> {
    /// This is `None` once the stream has closed.
    reader: Option<R>,
    buffer: Vec<u8>,
    lines: LineSplitter,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    fn new(reader: Option<R>) -> Self {
        Self { reader, buffer: Vec::with_capacity(READ_BUFFER_BYTES), lines: LineSplitter::default() }
    }

    /// Reads once into the buffer. On a closed pipe it never returns, so that `select!` waits for the other one.
    async fn fill(&mut self) {
        let Some(reader) = &mut self.reader else { return std::future::pending().await };
        self.buffer.clear();
        if !matches!(reader.read_buf(&mut self.buffer).await, Ok(1..)) {
            self.reader = None;
        }
    }

    fn deliver(&mut self, mut on_line: impl FnMut(&str)) {
        self.lines.feed(&self.buffer, &mut on_line);
        self.buffer.clear();
        if self.reader.is_none() {
            self.lines.finish(on_line);
        }
    }
}

struct Output<'a> {
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    on_line: &'a mut dyn FnMut(Stream, &str) -> Progress,
    /// What `on_line` made of the latest line.
    progress: Progress,
}

impl Output<'_> {
    fn is_open(&self) -> bool {
        self.stdout.reader.is_some() || self.stderr.reader.is_some()
    }

    async fn read(&mut self) {
        tokio::select! {
            () = self.stdout.fill() => {}
            () = self.stderr.fill() => {}
        }
        self.deliver();
    }

    fn deliver(&mut self) {
        self.stdout.deliver(|line| self.progress = (self.on_line)(Stream::Stdout, line));
        self.stderr.deliver(|line| self.progress = (self.on_line)(Stream::Stderr, line));
    }

    /// Reads for as long as `work` takes.
    async fn read_during(&mut self, work: impl Future<Output = ()>) {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                () = &mut work => return,
                () = self.read(), if self.is_open() => {}
            }
        }
    }

    /// Reads until both pipes close or `LAST_OUTPUT` is over, and delivers a last line that has no line break.
    async fn read_rest(&mut self) {
        let mut timeout = pin!(tokio::time::sleep(LAST_OUTPUT));
        while self.is_open() {
            tokio::select! {
                biased;
                () = &mut timeout => break,
                () = self.read() => {}
            }
        }
        self.stdout.reader = None;
        self.stderr.reader = None;
        self.deliver();
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use tokio::sync::Notify;

    use super::Host;
    use super::Spec;
    use crate::host::process_tree::is_running_in;
    use crate::host::progress::Progress;

    /// Starts a process that leaves the session and ignores SIGTERM, and waits until that is so.
    const START_STUBBORN: &str = r#"setsid bash -c 'trap "" TERM; touch ready; exec sleep 60' &
                                    until [ -e ready ]; do sleep 0.01; done"#;

    /// Runs `script`, drops the future when it prints a line, and returns whether any of its processes is left.
    async fn survives_a_drop(script: &str) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let directory = folder.path().canonicalize().unwrap();
        let spec = Spec::shell(script, &directory);
        let printed = Notify::new();
        let mut on_line = |_, _: &str| {
            printed.notify_one();
            Progress::Working
        };
        let host = Host::detached();
        tokio::select! {
            biased;
            () = printed.notified() => {}
            end = host.run(&spec, &mut on_line) => panic!("the command ended first: {end:?}"),
        }
        is_running_in("sleep", &directory) || is_running_in("bash", &directory)
    }

    #[tokio::test]
    async fn a_dropped_run_has_killed_its_whole_tree() {
        assert!(!survives_a_drop(&format!("{START_STUBBORN}; echo ready; sleep 60")).await);
    }

    #[tokio::test]
    async fn so_has_one_that_is_dropped_during_the_grace_period() {
        let script = r#"setsid bash -c 'trap "echo asked" TERM; touch ready; while :; do sleep 0.01; done' &
                        until [ -e ready ]; do sleep 0.01; done"#;
        assert!(!survives_a_drop(script).await);
    }
}
