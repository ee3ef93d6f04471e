//! What a finished task leaves behind: its commit message and its line in the work log.

use serde::{Deserialize, Serialize};

use super::decision::Verdicts;
use crate::engines;
use crate::formats::plain_text::{clip, one_line};
use crate::formats::plan::PlanTask;
use crate::formats::verification::Mark;
use crate::kernel::session::Session;
use crate::model::ids::TreeKey;
use crate::model::role::Role;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The key of the tree that was judged.
    pub key: TreeKey,
    pub message: String,
    /// Commands that must pass again if the work lands on another tree.
    #[serde(default)]
    pub checks: Vec<String>,
    pub log_line: String,
}

impl Record {
    pub(super) fn new(session: &Session, until: Option<&str>, task: &PlanTask, verdicts: &Verdicts) -> Self {
        let Verdicts { key, verification, review, checks, .. } = verdicts;
        let passes = verification.count(Mark::Pass);
        let criteria = verification.judged.len();
        let engine = session.settings.agents.choice(Role::Executor).engine;
        let co_author = session.settings.walk.co_author.as_deref().map(one_line).filter(|name| !name.is_empty());
        let message = format!(
            "{}: {}\n\n{}\n\nVerifier: PASS ({passes}/{criteria})  Reviewer: {}\n{}Co-Authored-By: {}",
            task.id,
            one_line(&task.title),
            clip(&one_line(if task.goal.is_empty() { &task.title } else { &task.goal }), 2000),
            review.verdict,
            verification.eval.as_ref().map_or(String::new(), |eval| format!("{eval}\n")),
            co_author.as_deref().unwrap_or(engines::engine(engine).author()),
        );
        let notes: Vec<&str> = review.findings.iter().map(|finding| finding.text.as_str()).collect();
        let note = if notes.is_empty() { String::new() } else { format!(" · {}", clip(&notes.join("; "), 400)) };
        // The first line of a walk also says how that walk was to end.
        let ending = match until {
            _ if session.ledger().tasks_done > 0 => String::new(),
            Some(condition) => format!(" · walk until {}", clip(condition, 200)),
            None => " · walk is self-stop only".into(),
        };
        let log_line = one_line(&format!("{:.0} {}: {}{note}{ending}", session.host().now(), task.id, review.verdict));
        Self { key: key.clone(), message, checks: checks.clone(), log_line }
    }
}
