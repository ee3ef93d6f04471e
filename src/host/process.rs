//! Runs one child under supervision: streamed output, time limits, and nothing left behind.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::sleep_until;

use super::lines::LineSplitter;
use super::process_tree::ProcessTree;
pub use super::spec::{Spec, quote};
use super::watchdog::Watchdog;
use super::{Host, os};
use crate::formats::plain_text::Tail;
use crate::model::halt::Halt;

/// How long to read on when something out of reach still holds a pipe.
const LAST_OUTPUT: Duration = Duration::from_secs(1);
/// These would point a child's git at another repository than the one it runs in.
const GIT_LOCATION_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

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
    /// Silence is expected.
    InTool,
    /// It may be waiting out an error in silence.
    InTrouble,
    Finished,
    Hopeless,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled,
    TimedOut(Duration),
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

pub struct Captured {
    pub end: End,
    /// The last lines of both streams.
    pub output: String,
}

impl Host {
    pub fn command(&self, program: &Path, spec: &Spec, number: u64) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(program);
        // Some agents believe `PWD` over the real directory.
        command.args(&spec.args).current_dir(&spec.directory).env("PWD", &spec.directory);
        command.env(&self.marker, number.to_string());
        for name in GIT_LOCATION_VARIABLES {
            command.env_remove(name);
        }
        for (name, value) in &spec.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.stdin(if spec.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Dropping the future kills the child and all that it started.
    pub async fn run(&self, spec: &Spec, on_line: &mut dyn FnMut(Stream, &str) -> Progress) -> io::Result<End> {
        let number = self.children.get() + 1;
        self.children.set(number);
        let mut child = os::Child::spawn(self.command(&spec.locate()?, spec, number))?;
        let mut family = KillOnDrop(Some(ProcessTree::of_child(&self.marker, number, child.id(), &self.strangers)));
        let (stdin, stdout, stderr) = child.take_pipes();
        let mut output =
            Output { stdout: Pipe::new(stdout), stderr: Pipe::new(stderr), on_line, progress: Progress::Working };
        let mut feed = std::pin::pin!(async {
            // A child that exits without reading has its own error to tell.
            if let (Some(mut stdin), Some(bytes)) = (stdin, &spec.stdin) {
                let _ = stdin.write_all(bytes).await;
            }
        });
        let mut watch = Watchdog::new(spec);
        let mut is_fed = false;
        let end = loop {
            tokio::select! {
                biased;
                _ = self.interrupt.wait() => break End::Interrupted,
                () = sleep_until(watch.next_look()) => if let Some(end) = watch.look(family.0.as_mut()) { break end },
                status = child.wait() => break status?.code().map_or(End::Signalled, End::Exited),
                () = &mut feed, if !is_fed => is_fed = true,
                () = output.read(), if output.is_open() => watch.saw(output.progress),
            }
        };
        let ending = async {
            if let Some(family) = &mut family.0 {
                family.end().await;
            }
            child.finish().await;
            family.0 = None;
            tokio::time::sleep(LAST_OUTPUT).await;
        };
        // Reading goes on meanwhile, so that nothing blocks on a full pipe as it exits.
        let mut ending = Box::pin(ending);
        while output.is_open() {
            tokio::select! {
                biased;
                () = &mut ending => break,
                () = output.read() => {}
            }
        }
        drop(ending);
        if let Some(mut family) = family.0.take() {
            family.end().await;
            child.finish().await;
        }
        output.flush();
        Ok(end)
    }

    /// Runs a command for the end of its output. One that cannot be started fails like any other.
    pub async fn capture(&self, spec: &Spec, mut on_line: impl FnMut(&str)) -> Result<Captured, Halt> {
        let mut tail = Tail::new(150, 24 << 10);
        let mut keep = |_, line: &str| {
            on_line(line);
            tail.push(line);
            Progress::Working
        };
        match self.run(spec, &mut keep).await {
            Ok(End::Interrupted) => Err(self.interrupt.wait().await),
            Ok(end) => Ok(Captured { end, output: tail.text() }),
            Err(error) => {
                let output = format!("cannot start `{}`: {error}", spec.program.to_string_lossy());
                Ok(Captured { end: End::Exited(127), output })
            }
        }
    }
}

struct KillOnDrop<'a>(Option<ProcessTree<'a>>);

impl Drop for KillOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(family) = &mut self.0 {
            family.kill();
        }
    }
}

struct Pipe<R> {
    reader: Option<R>,
    buffer: Vec<u8>,
    lines: LineSplitter,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    fn new(reader: Option<R>) -> Self {
        Self { reader, buffer: Vec::with_capacity(64 << 10), lines: LineSplitter::default() }
    }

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
    stdout: Pipe<tokio::process::ChildStdout>,
    stderr: Pipe<tokio::process::ChildStderr>,
    on_line: &'a mut dyn FnMut(Stream, &str) -> Progress,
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

    fn flush(&mut self) {
        (self.stdout.reader, self.stderr.reader) = (None, None);
        self.deliver();
    }
}
