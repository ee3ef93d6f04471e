//! The results of one run of the tests, and how they compare with those of another.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::formats::pattern;
use crate::formats::plain_text::{counted, listed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TestResult {
    Passed,
    /// This includes errors.
    Failed,
    /// This includes tests that are ignored, disabled, still to do, or expected to fail.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCase {
    pub name: String,
    pub result: TestResult,
}

/// The counts are totals over every summary in the output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TestResults {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    /// The tests that the output names, which may be none or only some.
    pub cases: Vec<TestCase>,
    /// A runner began, and ended without its summary.
    pub is_unfinished: bool,
}

impl TestResults {
    /// Adds the results of another command.
    pub fn add(&mut self, other: Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.cases.extend(other.cases);
        self.is_unfinished |= other.is_unfinished;
    }

    pub fn names(&self, result: TestResult) -> impl Iterator<Item = &str> {
        self.cases.iter().filter(move |case| case.result == result).map(|case| case.name.as_str())
    }

    /// How many tests came to a verdict. A whole file that stands for its tests is none.
    pub fn ran(&self) -> u64 {
        let files = self.cases.iter().filter(|case| is_file(case) && case.result != TestResult::Skipped);
        self.passed.saturating_add(self.failed).saturating_sub(files.count() as u64)
    }

    pub fn total(&self) -> u64 {
        self.passed.saturating_add(self.failed).saturating_add(self.skipped)
    }

    pub fn names_every_test(&self) -> bool {
        self.cases.len() as u64 >= self.total()
    }

    /// Whether this run is known to have had no test of this name.
    pub fn lacks(&self, name: &str) -> bool {
        self.names_every_test() && self.cases.iter().all(|case| case.name != name && !stands_for_many(&case.name))
    }

    /// Says in what ways `later`, a run that passed, falls short of this one.
    ///
    /// `was_edited` tells whether the change touches the file of the test with a given name. Such a test may have been
    /// renamed, which its assertions show better than its name does.
    pub fn losses_in(&self, later: &Self, was_edited: &dyn Fn(&str) -> bool) -> Vec<String> {
        let mut losses = Vec::new();
        let ran_before = self.cases.iter().filter(|case| case.result != TestResult::Skipped && !is_file(case));
        let ran_before: Vec<&str> = ran_before.map(|case| case.name.as_str()).collect();

        let was_skipped: HashSet<&str> = self.names(TestResult::Skipped).collect();
        let is_skipped: HashSet<&str> = later.names(TestResult::Skipped).collect();
        let skipped = ran_before.iter().filter(|name| is_skipped.contains(*name) && !was_skipped.contains(*name));
        let skipped = listed(skipped);
        if !skipped.is_empty() {
            losses.push(format!("these tests ran before, and are now skipped: {skipped}"));
        }

        let has_shrunk = later.ran() < self.ran();
        let present: HashSet<&str> = later.cases.iter().map(|case| base_name(&case.name)).collect();
        let is_gone = |name: &&&str| {
            let name = base_name(name);
            later.names_every_test() && !present.contains(name) && (has_shrunk || !was_edited(name))
        };
        let gone = listed(ran_before.iter().filter(is_gone));
        if !gone.is_empty() {
            losses.push(format!("these tests no longer run: {gone}"));
        }
        if has_shrunk && losses.is_empty() {
            losses.push(format!("{} ran before, and now {}", counted(self.ran(), "test"), later.ran()));
        }
        losses
    }
}

fn is_file(case: &TestCase) -> bool {
    names_a_file(&case.name)
}

fn names_a_file(name: &str) -> bool {
    name.starts_with("file ") && pattern!(r"^file \S+\.(?:[cm]?[jt]sx?|py)$").is_match(name)
}

/// Whether the name is that of a whole file or Go package, as when that does not load.
pub fn stands_for_many(name: &str) -> bool {
    names_a_file(name) || name.strip_prefix("package ").is_some_and(|path| !path.contains(' '))
}

/// The name without its parameters and subtests, which often hold values from the code.
pub fn base_name(name: &str) -> &str {
    name.split(['[', '/']).next().filter(|base| !base.is_empty()).unwrap_or(name)
}

/// Drops the path from `a::b::name`. A parameter in brackets may hold `::` too, and is kept whole.
pub fn last_segment(name: &str) -> &str {
    let path_end = name.find('[').unwrap_or(name.len());
    match name[..path_end].rfind("::") {
        Some(separator) => &name[separator + 2..],
        None => name,
    }
}

/// Node reports a file as one test, under its path, when the file registers no test or exits early.
pub fn file_or_test(name: &str) -> Cow<'_, str> {
    if !pattern!(r"^(?:(?:/|[A-Za-z]:\\).*|\S+)\.[cm]?[jt]sx?$").is_match(name) {
        return Cow::Borrowed(name);
    }
    Cow::Owned(name_of_file(name))
}

/// The name of the case that stands for the whole file at this path.
pub fn name_of_file(path: &str) -> String {
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
    format!("file {}", file.replace(' ', "_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A name that ends in `!` failed, and one that ends in `?` was skipped.
    fn run(names: &str) -> TestResults {
        let mut results = TestResults::default();
        for name in names.split(',').filter(|name| !name.is_empty()) {
            let (result, count) = match name.chars().last() {
                Some('!') => (TestResult::Failed, &mut results.failed),
                Some('?') => (TestResult::Skipped, &mut results.skipped),
                _ => (TestResult::Passed, &mut results.passed),
            };
            *count += 1;
            results.cases.push(TestCase { name: name.trim_end_matches(['!', '?']).into(), result });
        }
        results
    }

    fn losses(before: &str, after: &str) -> Vec<String> {
        run(before).losses_in(&run(after), &|name| name == "edited")
    }

    #[test]
    fn more_tests_a_rename_and_other_parameters_are_no_loss() {
        for (before, after) in [("a", "a,b"), ("edited", "c"), ("a[1]", "a[2]"), ("a!", "a"), ("a,b?", "a")] {
            assert_eq!(losses(before, after), [""; 0], "{before} -> {after}");
        }
    }

    #[test]
    fn a_test_that_is_gone_or_skipped_is_named_even_if_others_take_its_place() {
        assert_eq!(losses("a,b", "a,c"), ["these tests no longer run: b"]);
        assert_eq!(losses("a,edited", "a"), ["these tests no longer run: edited"]);
        assert_eq!(losses("a,b!", "a,b?,c"), ["these tests ran before, and are now skipped: b"]);
    }

    #[test]
    fn counts_tell_when_names_do_not() {
        let counts = |passed| TestResults { passed, ..TestResults::default() };
        assert_eq!(run("a,b").losses_in(&counts(1), &|_| false), ["2 tests ran before, and now 1"]);
        assert_eq!(run("a,b").losses_in(&counts(2), &|_| false), [""; 0]);
        assert_eq!(losses("a[1],a[2]", "a[1]"), ["2 tests ran before, and now 1"]);
    }

    #[test]
    fn a_test_whose_name_begins_with_file_is_a_test() {
        let skipped = ["these tests ran before, and are now skipped: file names are kept"];
        assert_eq!(losses("a,file names are kept", "a,file names are kept?"), skipped);
    }

    #[test]
    fn a_file_that_exits_early_does_not_count_for_its_test() {
        assert_eq!(losses("edited", "file a.test.js"), ["these tests no longer run: edited"]);
        assert_eq!(losses("a,file empty.test.js", "a"), [""; 0]);
    }

    #[test]
    fn counts_that_a_runner_made_up_do_not_overflow() {
        let mut results = TestResults { passed: u64::MAX, failed: 1, ..TestResults::default() };
        results.add(results.clone());
        assert_eq!([results.passed, results.ran(), results.total()], [u64::MAX; 3]);
    }
}
