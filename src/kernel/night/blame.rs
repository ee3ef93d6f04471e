//! The one rule of blame: which gate run would tell something new, and when a verdict is to be believed.
//!
//! 1. A pass is believed at once. After a failure on the same tree, it must hold in a new checkout.
//! 2. A failure must repeat after a new set-up, the more often the more is at risk, and with no other tree gated unless
//!    gates get along.
//! 3. Then the parent is gated in the same checkout. If it is red too, it gets a new one, and so does the work.

use super::trials::{GateName, Log, Trial};
use crate::model::ids::TreeKey;

/// How many new checkouts a tree gets that has passed in a used one.
const MOST_RENEWALS: usize = 3;
/// A task is given up once good work would fail so often with less than this chance.
const TOLERATED_CHANCE: f64 = 3e-5;
const MOST_FAILURES_FOR_A_TASK: usize = 14;

/// What a red verdict would cost if it were wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    /// A place in the queue, or a run that is only looked at.
    Little,
    /// A commit's grade.
    Grade,
    /// A call to the fixer.
    Repair,
    /// Every task, since they all wait for a red branch.
    Branch,
    /// The run's ending. Each of these runs gets a new checkout.
    Ending,
    /// The task, which would be given up.
    Task,
}

/// One question to the gates.
#[derive(Clone, Debug)]
pub struct Stake {
    pub risk: Risk,
    pub tree: TreeKey,
    /// What the tree builds on, if that has passed before and can be gated beside it.
    pub parent: Option<TreeKey>,
    /// How many times the task's work has failed on other trees.
    pub earlier_failures: usize,
    /// The runs that have been made for this question, oldest first.
    pub runs: Vec<(Try, Trial)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Try {
    pub is_of_parent: bool,
    pub is_alone: bool,
    pub checkout: Checkout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Checkout {
    #[default]
    AsItIs,
    SetUpAgain,
    New,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Green,
    /// The tree is red, and nothing is known of its parent.
    Red,
    RedOnGreenParent,
    RedOnRedParent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Try(Try),
    Believe(Ruling),
}

impl Stake {
    pub fn new(risk: Risk, tree: TreeKey) -> Self {
        Self { risk, tree, parent: None, earlier_failures: 0, runs: Vec::new() }
    }

    fn trials(&self, of_parent: bool) -> impl DoubleEndedIterator<Item = &Trial> + Clone {
        self.runs.iter().filter(move |(how, _)| how.is_of_parent == of_parent).map(|(_, trial)| trial)
    }

    /// How many of its failures count against the work.
    pub fn telling_failures(&self, log: &Log) -> usize {
        self.trials(false).filter(|trial| is_telling(log, trial)).count()
    }

    /// Whether the checkout has shown that it can sway a verdict, so that no other tree should get it.
    pub fn has_spoilt_the_checkout(&self) -> bool {
        let is_red = self.trials(false).next_back().is_some_and(|last| last.failed.is_some());
        is_red && self.runs.iter().any(|(how, trial)| how.is_of_parent == trial.failed.is_some())
    }

    fn try_tree(&self, is_alone: bool, checkout: Checkout) -> Next {
        let checkout = if self.risk == Risk::Ending { Checkout::New } else { checkout };
        Next::Try(Try { is_of_parent: false, is_alone, checkout })
    }
}

/// A failure in company may be a collision over a port or a database, unless gates have been seen to get along.
fn is_telling(log: &Log, trial: &Trial) -> bool {
    trial.failed.is_some() && (trial.is_alone || log.can_coexist())
}

pub fn next(log: &Log, stake: &Stake) -> Next {
    let Some(last) = stake.trials(false).next_back() else {
        // After a failure in the queue, the first run is a repeat already.
        let checkout = if log.has_failed(&stake.tree) { Checkout::SetUpAgain } else { Checkout::AsItIs };
        return stake.try_tree(false, checkout);
    };
    let Some(gate) = &last.failed else {
        let is_doubted = last.passed.iter().any(|gate| log.failures(&stake.tree, gate).next().is_some());
        return if is_doubted { stake.try_tree(false, Checkout::New) } else { Next::Believe(Ruling::Green) };
    };
    if stake.trials(true).next().is_none()
        && let Some(again) = until_it_has_repeated(log, stake, gate)
    {
        return again;
    }
    compare_with_parent(log, stake, gate)
}

/// How many failures are believed. A gate that fails one time in three gives five once in 243 times.
fn failures_wanted(log: &Log, risk: Risk, gate: &GateName) -> usize {
    let (if_steady, if_flaky) = match risk {
        Risk::Little => (1, 3),
        Risk::Grade => (2, 3),
        Risk::Repair | Risk::Ending => (2, 5),
        Risk::Branch => (3, 6),
        Risk::Task => {
            let by_chance = (TOLERATED_CHANCE.ln() / log.chance_of_a_flake(gate).ln()).ceil() as usize;
            return by_chance.clamp(4, MOST_FAILURES_FOR_A_TASK);
        }
    };
    if log.is_flaky(gate) { if_flaky } else { if_steady }
}

/// Where much is at risk, the last failure must come after the parent's pass. An outage may have ended in between.
fn ends_after_the_parent(stake: &Stake) -> bool {
    stake.parent.is_some() && matches!(stake.risk, Risk::Ending | Risk::Task)
}

fn until_it_has_repeated(log: &Log, stake: &Stake, gate: &GateName) -> Option<Next> {
    let trials = stake.trials(false);
    let has_passed = trials.clone().any(|trial| trial.failed.is_none());
    let renewals = stake.runs.iter().filter(|(how, _)| how.checkout == Checkout::New).count();
    let lone = trials.clone().rev().take_while(|trial| trial.failed.is_some() && trial.is_alone).count();
    let failures = log.failures(&stake.tree, gate).count().max(trials.filter(|it| it.failed.is_some()).count());
    let telling = log.failures(&stake.tree, gate).filter(|trial| is_telling(log, trial)).count();

    let wanted = failures_wanted(log, stake.risk, gate) - usize::from(ends_after_the_parent(stake));
    let (missing, lone_wanted) = match stake.risk {
        Risk::Task => {
            let missing = wanted.saturating_sub(telling.max(stake.earlier_failures + stake.telling_failures(log)));
            (missing, if log.can_coexist() { 2 } else { 2.max(lone + missing) })
        }
        Risk::Little | Risk::Grade => (wanted.saturating_sub(failures), 0),
        // A single lone failure may be a flake that follows collisions.
        _ if log.is_flaky(gate) => (wanted.saturating_sub(failures), 2.min(wanted)),
        _ => (wanted.saturating_sub(failures), usize::from(has_passed || !log.can_coexist())),
    };
    let lone_missing = lone_wanted.saturating_sub(lone);
    let owes_renewal = (has_passed && renewals < MOST_RENEWALS) || (stake.risk == Risk::Task && renewals == 0);
    // The work may need something that only a new set-up installs.
    let owes_setup = wanted > 1 && stake.runs.iter().all(|(how, _)| how.checkout == Checkout::AsItIs);
    if missing == 0 && lone_missing == 0 && !owes_renewal && !owes_setup {
        return None;
    }
    let checkout = if owes_renewal || has_passed {
        Checkout::New
    } else if owes_setup {
        Checkout::SetUpAgain
    } else {
        Checkout::AsItIs
    };
    // This holds up every other gate, so it comes last.
    Some(stake.try_tree(lone_missing > 0 && lone_missing >= missing && failures >= 2, checkout))
}

fn compare_with_parent(log: &Log, stake: &Stake, gate: &GateName) -> Next {
    let Some(parent) = &stake.parent else { return Next::Believe(Ruling::Red) };
    let tries = stake.trials(true).count();
    let wanted = failures_wanted(log, Risk::Repair, gate);
    let try_parent = |is_alone, is_new| {
        let checkout = if is_new || stake.risk == Risk::Ending { Checkout::New } else { Checkout::AsItIs };
        Next::Try(Try { is_of_parent: true, is_alone, checkout })
    };
    let Some(last) = stake.trials(true).next_back() else {
        let is_known_red = log.failures(parent, gate).filter(|failure| failure.is_alone).count() >= wanted;
        return if is_known_red { Next::Believe(Ruling::RedOnRedParent) } else { try_parent(false, false) };
    };
    if last.failed.is_some() {
        return if tries < wanted { try_parent(true, tries == 1) } else { Next::Believe(Ruling::RedOnRedParent) };
    }
    let is_parent_last = stake.runs.last().is_some_and(|(how, _)| how.is_of_parent);
    if is_parent_last && (tries > 1 || ends_after_the_parent(stake)) {
        return stake.try_tree(false, Checkout::AsItIs);
    }
    Next::Believe(Ruling::RedOnGreenParent)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gate() -> GateName {
        ("test".into(), None)
    }

    fn trial(tree: &str, passes: bool) -> Trial {
        let (passed, failed) = if passes { (vec![gate()], None) } else { (Vec::new(), Some(gate())) };
        Trial { tree: TreeKey::new(tree), passed, failed, is_alone: true, is_fresh: true, ..Trial::default() }
    }

    fn log_of(trials: &[(&str, bool)]) -> Log {
        let mut log = Log::default();
        trials.iter().for_each(|(tree, passes)| drop(log.push(trial(tree, *passes))));
        log
    }

    /// Spells out the runs: `w` for the work, `p` for its parent, a capital in a new checkout, and `!` when alone.
    fn inquire(mut log: Log, risk: Risk, is_crowded: bool, mut passes: impl FnMut(Try) -> bool) -> (String, Ruling) {
        let mut stake = Stake { parent: Some(TreeKey::new("p")), ..Stake::new(risk, TreeKey::new("w")) };
        let (mut story, mut is_alone) = (String::new(), !is_crowded);
        loop {
            let how = match next(&log, &stake) {
                Next::Try(how) => how,
                Next::Believe(ruling) => return (story, ruling),
            };
            let (tree, is_fresh) = (if how.is_of_parent { "p" } else { "w" }, how.checkout == Checkout::New);
            story += &if is_fresh { tree.to_uppercase() } else { tree.to_owned() };
            story.extend((how.is_alone && !is_alone).then_some('!'));
            is_alone |= how.is_alone;
            let trial = Trial { is_alone, is_fresh, ..trial(tree, passes(how)) };
            log.push(trial.clone());
            stake.runs.push((how, trial));
        }
    }

    fn of_bad_work(log: Log, risk: Risk, is_crowded: bool) -> String {
        let (story, ruling) = inquire(log, risk, is_crowded, |how| how.is_of_parent);
        assert_eq!(ruling, Ruling::RedOnGreenParent);
        story
    }

    #[test]
    fn a_pass_is_believed_at_once_and_a_failure_when_it_repeats_on_a_green_parent() {
        assert_eq!(inquire(Log::default(), Risk::Task, false, |_| true), ("w".into(), Ruling::Green));
        assert_eq!(of_bad_work(Log::default(), Risk::Repair, false), "wwp");
    }

    #[test]
    fn a_flaky_gate_must_fail_more_often() {
        assert_eq!(of_bad_work(log_of(&[("x", false), ("x", true)]), Risk::Repair, false), "wwwwwp");
    }

    #[test]
    fn work_is_gated_alone_before_it_is_blamed() {
        assert_eq!(of_bad_work(Log::default(), Risk::Repair, true), "www!p");
    }

    #[test]
    fn giving_a_task_up_takes_the_more_failures_the_less_the_gate_has_proved_itself() {
        assert_eq!(of_bad_work(log_of(&[("x", true); 40]), Risk::Task, false), "wWwpw");
        assert_eq!(of_bad_work(log_of(&[("x", true); 4]), Risk::Task, false), "wWwwwpw");
    }

    #[test]
    fn a_pass_that_rests_on_what_the_failure_left_does_not_count() {
        let passes = |how: Try| how.is_of_parent || how.checkout == Checkout::SetUpAgain;
        assert_eq!(inquire(Log::default(), Risk::Repair, false, passes), ("wwWWWp".into(), Ruling::RedOnGreenParent));
    }

    #[test]
    fn a_stale_setup_is_no_fault_of_the_work_however_often_the_queue_has_seen_it_fail() {
        for earlier in 0..7 {
            for risk in [Risk::Grade, Risk::Repair, Risk::Branch, Risk::Task] {
                let mut is_set_up = false;
                let once_set_up = |how: Try| {
                    is_set_up |= how.checkout != Checkout::AsItIs;
                    is_set_up || how.is_of_parent
                };
                let log = log_of(&vec![("w", false); earlier]);
                assert_eq!(inquire(log, risk, false, once_set_up).1, Ruling::Green, "{earlier}, {risk:?}");
            }
        }
        assert_eq!(of_bad_work(log_of(&[("w", false)]), Risk::Repair, false), "wp");
    }

    #[test]
    fn a_damaged_checkout_and_an_outage_are_no_fault_of_the_work() {
        let mut is_renewed = false;
        let once_renewed = |how: Try| {
            is_renewed |= how.checkout == Checkout::New;
            is_renewed
        };
        assert_eq!(inquire(Log::default(), Risk::Repair, false, once_renewed).1, Ruling::Green);
        assert_eq!(inquire(Log::default(), Risk::Repair, false, |_| false), ("wwpP".into(), Ruling::RedOnRedParent));
    }
}
