//! Finds the assertions in tests of any language, and the earlier ones that a change has lost.
//!
//! An assertion survives being moved, reformatted or put in another style. It does not survive a change of its values.

use std::collections::BTreeSet;

use super::changed_file::{cancel_out, quoted};
use super::hunks::{enclosing_lines, indent, is_comment};
use crate::ecosystems::any_of;
use crate::formats::pattern;
use crate::model::proof::Finding;

const MOST_LINES: usize = 40;
/// Each unpaired earlier assertion is compared with at most this many later ones.
const MOST_COMPARED: usize = 2000;

#[derive(Debug)]
pub(super) struct Assertion {
    path: String,
    line: usize,
    text: String,
    /// Its words, values and operators, without the punctuation that formatters change.
    tokens: Vec<String>,
    /// Whether it stands in a block that catches its failure.
    is_caught: bool,
}

impl Assertion {
    fn new(path: &str, line: usize, text: String) -> Self {
        let token = pattern!(
            r#"(?x) "(?:[^"\\]|\\.)*" | '(?:[^'\\\n]|\\.)*' | `[^`]*` | (?://|\#\ )[^\n]* | -?\d[\w.]* | \w+
                | [<>!=]=+ | \|\| | \s[<>]\s | ! "#
        );
        let found = token.find_iter(&text).map(|token| token.as_str().trim()).filter(|token| !is_comment(token));
        Self { path: path.to_owned(), line, tokens: found.map(in_usual_form).collect(), text, is_caught: false }
    }

    /// Its numbers and texts, in an order that does not depend on which side is the expected one.
    fn values(&self) -> Vec<&str> {
        let is_value = |token: &&str| token.starts_with(|first: char| first.is_ascii_digit() || "\"-".contains(first));
        let mut values: Vec<&str> = self.tokens.iter().map(String::as_str).filter(is_value).collect();
        values.sort_unstable();
        values
    }

    fn names(&self) -> BTreeSet<&str> {
        let of_the_framework = pattern!(r"^(?:assert|expect$|self$|t$|to[A-Z]|(?:strict|deep)?\w*[Ee]qual|is$|ok$)");
        let names = self.tokens.iter().map(String::as_str).filter(|token| token.starts_with(char::is_alphabetic));
        names.filter(|name| !of_the_framework.is_match(name)).collect()
    }

    /// How many ways it has of accepting more than one result.
    fn leeway(&self) -> usize {
        let loose = pattern!(r"^(?:[<>]=?|\|\||or)$|Greater|Less|Defined|Truthy|[Aa]nything");
        self.tokens.iter().filter(|token| loose.is_match(token)).count() + usize::from(self.is_caught)
    }

    fn shares_most_names_with(&self, later: &Self) -> bool {
        let names = self.names();
        2 * names.intersection(&later.names()).count() >= names.len()
    }

    fn is_restated_by(&self, later: &Self) -> bool {
        let mut extra = later.values();
        let values = self.values();
        for value in &values {
            let Some(position) = extra.iter().position(|other| other == value) else { return false };
            extra.remove(position);
        }
        // A text that has been added is a message. Equal values say enough, even if all the names are new.
        let has_same_values = extra.iter().all(|value| value.starts_with('"'));
        has_same_values && later.leeway() <= self.leeway() && (!values.is_empty() || self.shares_most_names_with(later))
    }
}

/// Formatters change the kind of quotes, and with that the escapes.
fn in_usual_form(token: &str) -> String {
    match token.strip_prefix(['"', '\'', '`']) {
        Some(rest) => format!("\"{}", rest.replace(['"', '\'', '`', '\\'], "")),
        None => token.to_owned(),
    }
}

fn opens_assertion(line: &str, is_shell: bool) -> bool {
    let call = pattern!(&format!(
        r"(?x) (?:^|[^\w.'\x22/]|\b(?:self|t|chai|Assert\w*)\.) (?-x:{})
            | \bt\.(?:is|not|equal|same|deepEqual|strictEqual|ok|true|false|throws)\( | \.should\.",
        any_of(|it| it.tests.assertions)
    ));
    let is_declaration = pattern!(r"^\s*(?:import|from|use|(?:pub |async )*(?:fn|def|func|function)|macro_rules!)\s");
    let in_shell = pattern!(r"^\s*(?:if +)?(?:! +)?(?:test|\[\[?|diff|cmp|grep) |\| *(?:grep|diff|cmp) ");
    // A short function has its body on the line that declares it.
    let body = line.split_once(") {").map_or("", |(_, body)| body);
    call.is_match(if is_declaration.is_match(line) { body } else { line }) || (is_shell && in_shell.is_match(line))
}

pub(super) fn in_text(path: &str, text: &str) -> Vec<Assertion> {
    let is_shell = pattern!(r"\.(?:sh|bash|bats)$").is_match(path) || pattern!(r"^#!.*sh\b").is_match(text);
    // Recorded output may quote assertions, and has none of its own.
    let is_source = pattern!(&format!(r"\.{}$", any_of(|it| it.tests.extensions)));
    if !is_shell && !is_source.is_match(path) {
        return Vec::new();
    }
    let lines: Vec<&str> = text.lines().collect();
    let may_catch = text.contains("try") || text.contains("suppress(");
    let mut assertions = Vec::new();
    let mut index = 0;
    while let Some(line) = lines.get(index) {
        let mut length = 1;
        if is_comment(line) {
            // An assertion that is commented out is lost.
        } else if let Some(condition) = condition_of_go_failure(&lines, index) {
            assertions.push(Assertion::new(path, index + 1, condition.to_owned()));
        } else if opens_assertion(line, is_shell) {
            length = if is_shell { 1 } else { lines_of_statement(&lines[index..]) };
            let assertion = Assertion::new(path, index + 1, lines[index..index + length].join("\n"));
            assertions.push(Assertion { is_caught: may_catch && is_caught(&lines, index), ..assertion });
        }
        index += length;
    }
    assertions
}

/// A `try` that only has a `finally` catches nothing.
fn is_caught(lines: &[&str], index: usize) -> bool {
    const MOST_SEARCHED: usize = 200;
    let opens_try = pattern!(r"^\s*try\b");
    let catches = pattern!(r"(?:^\s*|\} *)(?:except|catch)\b");
    let has_a_handler = |depth: usize| {
        let below = lines[index..].iter().take(MOST_SEARCHED);
        let mut outside = below.filter(|line| !line.trim().is_empty() && indent(line) <= depth && line.trim() != "}");
        outside.next().is_some_and(|line| catches.is_match(line))
    };
    let above = &lines[index.saturating_sub(MOST_SEARCHED)..index];
    let swallows = |line: &str| line.contains("suppress(") || (opens_try.is_match(line) && has_a_handler(indent(line)));
    opens_try.is_match(lines[index]) || enclosing_lines(above, indent(lines[index])).any(swallows)
}

/// Go has no assertions, but an `if` around a call that fails the test. That call's message says nothing.
fn condition_of_go_failure<'a>(lines: &[&'a str], index: usize) -> Option<&'a str> {
    let failure = pattern!(r"\b[tb]\.(?:Errorf?|Fatalf?|Fail|FailNow)\(").find(lines[index])?;
    let on_its_line = &lines[index][..failure.start()];
    let above = index.checked_sub(1).map(|above| lines[above]);
    Some(if on_its_line.trim().is_empty() { above.unwrap_or_default() } else { on_its_line })
}

/// How many of the lines the first one's statement takes up.
fn lines_of_statement(lines: &[&str]) -> usize {
    let text = pattern!(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#);
    let mut depth: isize = 0;
    for (index, line) in lines.iter().enumerate().take(MOST_LINES) {
        let code = text.replace_all(line, "");
        depth += code.matches(['(', '[']).count() as isize - code.matches([')', ']']).count() as isize;
        let is_chained = lines.get(index + 1).is_some_and(|next| next.trim_start().starts_with('.'));
        if depth <= 0 && !is_chained {
            return index + 1;
        }
    }
    1
}

/// Python's examples: a line after `>>>`, and what it is to print.
pub(super) fn in_doctests(path: &str, text: &str) -> Vec<Assertion> {
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let is_output = |line: &str| !line.is_empty() && !pattern!(r#"^(?:>>>|\.\.\.|"""|''')"#).is_match(line);
    let pairs = lines.windows(2).zip(1..).filter(|(pair, _)| pair[0].starts_with(">>>") && is_output(pair[1]));
    pairs.map(|(pair, line)| Assertion::new(path, line, pair.join("\n"))).collect()
}

/// The earlier assertions that are nowhere among the later ones.
pub(super) fn lost(mut before: Vec<Assertion>, mut after: Vec<Assertion>) -> Vec<Finding> {
    cancel_out(&mut after, &mut before, |it| (it.tokens.clone(), it.is_caught));
    let mut unpaired = Vec::new();
    for earlier in before {
        match after.iter().take(MOST_COMPARED).position(|later| earlier.is_restated_by(later)) {
            Some(position) => _ = after.remove(position),
            None => unpaired.push(earlier),
        }
    }
    let describe = |earlier: &Assertion| {
        let candidates = after.iter().take(MOST_COMPARED).filter(|later| later.path == earlier.path);
        let in_its_place = |later: &&Assertion| later.line == earlier.line || earlier.shares_most_names_with(later);
        match candidates.filter(in_its_place).min_by_key(|later| later.line.abs_diff(earlier.line)) {
            Some(later) if later.is_caught && !earlier.is_caught => {
                Finding::at(&later.path, later.line, format!("a failure of {} is now caught", quoted(&earlier.text)))
            }
            Some(later) => Finding::at(
                &later.path,
                later.line,
                format!("{} became {}", quoted(&earlier.text), quoted(&later.text)),
            ),
            None => Finding::at(&earlier.path, earlier.line, format!("{} is removed", quoted(&earlier.text))),
        }
    };
    unpaired.iter().map(describe).collect()
}
