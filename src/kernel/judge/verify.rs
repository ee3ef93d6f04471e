//! The verifier's verdict on each of a task's criteria.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::formats::plain_text::{listed, one_line};
use crate::formats::verification::{Eval, Judged, Mark, VerifierReply};
use crate::kernel::agent::ask::ask;
use crate::kernel::agent::call::Call;
use crate::kernel::session::Session;
use crate::model::event::Event;
use crate::model::role::Role;

pub const VERIFIER: &str = include_str!("../../../prompts/roles/verifier.md");
const CRITERIA_SAMPLE: &str = r#""criteria": [{"id": <the criterion's number>, "result": <"PASS", "FAIL", "INCONCLUSIVE" or "HUMAN">, "evidence": <what you ran or read, and what it showed>}]"#;
const EVAL_SAMPLE: &str = r#""eval": {"set": <its name>, "result": <the score>, "met": <whether that meets the threshold>, "budget": <the cost and latency that you saw>}"#;

/// What the verifier is asked.
pub struct Question<'a> {
    pub call: Call<'a>,
    pub criteria: &'a [String],
    /// Whether the answer must give the result of an eval.
    pub needs_eval: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verification {
    pub judged: Vec<Judged>,
    pub eval: Option<Eval>,
}

impl Verification {
    pub fn count(&self, mark: Mark) -> usize {
        self.judged.iter().filter(|judged| judged.mark == mark).count()
    }

    pub fn lines(&self, marks: &[Mark]) -> Vec<String> {
        self.judged.iter().filter(|judged| marks.contains(&judged.mark)).map(Judged::to_string).collect()
    }

    /// Nothing that was said about a tree holds once the judges have changed it.
    pub fn void_if_changed(&mut self, changed: &[String]) {
        if changed.is_empty() {
            return;
        }
        for judged in &mut self.judged {
            judged.mark = Mark::Inconclusive;
            judged.evidence = format!("a read-only role changed {}, which voids the verdict", listed(changed));
        }
    }

    pub fn event(&self) -> Event {
        let passes = self.count(Mark::Pass);
        let all = self.judged.len();
        let mut details = self.lines(&[Mark::Fail, Mark::Inconclusive, Mark::Human, Mark::Pass]);
        details.extend(self.eval.iter().map(Eval::to_string));
        let summary = format!("{passes} of {all} criteria pass");
        Event::Verdict { role: Role::Verifier, passed: passes == all, summary, details }
    }
}

/// No usable answer leaves every criterion inconclusive. The workflow announces the result, which it may overrule.
pub(super) async fn ask_verifier(session: &Session, question: &Question<'_>) -> Result<Verification> {
    let Question { call, criteria, needs_eval } = question;
    let numbered: String = criteria.iter().zip(1..).map(|(text, id)| format!("{id}. {}\n", one_line(text))).collect();
    let call = Call { prompt: call.prompt.clone().section("The criteria to judge", &numbered), ..call.clone() };
    let sample =
        if *needs_eval { format!("{{{CRITERIA_SAMPLE},\n {EVAL_SAMPLE}}}") } else { format!("{{{CRITERIA_SAMPLE}}}") };
    let check = |reply: &VerifierReply| match reply.eval {
        None if *needs_eval => Err("`eval` is missing, and this task has eval criteria".to_owned()),
        _ => Ok(()),
    };
    match ask(session, &call, &sample, check).await?.refuse_outage(call.role)?.data {
        Ok(reply) => Ok(Verification { judged: reply.judge(criteria), eval: reply.eval }),
        Err(problem) => {
            let unjudged = |criterion: &String| Judged {
                criterion: criterion.clone(),
                mark: Mark::Inconclusive,
                evidence: format!("the verifier gave no verdict: {problem}"),
            };
            Ok(Verification { judged: criteria.iter().map(unjudged).collect(), eval: None })
        }
    }
}
