//! Questions for a person at the terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, mpsc};

use crate::formats::plain_text::printable;

/// How long a question that has a safe default waits.
pub const BRIEFLY: Duration = Duration::from_secs(10);

static IS_ASKING: AtomicBool = AtomicBool::new(false);

/// One reader for the whole process: a read from stdin cannot be called off when a question times out.
static ANSWERS: LazyLock<Mutex<mpsc::UnboundedReceiver<String>>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    Mutex::new(receiver)
});

pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// While this holds, nothing else should draw on the terminal.
pub fn is_asking() -> bool {
    IS_ASKING.load(Ordering::Relaxed)
}

/// Only a typed yes is a yes.
pub async fn confirm(question: &str, patience: Option<Duration>) -> bool {
    struct Asking;
    impl Drop for Asking {
        fn drop(&mut self) {
            IS_ASKING.store(false, Ordering::Relaxed);
        }
    }
    if !is_attended() {
        return false;
    }
    let mut answers = ANSWERS.lock().await;
    if patience.is_some() {
        // A late answer to an earlier question must not approve this one.
        while answers.try_recv().is_ok() {}
    }
    IS_ASKING.store(true, Ordering::Relaxed);
    let _asking = Asking;
    // Time for the console to take its footer down.
    tokio::time::sleep(Duration::from_millis(300)).await;
    let _ = write!(io::stderr(), "{} [y/N] ", printable(question));
    let answer = tokio::time::timeout(patience.unwrap_or(Duration::MAX), answers.recv()).await.ok().flatten();
    if answer.is_none() {
        let _ = writeln!(io::stderr(), "no answer");
    }
    answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
