//! Decides when a child has had its time.

use std::time::Duration;

use tokio::time::Instant;

use super::process::{End, Progress, Spec};
use super::process_tree::ProcessTree;

/// How long a child may stay after its final event.
const AFTER_RESULT: Duration = Duration::from_secs(10);
/// How long a child may stay silent after it reported an error that it means to retry.
const AFTER_TROUBLE: Duration = Duration::from_secs(90);
const NEVER: Duration = Duration::from_secs(10 * 365 * 86_400);

pub struct Watchdog<'a> {
    spec: &'a Spec,
    started: Instant,
    active: Instant,
    /// When the child reached its present state.
    progress: (Progress, Instant),
    sample: (Duration, Instant),
}

impl<'a> Watchdog<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        let now = Instant::now();
        Self { spec, started: now, active: now, progress: (Progress::Working, now), sample: (Duration::ZERO, now) }
    }

    pub fn saw(&mut self, progress: Progress) {
        self.active = Instant::now();
        if progress != self.progress.0 {
            self.progress = (progress, self.active);
        }
    }

    fn limits(&self) -> [(Instant, End); 2] {
        let (total, idle) = (self.spec.timeout.unwrap_or(NEVER), self.spec.idle_timeout.unwrap_or(NEVER));
        let quiet = match self.progress {
            (Progress::Working, _) => (self.active + idle.min(NEVER), End::Silent(idle)),
            (Progress::InTool, _) => (self.active + NEVER, End::Silent(NEVER)),
            (Progress::InTrouble, _) => (self.active + idle.min(AFTER_TROUBLE), End::Silent(idle.min(AFTER_TROUBLE))),
            (Progress::Finished, since) => (since + AFTER_RESULT, End::Dismissed),
            (Progress::Hopeless, since) => (since, End::Dismissed),
        };
        [quiet, (self.started + total.min(NEVER), End::TimedOut(total))]
    }

    pub fn next_look(&self) -> Instant {
        let period = self.spec.idle_timeout.map_or(NEVER, |idle| (idle / 4).min(Duration::from_secs(30)));
        self.limits().into_iter().map(|(at, _)| at).fold(self.sample.1 + period, Instant::min)
    }

    pub fn look(&mut self, family: Option<&mut ProcessTree<'_>>) -> Option<End> {
        const BUSY_SHARE: u32 = 20;
        let (cpu, now) = (family.map(ProcessTree::descendants_cpu).unwrap_or_default(), Instant::now());
        let window = (now - self.sample.1).max(Duration::from_millis(250));
        if cpu.abs_diff(self.sample.0) > window / BUSY_SHARE {
            self.active = now;
        }
        self.sample = (cpu, now);
        self.limits().into_iter().find(|(at, _)| *at <= now).map(|(_, end)| end)
    }
}
