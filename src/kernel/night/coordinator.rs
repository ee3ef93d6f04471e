//! Carries events to the night, and its orders to those who wait for them.

use std::cell::{Ref, RefCell};
use std::collections::HashMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use anyhow::Result;

use super::blame::{self, Next, Ruling, Stake, Try};
use super::queue::{Arrival, Report, Step};
use super::state::{Effect, Event, Night, Notice};
use super::trials::{Log, Trial};
use super::turns::{Need, Ticket};

#[derive(Clone)]
pub struct Coordinator(Rc<RefCell<Shared>>);

struct Shared {
    night: Night,
    mailboxes: HashMap<Ticket, Mailbox>,
    issued: u64,
}

#[derive(Default)]
struct Mailbox {
    granted: Option<usize>,
    step: Option<Step>,
    waker: Option<Waker>,
}

/// One request. The coordinator hears when it is dropped, so no turn outlasts its holder.
pub struct Request {
    coordinator: Coordinator,
    ticket: Ticket,
}

pub struct Turn {
    /// The number of the worker or the slot, counted from 1.
    pub number: usize,
    request: Request,
}

/// Ends a step of the queue that another has replaced.
#[derive(Debug, thiserror::Error)]
#[error("the step was called off")]
pub struct CalledOff;

/// What came of a question to the gates.
pub struct Inquiry {
    pub ruling: Ruling,
    pub notices: Vec<Notice>,
    /// The slot, which is still held.
    pub turn: Turn,
}

impl Coordinator {
    pub fn new(workers: usize, slots: usize) -> Self {
        Self(Rc::new(RefCell::new(Shared { night: Night::new(workers, slots), mailboxes: HashMap::new(), issued: 0 })))
    }

    pub fn log(&self) -> Ref<'_, Log> {
        Ref::map(self.0.borrow(), |shared| &shared.night.log)
    }

    /// Whether conflicts have been so frequent that tasks now start one after another.
    pub fn keeps_tasks_apart(&self) -> bool {
        self.0.borrow().night.spacing.limit() == 1
    }

    /// The loop has waited for something outside it, so earlier failures no longer count.
    pub fn forget_failures(&self) {
        self.send(Event::Waited);
    }

    /// Delivers the effects that are for a ticket, and returns the others.
    fn send(&self, event: Event) -> Vec<Effect> {
        let Shared { night, mailboxes, .. } = &mut *self.0.borrow_mut();
        let mut effects = night.handle(event);
        effects.retain(|effect| {
            let (Effect::Grant(ticket, _) | Effect::Order(ticket, _)) = effect else { return true };
            let mailbox = mailboxes.entry(*ticket).or_default();
            match effect {
                Effect::Grant(_, number) => mailbox.granted = Some(*number),
                Effect::Order(_, step) => mailbox.step = Some(step.clone()),
                Effect::Logged(_) | Effect::Notice(_) => {}
            }
            mailbox.waker.take().into_iter().for_each(Waker::wake);
            false
        });
        effects
    }

    fn request(&self, event: impl FnOnce(Ticket) -> Event) -> Request {
        self.0.borrow_mut().issued += 1;
        let ticket = Ticket(self.0.borrow().issued);
        self.send(event(ticket));
        Request { coordinator: self.clone(), ticket }
    }

    pub async fn turn(&self, need: Need) -> Turn {
        let request = self.request(|ticket| Event::Wants(ticket, need));
        Turn { number: request.until(|mailbox| mailbox.granted).await, request }
    }

    /// Takes sealed work through the merge queue. `perform` does each step, and says what came of it.
    pub async fn land(
        &self,
        arrival: Arrival,
        mut perform: impl AsyncFnMut(Step, &Request) -> Result<Report>,
    ) -> Result<()> {
        let request = self.request(|ticket| Event::Sealed(ticket, arrival));
        loop {
            let report = match request.until(|mailbox| mailbox.step.take()).await {
                Step::Leave => return Ok(()),
                Step::Wait => continue,
                step => perform(step, &request).await,
            };
            match report {
                Err(error) if error.is::<CalledOff>() => {}
                Err(error) => return Err(error),
                // It is about a tree that will not land.
                Ok(_) if request.has_new_step() => {}
                Ok(report) => drop(self.send(Event::Reported(request.ticket, report))),
            }
        }
    }

    /// Has `run` make the gate runs that the rule of blame asks for. `queued` is the work's request to the queue, if any.
    ///
    /// One slot is held throughout, so that no other tree changes the place between two verdicts.
    pub async fn inquire(
        &self,
        stake: &mut Stake,
        queued: Option<&Request>,
        mut run: impl AsyncFnMut(usize, Try) -> Result<Trial>,
    ) -> Result<Inquiry> {
        let slot = |preferred, is_alone| Need::Slot { preferred, is_alone, is_urgent: queued.is_some() || is_alone };
        let mut turn = unless_called_off(queued, self.turn(slot(None, false))).await?;
        let mut is_alone = false;
        let mut notices = Vec::new();
        loop {
            let next = blame::next(&self.log(), stake);
            let how = match next {
                Next::Try(how) => how,
                Next::Believe(ruling) => return Ok(Inquiry { ruling, notices, turn }),
            };
            if how.is_alone && !is_alone {
                let number = turn.number;
                drop(turn);
                turn = unless_called_off(queued, self.turn(slot(Some(number), true))).await?;
                is_alone = true;
            }
            let trial = run(turn.number, how).await?;
            for effect in self.send(Event::Tried(turn.request.ticket, trial)) {
                match effect {
                    Effect::Logged(trial) => stake.runs.push((how, trial)),
                    Effect::Notice(notice) => notices.push(notice),
                    Effect::Grant(..) | Effect::Order(..) => {}
                }
            }
        }
    }
}

/// Drops `work` and fails with `CalledOff` once the queue has another step for this request.
pub async fn unless_called_off<T>(queued: Option<&Request>, work: impl Future<Output = T>) -> Result<T, CalledOff> {
    let Some(request) = queued else { return Ok(work.await) };
    tokio::select! {
        biased;
        () = request.until(|mailbox| mailbox.step.as_ref().map(drop)) => Err(CalledOff),
        result = work => Ok(result),
    }
}

impl Request {
    async fn until<T>(&self, read: impl Fn(&mut Mailbox) -> Option<T>) -> T {
        poll_fn(|context| {
            let mailboxes = &mut self.coordinator.0.borrow_mut().mailboxes;
            let mailbox = mailboxes.entry(self.ticket).or_default();
            mailbox.waker = Some(context.waker().clone());
            read(mailbox).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    fn has_new_step(&self) -> bool {
        self.coordinator.0.borrow().mailboxes.get(&self.ticket).is_some_and(|mailbox| mailbox.step.is_some())
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.coordinator.send(Event::Done(self.ticket));
        self.coordinator.0.borrow_mut().mailboxes.remove(&self.ticket);
    }
}
