//! All that a night knows, and the one function that changes it.

use super::pacing::Spacing;
use super::queue::{Arrival, Queue, Report, Step};
use super::trials::{GateName, Log, Trial};
use super::turns::{Limits, Need, Ticket, Turns};

/// How many tasks may be in hand for each worker. The more there are, the older is the tip that each builds on.
const TASKS_A_WORKER: usize = 3;

pub(super) enum Event {
    Wants(Ticket, Need),
    /// Work is sealed, and is to land.
    Sealed(Ticket, Arrival),
    Reported(Ticket, Report),
    /// The holder of a slot has run gates there.
    Tried(Ticket, Trial),
    /// The loop has waited for something outside it, which may be back.
    Waited,
    /// The ticket's holder has no more use for it, whether its turn had come or not.
    Done(Ticket),
}

pub(super) enum Effect {
    /// The turn has come. This holds the number of the worker or the slot.
    Grant(Ticket, usize),
    Order(Ticket, Step),
    /// The trial as it was logged.
    Logged(Trial),
    Notice(Notice),
}

/// What the user should be told.
#[derive(Debug, PartialEq)]
pub enum Notice {
    Flaky(GateName),
    /// This gate passes only alone, so from now on only this many trees are gated at once.
    FewerSlots(GateName, usize),
}

pub(super) struct Night {
    pub log: Log,
    pub spacing: Spacing,
    turns: Turns,
    queue: Queue,
    workers: usize,
    slots: usize,
}

impl Night {
    pub fn new(workers: usize, slots: usize) -> Self {
        let (turns, queue) = (Turns::new(workers, slots), Queue::new(slots));
        Self { log: Log::default(), spacing: Spacing::default(), turns, queue, workers, slots }
    }

    pub fn handle(&mut self, event: Event) -> Vec<Effect> {
        let mut effects = Vec::new();
        match event {
            Event::Wants(ticket, need) => {
                if let Need::Resolution { .. } = need {
                    self.spacing.note_conflict();
                }
                self.turns.ask(ticket, need);
            }
            Event::Sealed(ticket, arrival) => self.queue.join(ticket, arrival),
            Event::Reported(ticket, report) => {
                if self.queue.report(ticket, report).is_some_and(|landed| !landed.is_resolution) {
                    self.spacing.note_clean_landing();
                }
            }
            Event::Tried(ticket, trial) => effects = self.log_trial(ticket, trial),
            Event::Waited => self.log.forget_failures(),
            Event::Done(ticket) => {
                self.turns.give_back(ticket);
                self.queue.leave(ticket);
            }
        }
        let steps = self.queue.advance(self.turns.is_queue_closed());
        effects.extend(steps.into_iter().map(|(ticket, step)| Effect::Order(ticket, step)));
        let granted = self.turns.grant(&self.limits());
        effects.extend(granted.into_iter().map(|(ticket, number)| Effect::Grant(ticket, number)));
        effects
    }

    fn limits(&self) -> Limits {
        // With one job, each task builds on the one before it.
        let tasks = if self.workers == 1 { 1 } else { TASKS_A_WORKER * self.workers };
        Limits {
            tasks: tasks.min(self.spacing.limit()),
            slots: self.log.most_at_once(self.slots),
            is_queue_empty: self.queue.is_empty(),
        }
    }

    fn log_trial(&mut self, ticket: Ticket, trial: Trial) -> Vec<Effect> {
        let trial = Trial { is_alone: self.turns.was_alone(ticket), ..trial };
        let slots_before = self.limits().slots;
        let flaky = self.log.push(trial.clone());
        let slots = self.limits().slots;
        let fewer = flaky.first().filter(|_| slots < slots_before).map(|gate| Notice::FewerSlots(gate.clone(), slots));
        let notices = flaky.into_iter().map(Notice::Flaky).chain(fewer).map(Effect::Notice);
        notices.chain([Effect::Logged(trial)]).collect()
    }
}
