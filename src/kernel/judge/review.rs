//! An independent, read-only review of a change.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::formats::plain_text::listed;
use crate::kernel::agent::ask::ask;
use crate::kernel::agent::call::Call;
use crate::kernel::session::Session;
use crate::model::event::Event;

const SAMPLE: &str = r#"{"verdict": <"approved", "approved with notes", "blocked" or "unable to review">,
 "findings": [{"severity": <"blocking", "major", "minor" or "note">, "text": <what, where, and what to do>}],
 "budgetBreach": <true if a stated cost or latency budget is exceeded, else false>}"#;
const UNABLE: &str = "unable to review";
const VERDICTS: [&str; 4] = ["approved", "approved with notes", "blocked", UNABLE];

/// What lets work through, beside an approving verdict. A blocking finding never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    NoMajorFinding,
    /// `walk` commits what is "approved with notes", and writes the notes into its work log.
    NoBlockingFinding,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub verdict: String,
    #[serde(default)]
    pub findings: Vec<ReviewPoint>,
    #[serde(default)]
    pub budget_breach: bool,
    /// The paths that the reviewer changed, which voids its verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewPoint {
    pub severity: String,
    pub text: String,
}

impl Review {
    fn is_approving(&self) -> bool {
        self.verdict.starts_with("approved")
    }

    pub fn passes(&self, approval: Approval) -> bool {
        let stops = |finding: &ReviewPoint| match finding.severity.as_str() {
            "blocking" => true,
            "major" => approval == Approval::NoMajorFinding,
            _ => false,
        };
        self.is_approving() && self.changed.is_empty() && !self.findings.iter().any(stops)
    }

    pub fn was_unable(&self) -> bool {
        self.verdict == UNABLE
    }

    /// Why the work does not pass, in a clause.
    pub fn summary(&self) -> String {
        if !self.changed.is_empty() {
            format!("the reviewer changed {}, which voids its verdict", listed(&self.changed))
        } else if self.is_approving() {
            format!("the reviewer's verdict is \"{}\", but with a finding that stops the commit", self.verdict)
        } else {
            format!("the reviewer's verdict is \"{}\"", self.verdict)
        }
    }

    pub fn lines(&self) -> Vec<String> {
        self.findings.iter().map(|finding| format!("{}: {}", finding.severity, finding.text)).collect()
    }
}

fn normal(word: &str) -> String {
    word.trim().to_lowercase().replace(['_', '-'], " ")
}

/// No usable answer is "unable to review". A provider's outage ends the run instead, as it is no fault of the work.
pub(super) async fn ask_reviewer(session: &Session, call: &Call<'_>, approval: Approval) -> Result<Review> {
    let check = |review: &Review| {
        if VERDICTS.contains(&normal(&review.verdict).as_str()) {
            Ok(())
        } else {
            Err(format!("`verdict` must be one of: {}", VERDICTS.join(", ")))
        }
    };
    let asked = ask(session, call, SAMPLE, check).await?.refuse_outage(call.role)?;
    let mut review = asked.data.unwrap_or_else(|problem| Review {
        verdict: UNABLE.into(),
        findings: vec![ReviewPoint { severity: "note".into(), text: problem }],
        budget_breach: false,
        changed: Vec::new(),
    });
    // The loop finds out for itself what was changed.
    review.changed.clear();
    review.verdict = normal(&review.verdict);
    for finding in &mut review.findings {
        finding.severity = normal(&finding.severity);
    }
    let passed = review.passes(approval);
    session.emit(
        &call.scope,
        Event::Verdict { role: call.role, passed, summary: review.verdict.clone(), details: review.lines() },
    );
    Ok(review)
}

#[cfg(test)]
mod tests {
    use super::{Approval, Review, ReviewPoint};

    #[test]
    fn a_blocking_finding_stops_every_commit_and_a_major_one_most() {
        for (verdict, severity, strictly, leniently) in [
            ("approved", "minor", true, true),
            ("approved with notes", "major", false, true),
            ("approved", "blocking", false, false),
            ("blocked", "note", false, false),
        ] {
            let findings = vec![ReviewPoint { severity: severity.into(), text: String::new() }];
            let review = Review { verdict: verdict.into(), findings, budget_breach: false, changed: Vec::new() };
            assert_eq!(review.passes(Approval::NoMajorFinding), strictly, "{verdict} {severity}");
            assert_eq!(review.passes(Approval::NoBlockingFinding), leniently, "{verdict} {severity}");
        }
    }
}
