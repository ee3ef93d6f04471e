//! An independent, read-only review of a change.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::kernel::agent::Call;
use crate::kernel::agent::ask::ask;
use crate::kernel::session::Session;
use crate::model::event::Event;

const SAMPLE: &str = r#"{"verdict": <"approved", "approved with notes", "blocked" or "unable to review">,
 "findings": [{"severity": <"blocking", "major", "minor" or "note">, "text": <what, where, and what to do>}],
 "budgetBreach": <true if a stated cost or latency budget is exceeded, else false>}"#;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub verdict: String,
    #[serde(default)]
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub budget_breach: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub severity: String,
    pub text: String,
}

impl Review {
    pub const UNABLE: &str = "unable to review";
    const VERDICTS: [&str; 4] = ["approved", "approved with notes", "blocked", Self::UNABLE];

    pub fn is_approved(&self) -> bool {
        self.verdict.starts_with("approved")
    }

    /// Approved, and with no finding that contradicts that.
    pub fn is_clean(&self) -> bool {
        self.is_approved() && self.findings.iter().all(|it| !matches!(it.severity.as_str(), "blocking" | "major"))
    }

    pub fn summary(&self) -> String {
        format!("the reviewer's verdict is \"{}\"", self.verdict)
    }

    pub fn lines(&self) -> Vec<String> {
        self.findings.iter().map(|finding| format!("{}: {}", finding.severity, finding.text)).collect()
    }
}

fn normal(word: &str) -> String {
    word.trim().to_lowercase().replace(['_', '-'], " ")
}

/// No usable answer is `unable to review`. A provider's outage ends the run instead, as it is no fault of the work.
pub async fn review(session: &Session, call: &Call<'_>) -> Result<Review> {
    let check = |review: &Review| match Review::VERDICTS.contains(&normal(&review.verdict).as_str()) {
        true => Ok(()),
        false => Err(format!("`verdict` must be one of: {}", Review::VERDICTS.join(", "))),
    };
    let answer = ask(session, call, SAMPLE, check).await?.unless_out(call.role)?;
    let mut review = answer.unwrap_or_else(|text| Review {
        verdict: Review::UNABLE.into(),
        findings: vec![Finding { severity: "note".into(), text }],
        budget_breach: false,
    });
    review.verdict = normal(&review.verdict);
    review.findings.iter_mut().for_each(|finding| finding.severity = normal(&finding.severity));
    let (passed, summary, details) = (review.is_approved(), review.verdict.clone(), review.lines());
    session.emit(&call.place, Event::Verdict { role: call.role, passed, summary, details });
    Ok(review)
}
