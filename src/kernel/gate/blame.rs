//! Decides whose fault a red gate is. The caller runs the gates and brings the facts.

/// What was seen of the branch without the task's work.
#[derive(Clone, Copy, Debug)]
pub struct ParentFacts {
    /// Whether the gates failed on the tip of the branch just now.
    pub was_tip_red: bool,
    /// Whether the tip's files are no longer those that the task was built on.
    pub has_tip_moved: bool,
    /// Whether the gates have failed on the task's own parent in this process.
    pub has_parent_failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    Task,
    /// The work is to be judged again, and the failure costs it no repair.
    Parent,
}

pub fn of_red_work(facts: ParentFacts) -> Blame {
    let was_mended_by_another = facts.has_tip_moved && facts.has_parent_failed;
    if facts.was_tip_red || was_mended_by_another { Blame::Parent } else { Blame::Task }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailedStep {
    Setup,
    /// The loop found this linter, and nobody chose it.
    DetectedLinter,
    Gate,
}

/// What was seen of a branch that is red, twice, with no task's work on it.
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
    use super::*;

    #[test]
    fn a_task_is_blamed_only_if_the_branch_is_green_without_it_and_was_so_before() {
        for (was_tip_red, has_tip_moved, has_parent_failed, expected) in [
            (false, false, false, Blame::Task),
            (false, true, false, Blame::Task),
            // The parent failed once and passes now, so it is flaky and not mended.
            (false, false, true, Blame::Task),
            (false, true, true, Blame::Parent),
            (true, false, false, Blame::Parent),
        ] {
            let facts = ParentFacts { was_tip_red, has_tip_moved, has_parent_failed };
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
