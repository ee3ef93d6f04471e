//! Tells a person who is elsewhere that a run has ended, is waiting, or needs them.

mod delivery;

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch;

use self::delivery::{Notice, Target};
use super::{sentences, summary};
use crate::config::Settings;
use crate::config::file::Occasion;
use crate::model::event::{Event, Record};
use crate::model::halt::HaltKind;

/// How long the end of a run waits for its notifications.
const AT_THE_END: Duration = Duration::from_secs(5);
const AFTER_A_SIGNAL: Duration = Duration::from_secs(1);
/// Notices go out in order, unless the one before takes longer than this.
const WAIT_FOR_PREVIOUS: Duration = Duration::from_secs(1);
/// With this many deliveries to one target under way, notices of a wait are left out.
const MOST_AT_ONCE: usize = 16;
/// Workers that run into one limit wait until about the same time.
const SAME_WAIT_SECONDS: i64 = 60;

/// A target, and the deliveries to it that are under way. Each has a thread of its own.
struct Route {
    target: Target,
    /// This channel disconnects when the latest delivery is over.
    latest: Option<Receiver<()>>,
    deliveries: Vec<JoinHandle<()>>,
}

impl Route {
    fn new(target: Target) -> Self {
        Self { target, latest: None, deliveries: Vec::new() }
    }

    fn send(&mut self, notice: Notice, failures: Sender<String>, cancel: watch::Receiver<()>) {
        self.deliveries.retain(|delivery| !delivery.is_finished());
        if notice.occasion == Occasion::Waiting && self.deliveries.len() >= MOST_AT_ONCE {
            return;
        }
        let (in_progress, until_over) = mpsc::channel::<()>();
        let previous = self.latest.replace(until_over);
        let target = self.target.clone();
        let deliver = move || {
            if let Some(previous) = previous {
                let _ = previous.recv_timeout(WAIT_FOR_PREVIOUS);
            }
            if let Err(problem) = target.deliver(&notice, cancel) {
                let _ = failures.send(format!("{} failed: {problem}", target.key()));
            }
            drop(in_progress);
        };
        if let Ok(delivery) = std::thread::Builder::new().spawn(deliver) {
            self.deliveries.push(delivery);
        }
    }

    fn is_busy(&self) -> bool {
        self.deliveries.iter().any(|delivery| !delivery.is_finished())
    }
}

pub struct Notifier {
    routes: Vec<Route>,
    /// The occasions that the user wants to hear of. `None` means all of them.
    wanted: Option<Vec<Occasion>>,
    root: PathBuf,
    /// The end of the latest wait that was announced.
    announced_wait: Option<Timestamp>,
    /// How long `close` waits for the deliveries.
    patience: Duration,
    failure_sender: Sender<String>,
    failure_receiver: Receiver<String>,
    /// Dropping this calls off the commands that are still running.
    cancel: watch::Sender<()>,
}

impl Notifier {
    pub fn new(settings: &Settings) -> Self {
        let notify = settings.notify.clone();
        let mut routes = Vec::new();
        if let Some(command) = notify.command {
            routes.push(Route::new(Target::Command(command)));
        }
        if let Some(url) = notify.webhook {
            routes.push(Route::new(Target::Webhook(url)));
        }
        let (failure_sender, failure_receiver) = mpsc::channel();
        Self {
            routes,
            wanted: notify.on,
            root: settings.root.clone(),
            announced_wait: None,
            patience: AT_THE_END,
            failure_sender,
            failure_receiver,
            cancel: watch::Sender::new(()),
        }
    }

    pub fn show(&mut self, record: &Record) {
        let Some(occasion) = self.occasion(&record.event) else { return };
        let project = self.root.file_name().unwrap_or_default().to_string_lossy();
        let news = match &record.event {
            Event::RunFinished(ending) => summary::lines(ending, None).join("\n"),
            _ => sentences::sentence(record).map(|sentence| sentence.text).unwrap_or_default(),
        };
        let text = format!("agentic-loop in {project}: {news}");
        let notice = Notice { occasion, text, record: record.clone(), root: self.root.clone() };
        for route in &mut self.routes {
            route.send(notice.clone(), self.failure_sender.clone(), self.cancel.subscribe());
        }
    }

    /// Returns the most specific occasion that fits the event and that the user wants to hear of.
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
        fitting.iter().copied().find(|occasion| self.is_wanted(*occasion))
    }

    fn is_wanted(&self, occasion: Occasion) -> bool {
        self.wanted.as_ref().is_none_or(|wanted| wanted.contains(&occasion))
    }

    /// Returns what has gone wrong since the last call.
    pub fn failures(&self) -> Vec<String> {
        self.failure_receiver.try_iter().collect()
    }

    /// Blocks for a bounded time, and returns the last failures.
    pub fn close(self) -> Vec<String> {
        let began = Instant::now();
        while self.routes.iter().any(Route::is_busy) && began.elapsed() < self.patience {
            std::thread::sleep(Duration::from_millis(5));
        }
        let mut failures = self.failures();
        let late: Vec<Route> = self.routes.into_iter().filter(Route::is_busy).collect();
        drop(self.cancel);
        for route in late {
            failures.push(format!("{} did not finish within {}s", route.target.key(), self.patience.as_secs()));
            // A request dies with this process, but a command's thread needs time to kill the command.
            if matches!(route.target, Target::Command(_)) {
                for delivery in route.deliveries {
                    let _ = delivery.join();
                }
            }
        }
        failures
    }
}
