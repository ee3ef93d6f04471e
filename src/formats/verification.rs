//! The replies of the verifier and the evaluator.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plain_text::{clip, one_line};

const LONGEST_EVIDENCE: usize = 2000;

/// The variants run from best to worst, and `judge` relies on that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Mark {
    #[serde(alias = "pass")]
    Pass,
    #[serde(alias = "human")]
    Human,
    #[serde(alias = "inconclusive")]
    Inconclusive,
    #[serde(alias = "fail")]
    Fail,
}

#[derive(Debug, Deserialize)]
pub struct VerifierReply {
    criteria: Vec<Answer>,
    pub eval: Option<Eval>,
}

#[derive(Clone, Debug, Deserialize)]
struct Answer {
    id: usize,
    result: Mark,
    evidence: Option<String>,
}

/// A model may give a score or a cost as a number or as words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Eval {
    #[serde(default)]
    set: Value,
    #[serde(default)]
    result: Value,
    pub met: bool,
    #[serde(default)]
    budget: Value,
}

/// One criterion and what was found about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judged {
    pub criterion: String,
    pub mark: Mark,
    pub evidence: String,
}

#[derive(Debug, Deserialize)]
pub struct EvaluatorReply {
    pub met: bool,
    #[serde(default)]
    pub reason: String,
}

impl VerifierReply {
    /// A criterion that is left out, or passed without evidence, is inconclusive. Of two answers the worse counts.
    pub fn judge(&self, criteria: &[String]) -> Vec<Judged> {
        let mut judged = Vec::new();
        for (criterion, id) in criteria.iter().zip(1..) {
            let (mark, evidence) = self.verdict_on(id);
            let evidence = clip(evidence, LONGEST_EVIDENCE).into_owned();
            judged.push(Judged { criterion: criterion.clone(), mark, evidence });
        }
        judged
    }

    fn verdict_on(&self, id: usize) -> (Mark, &str) {
        let answers = self.criteria.iter().filter(|answer| answer.id == id);
        let Some(worst) = answers.max_by_key(|answer| answer.result) else {
            return (Mark::Inconclusive, "the verifier gave no verdict on it");
        };
        let evidence = worst.evidence.as_deref().unwrap_or("").trim();
        if worst.result == Mark::Pass && evidence.is_empty() {
            return (Mark::Inconclusive, "the verifier passed it without evidence");
        }
        (worst.result, evidence)
    }
}

impl fmt::Display for Eval {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = |value: &Value| match value {
            Value::Null => "not reported".to_owned(),
            Value::String(text) => clip(&one_line(text), 200).into_owned(),
            other => clip(&other.to_string(), 200).into_owned(),
        };
        write!(formatter, "Eval: {} — {}  Budget: {}", words(&self.set), words(&self.result), words(&self.budget))
    }
}

impl fmt::Display for Judged {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = format!("{:?}", self.mark).to_uppercase();
        write!(formatter, "{mark}: {} — {}", self.criterion, self.evidence)
    }
}

#[cfg(test)]
mod tests {
    use super::{Mark, VerifierReply};

    #[test]
    fn only_an_evidenced_and_uncontradicted_pass_is_one() {
        let reply = r#"{"criteria": [{"id": 1, "result": "PASS", "evidence": "seen"}, {"id": 2, "result": "PASS"},
            {"id": 3, "result": "FAIL", "evidence": "a"}, {"id": 3, "result": "PASS", "evidence": "b"}]}"#;
        let judged = serde_json::from_str::<VerifierReply>(reply).unwrap().judge(&vec![String::new(); 4]);
        let marks: Vec<Mark> = judged.iter().map(|judged| judged.mark).collect();
        assert_eq!(marks, [Mark::Pass, Mark::Inconclusive, Mark::Fail, Mark::Inconclusive]);
    }
}
