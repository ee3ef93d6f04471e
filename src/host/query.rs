//! Runs a short command, such as git's plumbing, for the whole of its output.
//!
//! There are many of these for each task, so one that ends by itself costs no sweep of the process table. An interrupt
//! does not end one either, so that a clean stop can still tidy up. It only shortens the time that one may hang.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::Output;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::sleep_until;

use super::handle::Host;
use super::os;
use super::process::write_input;
use super::progress::End;
use super::spec::Spec;
use super::watchdog::Watchdog;

const TIMEOUT_WHILE_STOPPING: Duration = Duration::from_secs(60);
const IDLE_TIMEOUT_WHILE_STOPPING: Duration = Duration::from_secs(3);

pub enum Queried {
    Answered(Output),
    /// It was ended for this reason, with all that it had started.
    Hung(End),
}

impl Host {
    pub async fn query(&self, program: &Path, spec: &Spec) -> io::Result<Queried> {
        let number = self.next_child_number();
        let child = os::Child::spawn_detached(self.command(program, spec, number, None)?, spec.pipes())?;
        let tree = self.tree_of(spec, number, child.id());
        let mut output = pin!(output_of(child, spec));
        let mut watchdog = Watchdog::new(spec.timeout, spec.idle_timeout);
        let mut is_stopping = false;
        loop {
            tokio::select! {
                biased;
                output = &mut output => return output.map(Queried::Answered),
                _ = self.interrupt.wait(), if !is_stopping => {
                    is_stopping = true;
                    watchdog = Watchdog::new(Some(TIMEOUT_WHILE_STOPPING), Some(IDLE_TIMEOUT_WHILE_STOPPING));
                }
                () = sleep_until(watchdog.next_check()) => {
                    if let Some(end) = watchdog.check(tree.cpu(false).await) {
                        tree.end().await;
                        return Ok(Queried::Hung(end));
                    }
                }
            }
        }
    }
}

async fn output_of(mut child: os::Child, spec: &Spec) -> io::Result<Output> {
    let (stdin, stdout, stderr) = child.take_pipes();
    let (status, stdout, stderr, ()) =
        tokio::join!(child.wait(), read_all(stdout), read_all(stderr), write_input(stdin, spec));
    Ok(Output { status: status?, stdout: stdout?, stderr: stderr? })
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}
