//! The order of the merge queue. It holds tickets and trees, and does nothing with them.

use std::collections::VecDeque;

use crate::model::ids::TreeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TicketNumber(u64);

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub ticket: TicketNumber,
    /// The tree that the branch will have once this entry has landed.
    pub tree: TreeId,
}

/// What newcomers build on. It lapses when any entry is thrown out, since that may be part of it.
#[derive(Clone, Debug)]
pub struct Tail {
    /// The last entry. With none, newcomers build on the branch itself.
    pub last: Option<Entry>,
    upsets: u64,
}

#[derive(Default)]
pub struct QueueOrder {
    entries: VecDeque<Entry>,
    issued: u64,
    /// How many times entries were thrown out.
    upsets: u64,
}

impl QueueOrder {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn tail(&self) -> Tail {
        Tail { last: self.entries.back().cloned(), upsets: self.upsets }
    }

    /// Adds a tree that was merged onto `tail`, unless that has lapsed.
    pub fn join(&mut self, tail: &Tail, tree: TreeId) -> Option<TicketNumber> {
        if tail.upsets != self.upsets {
            return None;
        }
        self.issued += 1;
        let ticket = TicketNumber(self.issued);
        self.entries.push_back(Entry { ticket, tree });
        Some(ticket)
    }

    /// How many entries are ahead of this one. It is `None` once the entry has landed or been thrown out.
    pub fn position(&self, ticket: TicketNumber) -> Option<usize> {
        self.entries.iter().position(|entry| entry.ticket == ticket)
    }

    pub fn land(&mut self, ticket: TicketNumber) {
        self.entries.retain(|entry| entry.ticket != ticket);
    }

    /// Removes an entry that will not land, and all behind it, which built on it. Returns how many went.
    pub fn throw_out(&mut self, ticket: TicketNumber) -> usize {
        let Some(position) = self.position(ticket) else { return 0 };
        self.upsets += 1;
        self.entries.drain(position..).count()
    }
}

#[cfg(test)]
mod tests {
    use super::{QueueOrder, TicketNumber, TreeId};

    fn queue_of_three() -> (QueueOrder, [TicketNumber; 3]) {
        let mut order = QueueOrder::default();
        let tickets = ["a", "ab", "abc"].map(|tree| order.join(&order.tail(), TreeId::new(tree)).unwrap());
        (order, tickets)
    }

    #[test]
    fn a_landing_moves_everyone_up_and_keeps_what_they_built_on() {
        let (mut order, [first, second, third]) = queue_of_three();
        let tail = order.tail();
        order.land(first);
        assert_eq!([first, second, third].map(|ticket| order.position(ticket)), [None, Some(0), Some(1)]);
        assert_eq!(tail.last.as_ref().unwrap().tree, TreeId::new("abc"));
        assert!(order.join(&tail, TreeId::new("abcd")).is_some());
    }

    #[test]
    fn a_failure_throws_out_those_behind_it_and_no_others() {
        let (mut order, [first, second, third]) = queue_of_three();
        assert_eq!(order.throw_out(second), 2);
        assert_eq!([first, second, third].map(|ticket| order.position(ticket)), [Some(0), None, None]);
        assert_eq!(order.tail().last.unwrap().tree, TreeId::new("a"));
    }

    #[test]
    fn a_merge_that_was_under_way_during_a_failure_cannot_join() {
        let (mut order, [_, _, third]) = queue_of_three();
        let tail = order.tail();
        order.throw_out(third);
        assert_eq!(order.join(&tail, TreeId::new("abcd")), None);
    }

    #[test]
    fn a_ticket_that_has_gone_upsets_nobody_when_it_is_dropped() {
        let (mut order, [first, _, third]) = queue_of_three();
        order.land(first);
        let tail = order.tail();
        assert_eq!(order.throw_out(first), 0);
        assert_eq!(order.position(third), Some(1));
        assert!(order.join(&tail, TreeId::new("abcd")).is_some());
    }
}
