//! Reads a JUnit report, or .NET's TRX. Writers disagree on the nesting and on the totals, so only the tests count.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::ecosystems::results::{TestResult, TestResults, file_or_test, last_segment};
use crate::ecosystems::tally::{Counts, Tally};
use crate::formats::pattern;
use crate::formats::plain_text::one_line;

/// The error says what is wrong, and on which line.
pub fn from_junit(xml: &str) -> Result<TestResults, String> {
    let xml = xml.trim_start_matches('\u{feff}');
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut report = Report::default();
    loop {
        let position = reader.buffer_position();
        let locate = |problem: String| format!("line {}: {problem}", line_at(xml, position));
        match reader.read_event().map_err(|error| locate(error.to_string()))? {
            Event::Start(element) => report.open(&element).map_err(locate)?,
            Event::End(_) => report.close(),
            Event::Eof => return report.finish().map_err(locate),
            _ => {}
        }
    }
}

fn line_at(xml: &str, position: u64) -> usize {
    let before = xml.bytes().take(usize::try_from(position).unwrap_or(usize::MAX));
    before.filter(|byte| *byte == b'\n').count() + 1
}

#[derive(Default)]
struct Report {
    has_root: bool,
    depth: usize,
    case: Option<OpenCase>,
    counts: Counts,
    tally: Tally,
}

struct OpenCase {
    depth: usize,
    name: String,
    result: TestResult,
}

impl Report {
    fn open(&mut self, element: &BytesStart<'_>) -> Result<(), String> {
        self.depth += 1;
        match (element.local_name().as_ref(), &mut self.case) {
            ("testsuites" | "testsuite" | "TestRun", _) => self.has_root = true,
            (tag, _) if self.depth == 1 => {
                return Err(format!("expected <testsuites> or <testsuite>, found <{}>", one_line(tag)));
            }
            ("testcase", None) => {
                let name = own_name(&attribute(element, "name")?);
                let result = match attribute(element, "status")?.as_str() {
                    "disabled" | "notrun" | "skipped" => TestResult::Skipped,
                    _ => TestResult::Passed,
                };
                self.case = Some(OpenCase { depth: self.depth, name, result });
            }
            ("UnitTestResult", None) => {
                let name = dotnet_name(&attribute(element, "testName")?);
                let result = match attribute(element, "outcome")?.as_str() {
                    "Passed" => TestResult::Passed,
                    "Failed" | "Error" | "Timeout" | "Aborted" => TestResult::Failed,
                    _ => TestResult::Skipped,
                };
                self.case = Some(OpenCase { depth: self.depth, name, result });
            }
            // PHPUnit 9 calls a test that asserts nothing an error here, and passes it.
            ("error", Some(_)) if attribute(element, "type")?.ends_with("RiskyTestError") => {}
            ("skipped", Some(case)) if case.result == TestResult::Passed => case.result = TestResult::Skipped,
            ("failure" | "error", Some(case)) => case.result = TestResult::Failed,
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self) {
        if let Some(case) = self.case.take_if(|case| case.depth == self.depth) {
            self.counts.add(case.result, 1);
            self.tally.name(&case.name, case.result);
        }
        self.depth = self.depth.saturating_sub(1);
    }

    fn finish(mut self) -> Result<TestResults, String> {
        if !self.has_root {
            return Err("expected <testsuites> or <testsuite>, found no element".to_owned());
        }
        if self.depth > 0 {
            return Err("the report ends before its elements are closed".to_owned());
        }
        self.tally.count(self.counts);
        Ok(self.tally.finish().unwrap_or_default())
    }
}

/// An attribute that is absent reads as empty.
fn attribute(element: &BytesStart<'_>, name: &str) -> Result<String, String> {
    let Some(found) = element.try_get_attribute(name).map_err(|error| error.to_string())? else {
        return Ok(String::new());
    };
    // Maven spells a control character in a test's name in a way that is not XML.
    Ok(one_line(&found.normalized_value(XmlVersion::Implicit1_0).unwrap_or_else(|_| found.value.clone())))
}

/// Names a test as its source does, with any parameters in brackets.
fn own_name(name: &str) -> String {
    let java_or_php = pattern!(r"^(\w+)(?:[({][\w\[\]., ]*[)}](\[.*\])?| with data set (.*))$");
    if let Some(found) = java_or_php.captures(name) {
        let data_set = found.get(3).map(|it| format!("[{}]", it.as_str())).unwrap_or_default();
        return format!("{}{}{data_set}", &found[1], found.get(2).map_or("", |it| it.as_str()));
    }
    // A name with spaces is a sentence, in which `::` marks no path.
    let is_path = name.split_once("::").is_some_and(|(first, _)| !first.contains(' '));
    if is_path { last_segment(name).to_owned() } else { file_or_test(name).into_owned() }
}

/// xUnit puts the namespace and the class before a test's name, and all runners put its parameters in parentheses.
fn dotnet_name(name: &str) -> String {
    let Some(found) = pattern!(r"^(?:[\w+`]+\.)*(\w+)(?:<[^(]*>)?(?: ?\((.*)\))?$").captures(name) else {
        return name.to_owned();
    };
    found.get(2).map_or_else(|| found[1].to_owned(), |parameters| format!("{}[{}]", &found[1], parameters.as_str()))
}
