//! The merge queue: sealed work is gated on top of the work ahead of it, before that has landed.
//!
//! 1. At the entrance, the work is merged onto the last tree in the line, or onto the branch if the line is empty.
//! 2. That tree is gated while those ahead are gated too, and proved once they have passed.
//! 3. At the front it is committed, if the branch has the files that it was merged onto.
//!
//! Work that leaves the line sends all behind it back to the entrance, so no verdict is ever used for another tree than
//! the one that it was reached on. Red work leaves at once, and is then checked outside on the tip of the branch. Only
//! that verdict can reject it. While failures are common, work must pass outside before it joins.
//!
//! The queue is not stored. After a crash, the next process finds each task's sealed work and begins again.

use std::collections::VecDeque;

use super::pacing::{Window, WorkKind};
use super::turns::Ticket;
use crate::model::ids::TreeId;

/// What the queue knows of a piece of work.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    pub has_gates: bool,
    /// Whether the gates have sent it back before.
    pub is_repaired: bool,
    /// Whether it holds the turn to resolve a conflict, and so may join a closed queue.
    pub is_resolution: bool,
}

/// What the owner of the work is to do next. A step replaces the one before it, even if that is under way.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Merge it onto this tree, or else onto the tip of the branch.
    Merge(Option<TreeId>),
    Gate,
    Prove,
    Commit,
    /// Gate it outside the queue, on its own base or on the tip, until the verdict can be believed.
    Check {
        on_tip: bool,
    },
    /// What it was merged onto will not land.
    Wait,
    /// It has landed, or it cannot.
    Leave,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    /// This is the tree to be landed: the merge, or what a formatter or a hook has made of it.
    Merged(TreeId),
    Conflicted,
    Verdict {
        passed: bool,
    },
    Proved,
    Landed,
    /// The branch is not what the work was merged onto.
    Overtaken,
    /// The proof, a hook or the remote stands in its way.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Stage {
    Merging,
    Gating,
    Passed,
    Proving,
    Proved,
    Committing,
}

struct Work {
    ticket: Ticket,
    arrival: Arrival,
    has_passed_outside: bool,
    /// Whether the window has been told how it fared.
    is_counted: bool,
}

impl Work {
    fn kind(&self) -> WorkKind {
        if self.arrival.is_repaired { WorkKind::Repaired } else { WorkKind::New }
    }
}

struct Entry {
    work: Work,
    stage: Stage,
    tree: Option<TreeId>,
    /// The entry that it was merged onto.
    ahead: Option<Ticket>,
}

/// Work that may be at odds only with work that never lands, and so waits until that has left the line.
struct HeldBack {
    work: Work,
    ahead: Option<Ticket>,
    was_red: bool,
}

pub(super) struct Queue {
    window: Window,
    entrance: VecDeque<Work>,
    line: Vec<Entry>,
    held_back: Vec<HeldBack>,
    outside: Vec<Work>,
    steps: Vec<(Ticket, Step)>,
}

impl Queue {
    pub fn new(slots: usize) -> Self {
        Self {
            window: Window::new(slots),
            entrance: VecDeque::new(),
            line: Vec::new(),
            held_back: Vec::new(),
            outside: Vec::new(),
            steps: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    pub fn join(&mut self, ticket: Ticket, arrival: Arrival) {
        let is_ungated = !arrival.has_gates;
        self.entrance.push_back(Work { ticket, arrival, has_passed_outside: is_ungated, is_counted: is_ungated });
    }

    /// Forgets the work, wherever it is.
    pub fn leave(&mut self, ticket: Ticket) {
        self.entrance.retain(|work| work.ticket != ticket);
        self.held_back.retain(|held| held.work.ticket != ticket);
        self.outside.retain(|work| work.ticket != ticket);
        if let Some(position) = self.position(ticket) {
            self.take_out(position);
        }
    }

    fn position(&self, ticket: Ticket) -> Option<usize> {
        self.line.iter().position(|entry| entry.work.ticket == ticket)
    }

    /// Returns the work if this report says that it has landed.
    pub fn report(&mut self, ticket: Ticket, report: Report) -> Option<Arrival> {
        let Some(position) = self.position(ticket) else {
            let work = self.outside.extract_if(.., |work| work.ticket == ticket).next()?;
            self.after_check(work, report == Report::Verdict { passed: true });
            return None;
        };
        match report {
            Report::Merged(tree) => {
                self.send_back(position + 1);
                self.line[position].tree = Some(tree);
                self.order(position, Stage::Gating, Step::Gate);
            }
            Report::Verdict { passed: true } => self.line[position].stage = Stage::Passed,
            Report::Proved => self.line[position].stage = Stage::Proved,
            Report::Verdict { passed: false } => {
                let Entry { mut work, ahead, .. } = self.take_out(position);
                // If such work may no longer join at all, the window need not keep it out too.
                if !self.must_pass_outside(&work) {
                    self.window.shrink();
                }
                self.count(&mut work, true);
                self.held_back.push(HeldBack { work, ahead, was_red: true });
            }
            Report::Conflicted if self.line[position].ahead.is_some() => {
                let Entry { work, ahead, .. } = self.take_out(position);
                self.held_back.push(HeldBack { work, ahead, was_red: false });
            }
            Report::Overtaken => self.send_back(position),
            Report::Conflicted | Report::Stopped => {
                self.take_out(position);
                self.steps.push((ticket, Step::Leave));
            }
            Report::Landed => {
                let mut work = self.line.remove(position).work;
                // Blaming takes a while, so a pass that counted sooner would make failures look rare.
                self.count(&mut work, false);
                self.window.grow();
                self.steps.push((ticket, Step::Leave));
                return Some(work.arrival);
            }
        }
        None
    }

    fn after_check(&mut self, mut work: Work, has_passed: bool) {
        if has_passed {
            self.entrance.push_back(Work { has_passed_outside: true, ..work });
        } else {
            self.count(&mut work, true);
            self.steps.push((work.ticket, Step::Leave));
        }
    }

    fn count(&mut self, work: &mut Work, has_failed: bool) {
        if !std::mem::replace(&mut work.is_counted, true) {
            self.window.note_result(work.kind(), has_failed);
        }
    }

    fn must_pass_outside(&self, work: &Work) -> bool {
        !work.has_passed_outside && self.window.are_failures_common(work.kind())
    }

    fn take_out(&mut self, position: usize) -> Entry {
        self.send_back(position + 1);
        self.line.remove(position)
    }

    /// Sends the entries from this position on back to the entrance, where they are first and keep their order.
    fn send_back(&mut self, position: usize) {
        for Entry { work, .. } in self.line.drain(position..).rev() {
            self.steps.push((work.ticket, Step::Wait));
            self.entrance.push_front(work);
        }
    }

    fn order(&mut self, position: usize, stage: Stage, step: Step) {
        self.line[position].stage = stage;
        self.steps.push((self.line[position].work.ticket, step));
    }

    fn check_outside(&mut self, work: Work, on_tip: bool) {
        self.steps.push((work.ticket, Step::Check { on_tip }));
        self.outside.push(work);
    }

    /// Returns every step that has become due.
    pub fn advance(&mut self, is_closed: bool) -> Vec<(Ticket, Step)> {
        for held in std::mem::take(&mut self.held_back) {
            match held.ahead.and_then(|ahead| self.position(ahead)) {
                Some(_) => self.held_back.push(held),
                None if held.was_red => self.check_outside(held.work, true),
                None => self.entrance.push_back(held.work),
            }
        }
        while let Some(position) = self.entrance.iter().position(|work| self.must_pass_outside(work))
            && let Some(work) = self.entrance.remove(position)
        {
            self.check_outside(work, false);
        }
        self.admit_one(is_closed);
        // The proof compares with the results of the tree ahead, so those must be in.
        let passed = self.line.iter().take_while(|entry| entry.stage >= Stage::Passed).count();
        for position in 0..passed {
            if self.line[position].stage == Stage::Passed {
                self.order(position, Stage::Proving, Step::Prove);
            }
        }
        if self.line.first().is_some_and(|front| front.stage == Stage::Proved) {
            self.order(0, Stage::Committing, Step::Commit);
        }
        std::mem::take(&mut self.steps)
    }

    fn admit_one(&mut self, is_closed: bool) {
        let last = self.line.last();
        if self.line.len() >= self.window.size() || last.is_some_and(|last| last.stage == Stage::Merging) {
            return;
        }
        let next = self.entrance.iter().position(|work| !is_closed || work.arrival.is_resolution);
        let Some(work) = next.and_then(|position| self.entrance.remove(position)) else { return };
        let (ahead, onto) = (last.map(|last| last.work.ticket), last.and_then(|last| last.tree.clone()));
        self.steps.push((work.ticket, Step::Merge(onto)));
        self.line.push(Entry { work, stage: Stage::Merging, tree: None, ahead });
    }
}

#[cfg(test)]
mod tests {
    use super::{Arrival, Queue, Report, Step, Ticket, TreeId};

    fn tell(queue: &mut Queue, number: u64, report: Report) -> Vec<(u64, Step)> {
        queue.report(Ticket(number), report);
        queue.advance(false).into_iter().map(|(ticket, step)| (ticket.0, step)).collect()
    }

    fn onto(tree: &str) -> Step {
        Step::Merge(Some(TreeId::from_git(tree)))
    }

    /// All three are being gated. With one slot, failures never count as common.
    fn line_of_three() -> Queue {
        let mut queue = Queue::new(1);
        for (tree, number) in ["a", "ab", "abc"].into_iter().zip(1..) {
            queue.join(Ticket(number), Arrival { has_gates: true, ..Arrival::default() });
            queue.advance(false);
            tell(&mut queue, number, Report::Merged(TreeId::from_git(tree)));
        }
        queue
    }

    #[test]
    fn work_is_proved_once_those_ahead_have_passed_and_committed_only_at_the_front() {
        let mut queue = line_of_three();
        assert_eq!(tell(&mut queue, 2, Report::Verdict { passed: true }), []);
        assert_eq!(tell(&mut queue, 1, Report::Verdict { passed: true }), [(1, Step::Prove), (2, Step::Prove)]);
        assert_eq!(tell(&mut queue, 2, Report::Proved), []);
        assert_eq!(tell(&mut queue, 1, Report::Proved), [(1, Step::Commit)]);
        assert_eq!(tell(&mut queue, 1, Report::Landed), [(1, Step::Leave), (2, Step::Commit)]);
    }

    #[test]
    fn red_work_sends_back_those_behind_it_and_is_checked_once_those_ahead_have_left() {
        let mut queue = line_of_three();
        assert_eq!(tell(&mut queue, 2, Report::Verdict { passed: false }), [(3, Step::Wait), (3, onto("a"))]);
        assert!(tell(&mut queue, 1, Report::Stopped).contains(&(2, Step::Check { on_tip: true })));
    }

    #[test]
    fn a_tree_that_a_hook_has_changed_is_gated_again_and_so_is_all_that_built_on_it() {
        let steps = tell(&mut line_of_three(), 2, Report::Merged(TreeId::from_git("aB")));
        assert_eq!(steps, [(3, Step::Wait), (2, Step::Gate), (3, onto("aB"))]);
    }
}
