//! Decides whose fault a red gate is. The caller runs the gates and brings the facts.

use super::ParentVerdict;

/// How many new checkouts work gets that has passed in a used one.
const MOST_RENEWALS: u32 = 3;
/// Work whose every run is followed by a red parent may well be what takes the surroundings down.
const MOST_EXCUSES: u32 = 4;

/// What the runs of the gates on one tree of work have shown, up to the one that has just ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunFacts {
    pub has_passed: bool,
    pub has_passed_before: bool,
    pub failures: u32,
    /// How many of the latest runs in a row have failed while no other tree was gated.
    pub lone_failures: u32,
    /// Whether this work has been blamed already, so that it has come back unchanged from a repair.
    pub was_blamed: bool,
    /// Whether the gate that failed has been seen to fail and then pass on one tree.
    pub is_flaky: bool,
    /// Whether another tree was gated during the last run.
    pub had_company: bool,
    /// Whether gates have been seen to pass side by side.
    pub can_coexist: bool,
    /// Whether the gates run in a checkout that can be made anew.
    pub can_renew: bool,
    pub is_in_new_checkout: bool,
    pub renewals: u32,
}

impl RunFacts {
    /// Counts the run that has just ended.
    pub fn note_run(&mut self, has_passed: bool, had_company: bool) {
        self.has_passed_before |= self.has_passed;
        self.has_passed = has_passed;
        self.had_company = had_company;
        self.failures += u32::from(!has_passed);
        self.lone_failures = if has_passed || had_company { 0 } else { self.lone_failures + 1 };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rerun {
    Again,
    /// No other tree is gated meanwhile.
    Alone,
    /// The run gets a brand-new checkout.
    Afresh,
}

/// How many failures in a row are believed. A gate that fails one time in three gives five once in 243 times.
pub fn failures_wanted(is_flaky: bool) -> u32 {
    if is_flaky { 5 } else { 2 }
}

/// How many failures in a row must come while no other tree is gated, since one in company may be a collision.
fn lone_failures_wanted(facts: RunFacts) -> u32 {
    if facts.was_blamed {
        // This verdict gives the task up, so it rests on no run that may have collided.
        failures_wanted(facts.is_flaky)
    } else if facts.is_flaky {
        // A single one may be a flake that follows collisions.
        2
    } else {
        u32::from(facts.has_passed_before || !facts.can_coexist)
    }
}

/// The run that would tell something new. It is `None` when the last verdict is to be believed.
pub fn after_run(facts: RunFacts) -> Option<Rerun> {
    if facts.has_passed {
        // What the failed run left behind may be all that let this one pass, and a fresh clone would lack it.
        let may_rest_on_leftovers = facts.failures > 0 && !facts.is_flaky && !facts.is_in_new_checkout;
        return (may_rest_on_leftovers && facts.can_renew).then_some(Rerun::Afresh);
    }
    let missing = failures_wanted(facts.is_flaky).saturating_sub(facts.failures);
    let lone_missing = lone_failures_wanted(facts).saturating_sub(facts.lone_failures);
    let is_settled = missing == 0 && lone_missing == 0;
    let must_be_alone = lone_missing > 0 && lone_missing >= missing;
    if facts.was_blamed && facts.can_renew && facts.renewals == 0 {
        Some(Rerun::Afresh)
    } else if facts.had_company && must_be_alone && facts.failures >= 2 {
        // This holds up every other gate, so it comes last.
        Some(Rerun::Alone)
    } else if facts.has_passed_before {
        (facts.renewals < MOST_RENEWALS || !is_settled).then_some(Rerun::Afresh)
    } else {
        (!is_settled).then_some(Rerun::Again)
    }
}

/// What is remembered of the parent of red work, on the gates that the failure needs.
#[derive(Clone, Copy, Debug)]
pub struct ParentRecord {
    pub has_ever_passed: bool,
    pub has_failed_since: bool,
    /// Whether it can be gated without moving the work aside.
    pub can_run_beside_the_work: bool,
}

/// It is `None` if the parent must be gated.
pub fn of_parent(record: ParentRecord) -> Option<ParentVerdict> {
    if !record.has_ever_passed {
        return Some(ParentVerdict::Unknown);
    }
    if record.has_failed_since {
        return Some(ParentVerdict::Red);
    }
    (!record.can_run_beside_the_work).then_some(ParentVerdict::GreenEarlier)
}

/// What was seen of the branch without the task's work.
#[derive(Clone, Copy, Debug, Default)]
pub struct TipFacts {
    /// Whether the gates failed on the tip of the branch just now.
    pub was_tip_red: bool,
    /// Whether they failed on the task's own parent, or another worker has seen the branch recover, since the work failed.
    pub was_red_meanwhile: bool,
    /// How many failures of this work have been put down to the branch already.
    pub excuses: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    Task,
    /// The work is to be judged again, and the failure costs it no repair.
    Parent,
}

pub fn of_red_work(facts: TipFacts) -> Blame {
    let was_red = facts.was_tip_red || facts.was_red_meanwhile;
    if was_red && facts.excuses < MOST_EXCUSES { Blame::Parent } else { Blame::Task }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailedStep {
    Setup,
    /// The loop found this linter, and nobody chose it.
    DetectedLinter,
    Gate,
}

/// What was seen of a branch that is red, again and again, with no task's work on it.
#[derive(Clone, Copy, Debug)]
pub struct BaseFacts {
    pub failed: FailedStep,
    /// Whether the same gates pass in the user's tree, among their ignored and uncommitted files.
    pub passes_in_users_tree: bool,
    /// Whether the work is done in the user's tree, and the config lets the gates run there too.
    pub may_gate_in_place: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    GateInPlace,
    /// A new checkout lacks something that the user's tree has, which no fixer can mend.
    AskForSetup,
    ReportBrokenSetup,
    DemoteLinter,
    Fix,
}

pub fn of_red_base(facts: BaseFacts) -> Remedy {
    match facts.failed {
        _ if facts.passes_in_users_tree && facts.may_gate_in_place => Remedy::GateInPlace,
        // A project that is red everywhere is still mended in place, where the set-up has no part.
        FailedStep::Setup if facts.may_gate_in_place => Remedy::GateInPlace,
        FailedStep::Setup => Remedy::ReportBrokenSetup,
        FailedStep::DetectedLinter => Remedy::DemoteLinter,
        FailedStep::Gate if facts.passes_in_users_tree => Remedy::AskForSetup,
        FailedStep::Gate => Remedy::Fix,
    }
}

#[cfg(test)]
mod tests {
    use super::FailedStep::{DetectedLinter, Gate, Setup};
    use super::Rerun::{Afresh, Again, Alone};
    use super::*;

    /// Feeds `after_run` these verdicts, and returns what it asks for after each.
    fn reruns(mut facts: RunFacts, verdicts: &[bool]) -> Vec<Option<Rerun>> {
        let mut asked: Vec<Option<Rerun>> = Vec::new();
        for has_passed in verdicts {
            facts.note_run(*has_passed, facts.had_company && !asked.contains(&Some(Alone)));
            facts.is_in_new_checkout = asked.last() == Some(&Some(Afresh));
            facts.renewals += u32::from(facts.is_in_new_checkout);
            asked.push(after_run(facts));
        }
        asked
    }

    fn in_checkout() -> RunFacts {
        RunFacts { can_renew: true, ..RunFacts::default() }
    }

    #[test]
    fn a_pass_is_believed_at_once_and_a_failure_when_it_repeats() {
        assert_eq!(reruns(in_checkout(), &[true]), [None]);
        assert_eq!(reruns(in_checkout(), &[false, false]), [Some(Again), None]);
    }

    #[test]
    fn a_flaky_gate_must_fail_five_times_and_may_pass_on_any_try() {
        let flaky = RunFacts { is_flaky: true, ..in_checkout() };
        assert_eq!(reruns(flaky, &[false; 5]), [Some(Again), Some(Again), Some(Again), Some(Again), None]);
        assert_eq!(reruns(flaky, &[false, true]), [Some(Again), None]);
    }

    #[test]
    fn a_pass_that_may_rest_on_what_the_failure_left_must_hold_in_a_new_checkout() {
        assert_eq!(reruns(in_checkout(), &[false, true, true]), [Some(Again), Some(Afresh), None]);
        let never_when_new = reruns(in_checkout(), &[false, true, false, false, false]);
        assert_eq!(never_when_new, [Some(Again), Some(Afresh), Some(Afresh), Some(Afresh), None]);
    }

    #[test]
    fn work_is_gated_alone_unless_gates_are_known_to_get_along() {
        let in_company = RunFacts { had_company: true, ..in_checkout() };
        assert_eq!(reruns(in_company, &[false; 3]), [Some(Again), Some(Alone), None]);
        assert_eq!(reruns(RunFacts { can_coexist: true, ..in_company }, &[false; 2]), [Some(Again), None]);
    }

    #[test]
    fn work_that_a_repair_left_unchanged_gets_a_new_checkout_and_two_runs_alone() {
        let blamed = RunFacts { was_blamed: true, failures: 1, had_company: true, can_coexist: true, ..in_checkout() };
        assert_eq!(reruns(blamed, &[false; 4]), [Some(Afresh), Some(Alone), Some(Again), None]);
    }

    #[test]
    fn collisions_and_one_flake_do_not_call_the_fixer() {
        let flaky = RunFacts { is_flaky: true, had_company: true, can_coexist: true, ..in_checkout() };
        assert_eq!(reruns(flaky, &[false; 5]), [Some(Again), Some(Again), Some(Alone), Some(Again), None]);
    }

    #[test]
    fn a_flaky_gate_must_fail_five_times_alone_before_a_task_is_given_up() {
        let blamed = RunFacts { was_blamed: true, is_flaky: true, had_company: true, ..in_checkout() };
        let expected = [Some(Afresh), Some(Alone), Some(Again), Some(Again), Some(Again), Some(Again), None];
        assert_eq!(reruns(blamed, &[false; 7]), expected);
    }

    #[test]
    fn a_parent_that_has_passed_before_must_pass_again() {
        let good = ParentRecord { has_ever_passed: true, has_failed_since: false, can_run_beside_the_work: true };
        for (record, expected) in [
            (good, None),
            (ParentRecord { has_failed_since: true, ..good }, Some(ParentVerdict::Red)),
            (ParentRecord { has_ever_passed: false, ..good }, Some(ParentVerdict::Unknown)),
            (ParentRecord { can_run_beside_the_work: false, ..good }, Some(ParentVerdict::GreenEarlier)),
        ] {
            assert_eq!(of_parent(record), expected, "{record:?}");
        }
    }

    #[test]
    fn a_task_is_blamed_only_if_the_branch_is_green_without_it_and_has_been_so() {
        for (was_tip_red, was_red_meanwhile, excuses, expected) in [
            (false, false, 0, Blame::Task),
            (false, true, 0, Blame::Parent),
            (true, false, 3, Blame::Parent),
            (true, true, 4, Blame::Task),
        ] {
            let facts = TipFacts { was_tip_red, was_red_meanwhile, excuses };
            assert_eq!(of_red_work(facts), expected, "{facts:?}");
        }
    }

    #[test]
    fn a_red_base_goes_to_the_fixer_only_if_it_is_red_for_the_user_too() {
        for (failed, passes_in_users_tree, may_gate_in_place, expected) in [
            (Gate, false, false, Remedy::Fix),
            (Gate, false, true, Remedy::Fix),
            (Gate, true, true, Remedy::GateInPlace),
            (Gate, true, false, Remedy::AskForSetup),
            (Setup, true, true, Remedy::GateInPlace),
            (Setup, false, true, Remedy::GateInPlace),
            (Setup, true, false, Remedy::ReportBrokenSetup),
            (DetectedLinter, true, true, Remedy::GateInPlace),
            (DetectedLinter, true, false, Remedy::DemoteLinter),
            (DetectedLinter, false, true, Remedy::DemoteLinter),
        ] {
            let facts = BaseFacts { failed, passes_in_users_tree, may_gate_in_place };
            assert_eq!(of_red_base(facts), expected, "{facts:?}");
        }
    }
}
