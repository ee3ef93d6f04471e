//! Questions for a person at the terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, mpsc};

use crate::formats::plain_text::printable;

/// How long a question that has a safe default waits.
pub const BRIEFLY: Duration = Duration::from_secs(10);

/// How long the console gets to take its footer down before a question is printed.
const FOOTER_DELAY: Duration = Duration::from_millis(300);

static IS_ASKING: AtomicBool = AtomicBool::new(false);

/// The whole process shares one reader, because a read from stdin cannot be called off when a question times out.
static ANSWERS: LazyLock<Mutex<mpsc::UnboundedReceiver<String>>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || forward_stdin(&sender));
    Mutex::new(receiver)
});

fn forward_stdin(sender: &mpsc::UnboundedSender<String>) {
    for line in io::stdin().lines().map_while(Result::ok) {
        if sender.send(line).is_err() {
            return;
        }
    }
}

/// Makes `is_asking` true for as long as it lives.
struct Asking;

impl Asking {
    fn begin() -> Self {
        IS_ASKING.store(true, Ordering::Relaxed);
        Self
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        IS_ASKING.store(false, Ordering::Relaxed);
    }
}

/// Whether a person could see a question and answer it.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// While this holds, nothing else should draw on the terminal.
pub fn is_asking() -> bool {
    IS_ASKING.load(Ordering::Relaxed)
}

/// Asks a question, and returns true only for a typed yes. Without `patience`, it waits for ever.
pub async fn confirm(question: &str, patience: Option<Duration>) -> bool {
    if !is_attended() {
        return false;
    }
    let mut answers = ANSWERS.lock().await;
    if patience.is_some() {
        // A late answer to an earlier question must not approve this one.
        while answers.try_recv().is_ok() {}
    }
    let _asking = Asking::begin();
    tokio::time::sleep(FOOTER_DELAY).await;
    let _ = write!(io::stderr(), "{} [y/N] ", printable(question));
    let Ok(Some(answer)) = tokio::time::timeout(patience.unwrap_or(Duration::MAX), answers.recv()).await else {
        let _ = writeln!(io::stderr(), "no answer");
        return false;
    };
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
