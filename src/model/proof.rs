//! What the loop has found out for itself about a commit's tests.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grade {
    /// The earlier tests stand, and a new test passes with the change and fails without what the change does.
    Proven,
    /// The earlier tests stand, but no test shows the change.
    Green,
    /// No test gate ran.
    Unchecked,
    /// It removes, skips or changes earlier tests or what runs them, or it loosens a gate.
    Flagged,
    /// Only the bookkeeping changed.
    NoChange,
}

impl Grade {
    pub fn name(self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Green => "green",
            Self::Unchecked => "unchecked",
            Self::Flagged => "flagged",
            Self::NoChange => "no-change",
        }
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub grade: Grade,
    /// Why the commit is flagged.
    pub findings: Vec<String>,
    /// What could not be checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
}

impl Proof {
    pub fn of(grade: Grade) -> Self {
        Self { grade, findings: Vec::new(), unchecked: Vec::new() }
    }
}

/// How many of a run's commits have each grade. Those that only keep the books, such as a plan, are not counted.
pub type Grades = BTreeMap<Grade, u64>;

/// Writes `2 proven, 1 flagged`.
pub fn grades_in_words(grades: &Grades) -> String {
    let counts: Vec<String> = grades.iter().map(|(grade, count)| format!("{count} {grade}")).collect();
    counts.join(", ")
}

/// One way in which a change weakens or alters the earlier tests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub path: Option<String>,
    pub line: Option<usize>,
    pub text: String,
}

impl Finding {
    pub fn general(text: impl Into<String>) -> Self {
        Self { path: None, line: None, text: text.into() }
    }

    pub fn in_file(path: &str, text: impl Into<String>) -> Self {
        Self { path: Some(path.to_owned()), line: None, text: text.into() }
    }

    pub fn at(path: &str, line: usize, text: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::in_file(path, text) }
    }

    /// The same finding has the same identity after a merge has moved its line.
    pub fn identity(&self) -> String {
        Self { line: None, ..self.clone() }.to_string()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(formatter, "{path}:{line}: {}", self.text),
            (Some(path), None) => write!(formatter, "{path}: {}", self.text),
            (None, _) => formatter.write_str(&self.text),
        }
    }
}
