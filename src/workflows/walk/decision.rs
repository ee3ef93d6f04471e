//! The decision table: what the two verdicts and the gates mean for a task.

use serde::{Deserialize, Serialize};

use crate::formats::verification::Mark;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::review::{Approval, Review};
use crate::kernel::judge::verify::Verification;
use crate::model::ids::TreeKey;

pub const APPROVAL: Approval = Approval::NoBlockingFinding;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdicts {
    /// The key of the tree that was judged. The verdicts say nothing about another.
    pub key: TreeKey,
    pub verification: Verification,
    pub review: Review,
    #[serde(rename = "setback")]
    pub rejection: Option<Rejection>,
    /// The binding Verification commands that passed.
    #[serde(default)]
    pub checks: Vec<String>,
}

pub enum Decision {
    /// Another try could pass only by chance, so the walk stops.
    Stop(String),
    AskPerson(Vec<String>),
    Retry(Vec<String>),
    Commit,
}

/// Whether a person has approved the task's `HUMAN` criteria, with `--clear-gate`.
#[derive(Clone, Copy, PartialEq)]
pub enum Clearance {
    Given,
    NotGiven,
}

/// The first row that matches applies.
pub fn decide(verdicts: &Verdicts, clearance: Clearance) -> Decision {
    let Verdicts { verification, review, rejection, .. } = verdicts;
    if let Some(eval) = verification.eval.as_ref().filter(|eval| !eval.met) {
        return Decision::Stop(format!("missed its eval threshold, which is never retried:\n{eval}"));
    }
    if review.budget_breach {
        let findings = review.lines().join("\n");
        return Decision::Stop(format!("breaches its cost or latency budget, which is never retried:\n{findings}"));
    }
    if verification.count(Mark::Human) > 0 && clearance == Clearance::NotGiven {
        return Decision::AskPerson(verification.lines(&[Mark::Human]));
    }
    let mut items = verification.lines(&[Mark::Fail, Mark::Inconclusive]);
    items.extend(rejection.iter().map(Rejection::account));
    if !review.passes(APPROVAL) {
        items.push(review.summary());
        items.extend(review.lines());
    }
    if items.is_empty() { Decision::Commit } else { Decision::Retry(items) }
}
