//! What each role of `walk` is told.

use super::context::Walk;
use crate::formats::plan::PlanTask;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::judge::assess::Evidence;
use crate::kernel::judge::briefing;
use crate::kernel::judge::verify::VERIFIER;

const OWN_FILES: &str =
    "Other implementers are at work at the same time. Keep to your own files: those in this task's scope.";

fn about(instructions: &str, plan: &str, task: &PlanTask) -> Prompt {
    Prompt::new(instructions).with_project_rules().section(&format!("The task, from {plan}"), &task.text)
}

pub(super) fn implementer(walk: &Walk, task: &PlanTask, failures: &[String], earlier: &str) -> Prompt {
    let is_parallel = walk.session.settings.parallel.jobs > 1;
    briefing::for_editing(include_str!("../../../prompts/walk/implementer.md"), &walk.session)
        .section(&format!("The task, from {}", walk.options.plan), &task.text)
        .section("Working in parallel", if is_parallel { OWN_FILES } else { "" })
        .section("Earlier work", earlier)
        .quoted("What failed in the last attempt, and must be mended", &failures.join("\n"))
}

pub fn verifier(plan: &str, task: &PlanTask, evidence: &Evidence) -> Prompt {
    evidence.add_to(about(&format!("{VERIFIER}\n{}", include_str!("../../../prompts/walk/verifier.md")), plan, task))
}

pub fn reviewer(plan: &str, task: &PlanTask, summary: &str, evidence: &Evidence) -> Prompt {
    let prompt = about(include_str!("../../../prompts/walk/reviewer.md"), plan, task);
    evidence.add_to(prompt.quoted("The implementer's summary", summary))
}

pub fn evaluator(condition: &str, events: &str, totals: &str) -> Prompt {
    Prompt::new(include_str!("../../../prompts/walk/evaluator.md"))
        .with_project_rules()
        .section("The condition", condition)
        .quoted("The run's events, oldest first", events)
        .section("Totals", totals)
}
