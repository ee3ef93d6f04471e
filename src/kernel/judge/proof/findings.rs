//! What the runs of the tests say against a change.

use std::collections::{BTreeSet, HashMap};

use super::change::Change;
use super::variants::Tested;
use crate::formats::plain_text::listed;
use crate::model::proof::Finding;
use crate::proof::test_results::{TestResult, TestResults};

/// What a comparison with the parent's run comes to.
#[derive(Debug, PartialEq)]
pub(super) enum Comparison {
    /// These are the losses, of which there may be none.
    Made(Vec<String>),
    /// The runner ended without its summary, so it has not passed.
    CutShort,
    Impossible,
}

impl Comparison {
    pub fn is_against_the_work(&self) -> bool {
        match self {
            Self::Made(losses) => !losses.is_empty(),
            Self::CutShort => true,
            Self::Impossible => false,
        }
    }
}

/// The runs that passed with the work's code.
pub(super) struct Runs<'a> {
    pub own: Option<&'a TestResults>,
    pub with_earlier_tests: Option<&'a TestResults>,
}

pub(super) fn compare(parent: Option<&TestResults>, runs: &Runs<'_>, change: &Change) -> Comparison {
    let was_edited = |name: &str| change.edits_a_file_with(name);
    compare_runs(parent, runs, change.tests.changes_runner, &was_edited)
}

fn compare_runs(
    parent: Option<&TestResults>,
    runs: &Runs<'_>,
    changes_runner: bool,
    was_edited: &dyn Fn(&str) -> bool,
) -> Comparison {
    // A parent that does not build has no results. Its tests have run with the work's code, though.
    let Some(before) = parent.or(runs.with_earlier_tests) else {
        return if runs.own.is_some_and(|own| own.is_unfinished) {
            Comparison::CutShort
        } else {
            Comparison::Impossible
        };
    };
    let own = match runs.own {
        Some(own) if !own.is_unfinished => own,
        _ if before.is_unfinished => return Comparison::Impossible,
        None if changes_runner => return Comparison::Made(vec!["the gates no longer say which tests ran".into()]),
        _ => return Comparison::CutShort,
    };
    let mut losses = before.losses_in(own, was_edited);
    if losses.is_empty() {
        // New tests can make up the count for old ones that the code keeps from running.
        losses.extend(runs.with_earlier_tests.iter().flat_map(|earlier| before.losses_in(earlier, was_edited)));
    }
    if own.failed > parent.map_or(0, |parent| parent.failed) {
        let names = listed(own.names(TestResult::Failed));
        losses.push(format!("the gates pass although tests fail: {names}").trim_end_matches([':', ' ']).to_owned());
    }
    Comparison::Made(losses)
}

/// Says that the earlier tests fail with the work's code, if they do.
pub(super) fn of_earlier_tests(tested: &Tested) -> Option<Finding> {
    let failure = tested.failure.as_ref()?;
    let failed = tested.results.iter().flat_map(|results| results.names(TestResult::Failed));
    let names = listed(failed.map(without_parameters).collect::<BTreeSet<&str>>());
    let which = if names.is_empty() { String::new() } else { format!(": {names}") };
    Some(Finding::general(format!("{} fails with the tests and their set-up as they were{which}", failure.name())))
}

/// Keeps only the first few of the lines that differ in no more than a test's parameters.
pub(super) fn without_repeated_cases(output: &str) -> String {
    const MOST_CASES: usize = 3;
    let mut seen: HashMap<&str, usize> = HashMap::new();
    let lines = output.lines().filter(|line| {
        let test = without_parameters(line);
        test.len() == line.len()
            || !test.contains("::")
            || *seen.entry(test).and_modify(|count| *count += 1).or_insert(1) <= MOST_CASES
    });
    lines.collect::<Vec<&str>>().join("\n")
}

fn without_parameters(name: &str) -> &str {
    name.split('[').next().filter(|test| !test.is_empty()).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ran(passed: u64) -> Option<TestResults> {
        Some(TestResults { passed, ..TestResults::default() })
    }

    fn compared(parent: Option<TestResults>, own: Option<TestResults>, earlier: Option<TestResults>) -> Comparison {
        let runs = Runs { own: own.as_ref(), with_earlier_tests: earlier.as_ref() };
        compare_runs(parent.as_ref(), &runs, false, &|_| false)
    }

    #[test]
    fn a_runner_that_stops_short_has_not_passed_unless_it_always_did() {
        let unfinished = Some(TestResults { is_unfinished: true, ..TestResults::default() });
        assert_eq!(compared(ran(2), None, None), Comparison::CutShort);
        assert_eq!(compared(ran(2), unfinished.clone(), None), Comparison::CutShort);
        assert_eq!(compared(None, unfinished.clone(), None), Comparison::CutShort);
        assert_eq!(compared(unfinished.clone(), unfinished, None), Comparison::Impossible);
        assert_eq!(compared(None, None, None), Comparison::Impossible);
    }

    #[test]
    fn the_run_of_the_earlier_tests_is_compared_too_and_stands_in_for_a_broken_parent() {
        let loss = Comparison::Made(vec!["2 tests ran before, and now 1".into()]);
        assert_eq!(compared(ran(2), ran(3), ran(1)), loss);
        assert_eq!(compared(None, ran(1), ran(2)), loss);
        assert_eq!(compared(ran(2), ran(3), ran(2)), Comparison::Made(Vec::new()));
    }

    #[test]
    fn a_test_with_many_parameters_takes_few_lines() {
        let cases: String = (0..60).map(|number| format!("FAILED a.py::test_a[{number}] - no\n")).collect();
        let kept = without_repeated_cases(&format!("{cases}FAILED a.py::test_b\n61 failed"));
        assert_eq!(
            kept.lines().skip(2).collect::<Vec<_>>(),
            ["FAILED a.py::test_a[2] - no", "FAILED a.py::test_b", "61 failed"]
        );
    }

    #[test]
    fn a_failure_behind_a_passing_gate_is_found() {
        let hidden = Some(TestResults { passed: 1, failed: 1, ..TestResults::default() });
        assert_eq!(compared(ran(2), hidden, None), Comparison::Made(vec!["the gates pass although tests fail".into()]));
    }
}
