//! Which worker takes the next task: one whose agent is free, and that is not too far ahead of the merge queue.

use std::rc::Rc;

use tokio::sync::Notify;

use crate::kernel::workspace::seat::Seat;

/// How many tasks a worker may have that have not landed. Each needs a workspace, and is built on an older tip.
const MOST_IN_HAND: usize = 3;

struct Worker {
    seat: Seat,
    in_hand: usize,
}

/// Workers are numbered from 1.
pub(super) struct Workers {
    workers: Vec<Worker>,
    most_in_hand: usize,
    seat_left: Rc<Notify>,
}

impl Workers {
    pub fn new(jobs: usize) -> Self {
        let seat_left = Rc::new(Notify::new());
        let workers = (0..jobs).map(|_| Worker { seat: Seat::new(seat_left.clone()), in_hand: 0 }).collect();
        // With one job, each task builds on the one before it.
        Self { workers, most_in_hand: if jobs == 1 { 1 } else { MOST_IN_HAND }, seat_left }
    }

    /// The number of a free worker with the fewest tasks, and its seat, which is taken.
    pub fn free(&self) -> Option<(usize, Seat)> {
        let mut candidates: Vec<(&Worker, usize)> = self.workers.iter().zip(1..).collect();
        candidates.retain(|(worker, _)| worker.in_hand < self.most_in_hand);
        candidates.sort_by_key(|(worker, _)| worker.in_hand);
        candidates.into_iter().find_map(|(worker, number)| Some((number, worker.seat.try_take()?)))
    }

    pub fn note_begun(&mut self, number: usize) {
        self.workers[number - 1].in_hand += 1;
    }

    pub fn note_ended(&mut self, number: usize) {
        self.workers[number - 1].in_hand -= 1;
    }

    pub async fn until_a_seat_is_left(&self) {
        self.seat_left.notified().await;
    }
}

#[cfg(test)]
mod tests {
    use super::{MOST_IN_HAND, Workers};

    /// Hands out tasks, each of which leaves its seat at once or not at all, and returns who took them.
    fn takers(jobs: usize, leaves_seat: bool) -> Vec<usize> {
        let mut workers = Workers::new(jobs);
        let mut taken = Vec::new();
        while let Some((number, mut seat)) = workers.free() {
            workers.note_begun(number);
            if leaves_seat {
                seat.leave();
            }
            taken.push((number, seat));
        }
        taken.into_iter().map(|(number, _)| number).collect()
    }

    #[test]
    fn a_worker_takes_another_task_only_when_its_agent_is_free_and_up_to_a_bound() {
        assert_eq!(takers(3, false), [1, 2, 3]);
        assert_eq!(takers(3, true), [1, 2, 3].repeat(MOST_IN_HAND));
        assert_eq!(takers(1, true), [1]);
    }
}
