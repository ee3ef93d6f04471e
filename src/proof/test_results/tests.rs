//! Checks the readers against what the real runners printed.

use proptest::collection::vec;
use proptest::prelude::{any, proptest};
use proptest::sample::select;

use super::junit::from_junit;
use super::output::OutputReader;
use crate::ecosystems::is_added_progress;
use crate::ecosystems::results::{TestResult, TestResults};
use crate::formats::properties::seeded;

macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!("../../../tests/fixtures/test-output/", $name))
    };
}

/// Each output comes with what `describe` says of it.
const OUTPUTS: &[(&str, &str)] = &[
    (fixture!("bun.txt"), "1/1/2 +adds ~later ~some day !breaks"),
    (fixture!("bun-colour.txt"), "1/1/2 +adds ~later ~some day !breaks"),
    (fixture!("bun-exit.txt"), "0/0/0 unfinished"),
    (fixture!("bun-none.txt"), "0/0/0"),
    (fixture!("cargo.txt"), "4/1/1 +adds ~later +panics !breaks +doc add +doc add"),
    (fixture!("cargo-exit.txt"), "2/0/0 unfinished +adds +doc add +doc add"),
    (fixture!("cargo-list.txt"), "none"),
    (fixture!("cargo-nocapture.txt"), "2/1/1 +adds !breaks ~later +panics"),
    (fixture!("cargo-none.txt"), "0/0/0"),
    (fixture!("cargo-quiet.txt"), "4/1/1 !breaks"),
    (fixture!("ctest.txt"), "1/1/3 +adds !breaks ~later ~off ~missing"),
    (fixture!("ctest-list.txt"), "none"),
    (fixture!("ctest-none.txt"), "0/0/0"),
    (fixture!("go.txt"), "1/1/0 !TestBreaks !TestBreaks/sub +package demo/b"),
    (fixture!("go-cached.txt"), "1/0/0 +package demo/b"),
    (fixture!("go-exit.txt"), "2/0/0 unfinished +TestAdds +TestAdds/sub +TestB"),
    (fixture!("go-json.txt"), "2/1/1 +TestB +TestAdds +TestAdds/sub !TestBreaks !TestBreaks/sub ~TestLater"),
    (fixture!("go-none.txt"), "0/0/0"),
    (fixture!("go-verbose.txt"), "2/1/1 +TestAdds +TestAdds/sub !TestBreaks !TestBreaks/sub ~TestLater +TestB"),
    (fixture!("jest.txt"), "1/1/2 !breaks ~some day +adds ~later"),
    (fixture!("jest-exit.txt"), "0/0/0 unfinished"),
    (fixture!("jest-none.txt"), "0/0/0"),
    (fixture!("jest-unloaded.txt"), "1/1/0 !file a.test.js"),
    (fixture!("mocha.txt"), "2/1/1 +adds +is slow ~later !breaks"),
    (fixture!("mocha-dot.txt"), "2/1/1"),
    (fixture!("mocha-exit.txt"), "none"),
    (fixture!("nextest.txt"), "2/1/1 +adds !breaks +panics"),
    (fixture!("nextest-exit.txt"), "3/0/1 ~later +breaks +adds +panics"),
    (fixture!("nextest-nocapture.txt"), "2/1/1 +adds !breaks +panics"),
    (fixture!("node.txt"), "4/1/2 +adds # one ~later !breaks ~some day +child +parent +file b.test.js"),
    (fixture!("node-exit.txt"), "2/0/0 +file a.test.js +file b.test.js"),
    (fixture!("node-none.txt"), "0/0/0"),
    (fixture!("node-spec.txt"), "4/1/2 +adds # one ~later +hollow !breaks ~some day +child +file b.test.js"),
    (fixture!("pytest.txt"), "2/2/2 !test_breaks !test_error"),
    (fixture!("pytest-collect.txt"), "0/0/0"),
    (fixture!("pytest-exit.txt"), "0/0/0 unfinished"),
    (
        fixture!("pytest-nocapture.txt"),
        "2/2/2 +test_adds !test_breaks ~test_later ~test_known !test_error +test_x[a::b c]",
    ),
    (fixture!("pytest-none.txt"), "0/0/0"),
    (fixture!("pytest-quiet.txt"), "2/2/2 !test_breaks !test_error"),
    (fixture!("pytest-silent.txt"), "2/2/2 !test_breaks !test_error"),
    (
        fixture!("pytest-verbose.txt"),
        "2/2/2 +test_adds !test_breaks ~test_later ~test_known !test_error +test_x[a::b c]",
    ),
    (fixture!("pytest-xdist.txt"), "2/2/2 +test_adds !test_breaks ~test_later ~test_known !test_error +test_x[a::b c]"),
    (fixture!("unittest.txt"), "1/2/2 !test_breaks"),
    (fixture!("unittest-exit.txt"), "0/0/0 unfinished +test_adds"),
    (fixture!("unittest-none.txt"), "0/0/0"),
    (fixture!("unittest-verbose.txt"), "1/2/2 +test_adds ~test_known ~test_later +test_noisy !test_breaks"),
    (fixture!("vitest.txt"), "1/1/2 !breaks"),
    (fixture!("vitest-none.txt"), "0/0/0"),
    (fixture!("vitest-unloaded.txt"), "1/1/0 !file a.test.js"),
    (fixture!("vitest-verbose.txt"), "1/1/2 +adds ~later !breaks ~some day"),
];

const REPORTS: &[(&str, &str)] = &[
    (fixture!("ctest.xml"), "1/1/3 +adds !breaks ~later ~off ~missing"),
    (fixture!("dotnet.trx"), "2/1/1 ~Later !Breaks +Adds +Rows[n: 1.5]"),
    (fixture!("gradle.xml"), "1/1/1 !breaks +adds ~later"),
    (fixture!("maven.xml"), "1/1/1 !breaks +adds ~later"),
    (fixture!("nextest.xml"), "2/1/0 +adds !breaks +panics"),
    (fixture!("node.xml"), "4/1/2 +adds # one ~later +hollow !breaks ~some day +child +file b.test.js"),
    (
        fixture!("phpunit.xml"),
        r#"5/1/1 +testAdds ~testLater +testHollow +testRows[#0] +testRows["a b"] +testApart !testBreaks"#,
    ),
    (fixture!("rspec.xml"), r#"2/1/2 +adds <&> "é" ~later ~known +calc !breaks"#),
    (fixture!("pytest.xml"), "2/2/2 +test_adds !test_breaks ~test_later ~test_known !test_error +test_x[a::b c]"),
];

fn read(output: &str) -> Option<TestResults> {
    let mut reader = OutputReader::default();
    for line in output.lines() {
        reader.read(line);
    }
    reader.finish()
}

/// Writes `passed/failed/skipped`, and then each case after a sign for its result.
fn describe(results: Option<TestResults>) -> String {
    let Some(results) = results else { return "none".to_owned() };
    let mut words = vec![format!("{}/{}/{}", results.passed, results.failed, results.skipped)];
    if results.is_unfinished {
        words.push("unfinished".to_owned());
    }
    for case in results.cases {
        let sign = match case.result {
            TestResult::Passed => '+',
            TestResult::Failed => '!',
            TestResult::Skipped => '~',
        };
        words.push(format!("{sign}{}", case.name));
    }
    words.join(" ")
}

#[test]
fn each_runner_is_read() {
    for (output, expected) in OUTPUTS {
        assert_eq!(describe(read(output)), *expected, "{output}");
    }
}

#[test]
fn colour_and_a_workspace_label_change_nothing() {
    for (output, expected) in OUTPUTS {
        let labelled: Vec<_> = output.lines().map(|line| format!("packages/a test: \x1b[1m{line}\x1b[0m")).collect();
        assert_eq!(describe(read(&labelled.join("\n"))), *expected, "{output}");
    }
}

#[test]
fn two_runs_in_a_row_are_summed() {
    let finished = OUTPUTS.iter().filter_map(|(output, _)| Some((output, read(output)?)));
    let finished: Vec<_> = finished.filter(|(_, results)| !results.is_unfinished).collect();
    for (first_output, first) in &finished {
        for (second_output, second) in &finished {
            let output = format!("{first_output}{second_output}");
            let both = read(&output).unwrap();
            assert_eq!(both.passed, first.passed + second.passed, "{output}");
            assert_eq!(both.failed, first.failed + second.failed, "{output}");
            assert_eq!(both.cases.len(), first.cases.len() + second.cases.len(), "{output}");
            assert!(!both.is_unfinished, "{output}");
        }
    }
}

#[test]
fn a_harness_of_the_projects_own_owes_no_summary() {
    assert_eq!(read("     Running tests/own.rs\nrunning 2 tests\ntest a ... ok\n"), None);
    assert_eq!(read("\nrunning 2 tests\nall is well\n"), None);
    assert_eq!(read("\nrunning 1 test\ntest a ... ok\n"), None);
}

#[test]
fn a_run_that_a_test_prints_owes_no_summary() {
    let output = "\nrunning 2 tests\n\nrunning 1 test\n=== test session starts ===\n\n\
        test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n";
    assert_eq!(describe(read(output)), "2/0/0");
}

#[test]
fn go_progress_leaves_out_failures_and_skips() {
    assert!(is_added_progress("=== RUN   TestA"));
    assert!(is_added_progress("    --- PASS: TestA/sub (0.00s)"));
    assert!(!is_added_progress("--- FAIL: TestA (0.00s)"));
    assert!(!is_added_progress("--- SKIP: TestA (0.00s)"));
}

#[test]
fn each_junit_report_is_read() {
    for (report, expected) in REPORTS {
        assert_eq!(describe(from_junit(report).ok()), *expected, "{report}");
    }
}

#[test]
fn a_report_in_mavens_shape_is_read() {
    let report = "\u{feff}<testsuite><testsuite><testcase name='a'><flakyFailure/></testcase></testsuite>\
        <testcase name='b'><error><![CDATA[<testcase/>]]></error></testcase></testsuite>";
    assert_eq!(describe(from_junit(report).ok()), "1/1/0 +a !b");
}

#[test]
fn a_java_test_is_named_as_in_its_source() {
    let report = "<testsuite><testcase name='adds()'/><testcase name='rows(int, String[])[1]'/>\
        <testcase name='rows{int}[2]'/><testcase name='bell[&amp#7;]'/></testsuite>";
    assert_eq!(describe(from_junit(report).ok()), "4/0/0 +adds +rows[1] +rows[2] +bell[&amp#7;]");
}

#[test]
fn bun_names_each_test_once_whichever_stream_comes_first() {
    let (first_line, rest) = fixture!("bun-long.txt").split_once('\n').unwrap();
    for output in [format!("{first_line}\n{rest}"), format!("{rest}{first_line}\n")] {
        let results = read(&output).unwrap();
        assert_eq!((results.total(), results.cases.len(), results.is_unfinished), (29, 29, false));
    }
}

#[test]
fn what_mochas_tests_print_is_not_taken_for_a_test() {
    let output = fixture!("mocha.txt").replace("    - later", "    - later\n  - an item");
    assert_eq!(describe(read(&output)), "2/1/1 +adds +is slow !breaks");
}

#[test]
fn a_broken_report_says_what_is_wrong_and_where() {
    let error = |report| from_junit(report).unwrap_err();
    assert_eq!(error(""), "line 1: expected <testsuites> or <testsuite>, found no element");
    assert_eq!(error("\n<html/>"), "line 2: expected <testsuites> or <testsuite>, found <html>");
    assert_eq!(error("<testsuite>\n<testcase/>"), "line 2: the report ends before its elements are closed");
}

fn known_lines() -> Vec<&'static str> {
    OUTPUTS.iter().chain(REPORTS).flat_map(|(text, _)| text.split_inclusive('\n')).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_text_panics(pieces in vec((select(known_lines()), 0..200_usize, any::<char>()), 0..80)) {
        let mut text = String::new();
        for (line, length, stray) in pieces {
            text.extend(line.chars().take(length));
            if length < line.len() {
                text.push(stray);
            }
        }
        read(&text);
        from_junit(&text).ok();
    }
}
