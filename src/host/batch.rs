//! A child that answers one question after another, as `git cat-file --batch` does.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Mutex;

use super::spec::Spec;
use super::{Host, os};

const PATIENCE_WHILE_STOPPING: Duration = Duration::from_secs(10);

/// The child starts with the first question, and ends when this is dropped.
///
/// It is taken out during a question, so that one which is dropped halfway leaves no answer for the next.
#[derive(Default)]
pub struct Batch(Mutex<Option<Running>>);

struct Running {
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    _child: os::Child,
}

pub struct Answer {
    pub line: String,
    pub content: Vec<u8>,
}

/// Says from an answer's first line how many bytes follow it, before a closing newline.
pub type Length = fn(&str) -> Option<usize>;

impl Batch {
    pub async fn ask(
        &self,
        host: &Host,
        spec: impl Fn() -> Spec,
        question: &[u8],
        length: Length,
    ) -> io::Result<Answer> {
        let mut place = self.0.lock().await;
        loop {
            let was_running = place.is_some();
            let mut running = place.take().map_or_else(|| Running::start(host, &spec()), Ok)?;
            let is_given_up = async {
                let hangs = tokio::time::sleep(host.idle_timeout.get().unwrap_or(Duration::from_secs(86_400)));
                if host.interrupt.guard(hangs).await.is_err() {
                    tokio::time::sleep(PATIENCE_WHILE_STOPPING).await;
                }
            };
            let answer = tokio::select! {
                biased;
                answer = running.exchange(question, length) => answer,
                () = is_given_up => return Err(io::ErrorKind::TimedOut.into()),
            };
            // The end of a run sweeps up every child, and still has questions after that.
            if answer.is_ok() || !was_running {
                *place = answer.is_ok().then_some(running);
                return answer;
            }
        }
    }
}

impl Running {
    fn start(host: &Host, spec: &Spec) -> io::Result<Self> {
        let command = host.command(spec.program.as_ref(), spec, host.next_child_number(), None)?;
        let mut child = os::Child::spawn_detached(command, os::Pipes { has_stdin: true, has_stderr: false })?;
        let (stdin, stdout, _) = child.take_pipes();
        let (questions, answers) = stdin.zip(stdout).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { questions, answers: BufReader::new(answers), _child: child })
    }

    async fn exchange(&mut self, question: &[u8], length: Length) -> io::Result<Answer> {
        self.questions.write_all(question).await?;
        self.questions.flush().await?;
        let mut line = Vec::new();
        if self.answers.read_until(b'\n', &mut line).await? == 0 {
            return Err(io::Error::other("it ended without an answer"));
        }
        let line = String::from_utf8_lossy(line.trim_ascii_end()).into_owned();
        let mut content = vec![0; length(&line).map_or(0, |length| length + 1)];
        self.answers.read_exact(&mut content).await?;
        content.pop();
        Ok(Answer { line, content })
    }
}
