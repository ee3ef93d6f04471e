//! Tells a person who is elsewhere that a run has ended, is waiting, or needs them.

mod delivery;

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch;

use self::delivery::{Notice, Target};
use super::{summary, wording};
use crate::config::Settings;
use crate::config::file::Occasion;
use crate::model::event::{Event, Record};
use crate::model::halt::HaltKind;

/// How long the end of a run waits for its notifications.
const AT_THE_END: Duration = Duration::from_secs(5);
const AFTER_A_SIGNAL: Duration = Duration::from_secs(1);
/// Notices go out in order, unless the one before takes longer than this.
const TURN: Duration = Duration::from_secs(1);
const MOST_AT_ONCE: usize = 16;
/// Workers that run into one limit wait until about the same time.
const SAME_WAIT_SECONDS: i64 = 60;

struct Route {
    target: Target,
    /// Disconnects when the latest delivery is over.
    latest: Option<Receiver<()>>,
    deliveries: Vec<JoinHandle<()>>,
}

pub struct Notifier {
    routes: Vec<Route>,
    wanted: Option<Vec<Occasion>>,
    root: PathBuf,
    announced_wait: Option<Timestamp>,
    patience: Duration,
    failures: (Sender<String>, Receiver<String>),
    /// Dropped to call off the commands that are still running.
    lifeline: watch::Sender<()>,
}

impl Notifier {
    pub fn new(settings: &Settings) -> Self {
        let notify = settings.notify.clone();
        let targets = notify.command.map(Target::Command).into_iter().chain(notify.webhook.map(Target::Webhook));
        Self {
            routes: targets.map(|target| Route { target, latest: None, deliveries: Vec::new() }).collect(),
            wanted: notify.on,
            root: settings.root.clone(),
            announced_wait: None,
            patience: AT_THE_END,
            failures: mpsc::channel(),
            lifeline: watch::Sender::new(()),
        }
    }

    pub fn show(&mut self, record: &Record) {
        let Some(occasion) = self.occasion(&record.event) else { return };
        let project = self.root.file_name().unwrap_or_default().to_string_lossy();
        let news = match &record.event {
            Event::RunFinished(ending) => summary::lines(ending, None).join("\n"),
            _ => wording::sentence(record).map(|sentence| sentence.text).unwrap_or_default(),
        };
        let text = format!("agentic-loop in {project}: {news}");
        let notice = Notice { occasion, text, record: record.clone(), root: self.root.clone() };
        for route in &mut self.routes {
            route.deliveries.retain(|delivery| !delivery.is_finished());
            if occasion == Occasion::Waiting && route.deliveries.len() >= MOST_AT_ONCE {
                continue;
            }
            let (over, is_over) = mpsc::channel::<()>();
            let (target, notice, before) = (route.target.clone(), notice.clone(), route.latest.replace(is_over));
            let (failures, lifeline) = (self.failures.0.clone(), self.lifeline.subscribe());
            let deliver = move || {
                let _ = before.map(|before| before.recv_timeout(TURN));
                if let Err(problem) = target.deliver(&notice, lifeline) {
                    let _ = failures.send(format!("{} failed: {problem}", target.key()));
                }
                drop(over);
            };
            route.deliveries.extend(std::thread::Builder::new().spawn(deliver).ok());
        }
    }

    fn occasion(&mut self, event: &Event) -> Option<Occasion> {
        let fitting: &[Occasion] = match event {
            Event::RunFinished(ending) if ending.exit_code == HaltKind::NeedsPerson.exit_code() => {
                &[Occasion::NeedsPerson, Occasion::Finished]
            }
            Event::RunFinished(ending) => {
                if ending.exit_code > HaltKind::Interrupted(0).exit_code() {
                    self.patience = AFTER_A_SIGNAL;
                }
                &[Occasion::Finished]
            }
            Event::Waiting { until, limit: true, .. } => {
                let is_same = |earlier: Timestamp| (until.as_second() - earlier.as_second()).abs() < SAME_WAIT_SECONDS;
                if self.announced_wait.is_some_and(is_same) {
                    return None;
                }
                self.announced_wait = Some(*until);
                &[Occasion::Waiting]
            }
            _ => return None,
        };
        fitting.iter().copied().find(|occasion| self.wanted.as_ref().is_none_or(|wanted| wanted.contains(occasion)))
    }

    /// What has gone wrong since the last call.
    pub fn failures(&self) -> Vec<String> {
        self.failures.1.try_iter().collect()
    }

    /// Blocks for a bounded time, and returns the last failures.
    pub fn close(self) -> Vec<String> {
        let is_busy = |route: &Route| route.deliveries.iter().any(|delivery| !delivery.is_finished());
        let began = Instant::now();
        while self.routes.iter().any(is_busy) && began.elapsed() < self.patience {
            std::thread::sleep(Duration::from_millis(5));
        }
        let mut failures = self.failures();
        let late: Vec<Route> = self.routes.into_iter().filter(is_busy).collect();
        drop(self.lifeline);
        for route in late {
            failures.push(format!("{} did not finish within {}s", route.target.key(), self.patience.as_secs()));
            // A request dies with this process; a command has to be ended.
            if matches!(route.target, Target::Command(_)) {
                route.deliveries.into_iter().for_each(|delivery| _ = delivery.join());
            }
        }
        failures
    }
}
