//! Who has each thing that tasks share, and who is next.
//!
//! No night can hang on these as long as nobody waits for a turn while holding one that comes later in `Need`.

/// One request to the coordinator, from when it is made until its maker is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Room for one more task in hand.
    Room,
    /// The turn to resolve a conflict. Of two resolutions against one tip, often only one could land.
    Resolution {
        /// Nothing else lands until the holder's work has, so that it meets no further conflict.
        closes_queue: bool,
    },
    /// The turn to look into a red branch, so that all who trip over it share one fixer and one wait.
    Mending,
    /// A worker with its workspace. Tasks in hand go before new ones.
    Worker { preferred: Option<usize>, is_for_new_task: bool },
    /// A place for the gates.
    Slot {
        preferred: Option<usize>,
        /// No other slot is in use meanwhile.
        is_alone: bool,
        /// Other work is queued behind the holder's.
        is_urgent: bool,
    },
    /// The right to move the branch, or to edit the bookkeeping in the user's tree.
    Branch,
}

impl Need {
    fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    fn can_wait(self) -> bool {
        matches!(self, Self::Worker { is_for_new_task: true, .. } | Self::Slot { is_urgent: false, .. })
    }
}

/// What the rest of the night allows just now.
pub(super) struct Limits {
    pub tasks: usize,
    pub slots: usize,
    pub is_queue_empty: bool,
}

struct Held {
    ticket: Ticket,
    need: Need,
    number: usize,
    /// For a slot, whether another has been in use since this was last asked.
    had_company: bool,
}

pub(super) struct Turns {
    waiting: Vec<(Ticket, Need)>,
    held: Vec<Held>,
    /// Both are numbered from 1. The one that was used last is at the end, and has the warmest caches.
    free_workers: Vec<usize>,
    free_slots: Vec<usize>,
}

impl Turns {
    pub fn new(workers: usize, slots: usize) -> Self {
        let numbers = |count: usize| (1..=count).rev().collect();
        Self { waiting: Vec::new(), held: Vec::new(), free_workers: numbers(workers), free_slots: numbers(slots) }
    }

    pub fn ask(&mut self, ticket: Ticket, need: Need) {
        let can_be_passed = |(_, other): &(Ticket, Need)| other.can_wait() && !need.can_wait();
        let position = self.waiting.iter().position(can_be_passed).unwrap_or(self.waiting.len());
        self.waiting.insert(position, (ticket, need));
    }

    /// Ends a turn, or the wait for one.
    pub fn give_back(&mut self, ticket: Ticket) {
        self.waiting.retain(|(other, _)| *other != ticket);
        for Held { need, number, .. } in self.held.extract_if(.., |held| held.ticket == ticket) {
            match need {
                Need::Worker { .. } => self.free_workers.push(number),
                Need::Slot { .. } => self.free_slots.push(number),
                _ => {}
            }
        }
    }

    /// Returns the tickets whose turn has come, each with the number of its worker or slot.
    pub fn grant(&mut self, limits: &Limits) -> Vec<(Ticket, usize)> {
        let mut granted = Vec::new();
        let mut refused: Vec<Need> = Vec::new();
        for (ticket, need) in std::mem::take(&mut self.waiting) {
            let is_next = refused.iter().all(|earlier| !earlier.is_like(need));
            if is_next && self.is_available(need, limits) {
                granted.push((ticket, self.take(ticket, need)));
            } else {
                refused.extend(is_next.then_some(need));
                self.waiting.push((ticket, need));
            }
        }
        granted
    }

    fn holders(&self, need: Need) -> impl Iterator<Item = &Held> {
        self.held.iter().filter(move |held| held.need.is_like(need))
    }

    fn is_available(&self, need: Need, limits: &Limits) -> bool {
        let count = self.holders(need).count();
        match need {
            Need::Room => count < limits.tasks,
            Need::Resolution { closes_queue } => count == 0 && (limits.is_queue_empty || !closes_queue),
            Need::Worker { .. } => !self.free_workers.is_empty(),
            Need::Slot { is_alone: false, .. } => {
                count < limits.slots
                    && !self.holders(need).any(|it| matches!(it.need, Need::Slot { is_alone: true, .. }))
            }
            Need::Slot { .. } | Need::Mending | Need::Branch => count == 0,
        }
    }

    fn take(&mut self, ticket: Ticket, need: Need) -> usize {
        let take = |free: &mut Vec<usize>, preferred: Option<usize>| {
            free.remove(free.iter().position(|number| Some(*number) == preferred).unwrap_or(free.len() - 1))
        };
        let number = match need {
            Need::Worker { preferred, .. } => take(&mut self.free_workers, preferred),
            Need::Slot { preferred, .. } => take(&mut self.free_slots, preferred),
            _ => 1,
        };
        let mut had_company = false;
        for other in self.held.iter_mut().filter(|held| held.need.is_like(need)) {
            other.had_company = true;
            had_company = true;
        }
        self.held.push(Held { ticket, need, number, had_company });
        number
    }

    /// Whether no other slot has been in use since this one was taken, or since this was last asked.
    pub fn was_alone(&mut self, ticket: Ticket) -> bool {
        let has_company = self.held.iter().any(|it| it.ticket != ticket && matches!(it.need, Need::Slot { .. }));
        let held = self.held.iter_mut().find(|held| held.ticket == ticket);
        held.is_some_and(|held| !std::mem::replace(&mut held.had_company, has_company))
    }

    /// Whether the resolution that is under way, or else the next, keeps other work out of the queue.
    pub fn is_queue_closed(&self) -> bool {
        let mut needs = self.held.iter().map(|held| held.need).chain(self.waiting.iter().map(|(_, need)| *need));
        needs.find(|need| matches!(need, Need::Resolution { .. })) == Some(Need::Resolution { closes_queue: true })
    }
}

#[cfg(test)]
mod tests {
    use super::{Limits, Need, Ticket, Turns};

    const SHARED: Need = Need::Slot { preferred: None, is_alone: false, is_urgent: false };

    fn granted(turns: &mut Turns, slots: usize) -> Vec<u64> {
        let limits = Limits { tasks: 9, slots, is_queue_empty: true };
        turns.grant(&limits).into_iter().map(|(ticket, _)| ticket.0).collect()
    }

    #[test]
    fn five_slots_that_are_cut_to_two_serve_two() {
        let mut turns = Turns::new(1, 5);
        (1..=5).for_each(|number| turns.ask(Ticket(number), SHARED));
        assert_eq!(granted(&mut turns, 2), [1, 2]);
    }

    #[test]
    fn one_who_must_be_alone_waits_for_the_others_and_keeps_later_ones_out() {
        let mut turns = Turns::new(1, 4);
        turns.ask(Ticket(1), SHARED);
        turns.ask(Ticket(2), Need::Slot { preferred: None, is_alone: true, is_urgent: false });
        turns.ask(Ticket(3), SHARED);
        assert_eq!(granted(&mut turns, 4), [1]);
        turns.give_back(Ticket(1));
        assert_eq!(granted(&mut turns, 4), [2]);
        assert!(turns.was_alone(Ticket(2)));
    }

    #[test]
    fn a_repair_gets_a_worker_before_a_new_task() {
        let mut turns = Turns::new(1, 1);
        turns.ask(Ticket(1), Need::Worker { preferred: None, is_for_new_task: true });
        turns.ask(Ticket(2), Need::Worker { preferred: None, is_for_new_task: false });
        assert_eq!(granted(&mut turns, 1), [2]);
    }
}
