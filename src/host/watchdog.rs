//! Decides when a child has run too long, or has been silent and idle too long.

use std::time::Duration;

use tokio::time::Instant;

use super::progress::{End, Progress};

/// How long a child may stay after its final event.
const AFTER_RESULT: Duration = Duration::from_secs(10);
/// How long a child may stay silent after it reported an error that it means to retry.
const AFTER_TROUBLE: Duration = Duration::from_secs(90);
/// This stands for "no limit". `Duration::MAX` would overflow when it is added to an instant.
const NEVER: Duration = Duration::from_secs(10 * 365 * 86_400);
const LONGEST_SAMPLE: Duration = Duration::from_secs(30);
/// A shorter sample counts as this long, so that a single clock tick does not look like work.
const SHORTEST_SAMPLE: Duration = Duration::from_millis(250);
/// Processes are at work when they use more than one part in this many of a processor.
const BUSY_SHARE: u32 = 20;

pub struct Watchdog {
    timeout: Option<Duration>,
    idle_timeout: Option<Duration>,
    started: Instant,
    /// When the child last printed something, or was last seen at work.
    last_active: Instant,
    progress: Progress,
    progress_since: Instant,
    /// The processor time that had been used at `last_check`.
    last_cpu: Duration,
    last_check: Instant,
}

/// A moment at which the child is ended, and the reason that is then given.
struct Deadline {
    at: Instant,
    end: End,
}

impl Watchdog {
    pub fn new(timeout: Option<Duration>, idle_timeout: Option<Duration>) -> Self {
        let now = Instant::now();
        Self {
            timeout,
            idle_timeout,
            started: now,
            last_active: now,
            progress: Progress::Working,
            progress_since: now,
            last_cpu: Duration::ZERO,
            last_check: now,
        }
    }

    pub fn note_output(&mut self, progress: Progress) {
        self.last_active = Instant::now();
        if progress != self.progress {
            self.progress = progress;
            self.progress_since = self.last_active;
        }
    }

    /// When to call `check`: at the first deadline, or sooner to sample the processor time.
    pub fn next_check(&self) -> Instant {
        let period = self.idle_timeout.map_or(NEVER, |idle| (idle / 4).min(LONGEST_SAMPLE));
        let next_sample = self.last_check + period;
        next_sample.min(self.progress_deadline().at).min(self.total_deadline().at)
    }

    /// Returns why the child must end now, if it must.
    pub fn check(&mut self, cpu: Duration) -> Option<End> {
        let now = Instant::now();
        let sample = (now - self.last_check).max(SHORTEST_SAMPLE);
        // The total can also fall, when a busy descendant has ended.
        if cpu.abs_diff(self.last_cpu) > sample / BUSY_SHARE {
            self.last_active = now;
        }
        self.last_cpu = cpu;
        self.last_check = now;
        let deadlines = [self.progress_deadline(), self.total_deadline()];
        deadlines.iter().find(|deadline| deadline.at <= now).map(|deadline| deadline.end)
    }

    /// The deadline that follows from what the child has printed.
    fn progress_deadline(&self) -> Deadline {
        let idle = self.idle_timeout.unwrap_or(NEVER);
        match self.progress {
            Progress::Working => self.after_silence(idle),
            Progress::InTool => self.after_silence(NEVER),
            Progress::InTrouble => self.after_silence(idle.min(AFTER_TROUBLE)),
            Progress::Finished => Deadline { at: self.progress_since + AFTER_RESULT, end: End::Dismissed },
            Progress::Hopeless => Deadline { at: self.progress_since, end: End::Dismissed },
        }
    }

    fn after_silence(&self, limit: Duration) -> Deadline {
        Deadline { at: self.last_active + limit.min(NEVER), end: End::Silent(limit) }
    }

    fn total_deadline(&self) -> Deadline {
        let limit = self.timeout.unwrap_or(NEVER);
        Deadline { at: self.started + limit.min(NEVER), end: End::TimedOut(limit) }
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, End, Progress, Watchdog};

    const IDLE: Duration = Duration::from_secs(600);

    /// What is decided after a silence of `seconds`, in which the child's descendants used `cpu` seconds.
    async fn after_silence(progress: Progress, seconds: u64, cpu: u64) -> Option<End> {
        let mut watchdog = Watchdog::new(None, Some(IDLE));
        watchdog.note_output(progress);
        tokio::time::advance(Duration::from_secs(seconds)).await;
        watchdog.check(Duration::from_secs(cpu))
    }

    #[tokio::test(start_paused = true)]
    async fn silence_is_borne_while_a_tool_or_a_descendant_works() {
        assert_eq!(after_silence(Progress::Working, 599, 0).await, None);
        assert_eq!(after_silence(Progress::Working, 600, 1).await, Some(End::Silent(IDLE)));
        assert_eq!(after_silence(Progress::Working, 600, 100).await, None);
        assert_eq!(after_silence(Progress::InTool, 6000, 0).await, None);
    }
}
