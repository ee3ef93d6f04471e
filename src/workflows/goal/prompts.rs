//! What each role of `goal` is told. Every prompt holds the goal file.

use super::context::Goal;
use super::goal_document::GoalDocument;
use super::job::Job;
use crate::formats::document::readable_lines;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::judge::assess::Evidence;
use crate::kernel::judge::briefing;
use crate::kernel::judge::verify::VERIFIER;

const PROPOSE_CRITERIA: &str = "The user gave no criteria in words. Propose them in `criteria`: few, observable, and \
    together enough to show that the goal is met. Where a command can check one, end it with a colon and that command in \
    backticks; the loop runs it at the project's root, and exit code 0 is a pass.";
const STAGES: &str = r#"add `"stages": [{"title": "...", "criteria": ["..."]}]`, two or more in order, and leave `steps` empty. Each stage is planned, verified and committed on its own."#;

fn about(instructions: &str, document: &GoalDocument) -> Prompt {
    with_goal(Prompt::new(instructions).with_project_rules(), document)
}

/// Opens the prompt of a role that needs to know the project's checks, and edits nothing.
fn for_planning(instructions: &str, goal: &Goal) -> Prompt {
    let prompt = briefing::with_checks(Prompt::new(instructions).with_project_rules(), &goal.session);
    with_goal(prompt, &goal.document.borrow())
}

fn for_editing(instructions: &str, goal: &Goal) -> Prompt {
    with_goal(briefing::for_editing(instructions, &goal.session), &goal.document.borrow())
}

fn with_goal(prompt: Prompt, document: &GoalDocument) -> Prompt {
    let stage = document.file.stage().map(|title| {
        format!(
            "Only stage {} is in hand: {title}. Earlier stages are committed, and later ones are not yours.",
            document.file.shipped + 1
        )
    });
    prompt
        .quoted("The goal file", &readable_lines(&document.file.text))
        .section("The stage", &stage.unwrap_or_default())
}

fn with_plan(prompt: Prompt, job: &Job) -> Prompt {
    let steps = serde_json::to_string_pretty(&job.plan.required().collect::<Vec<_>>()).unwrap_or_default();
    prompt.quoted("The approved steps", &steps).section("The stop condition", &job.plan.stop)
}

fn with_key(prompt: Prompt, key: &str) -> Prompt {
    let advice = format!(
        "`{key}`, also in AGENTIC_IDEMPOTENCY_KEY. This call may repeat an interrupted one, so use the key for every change \
         outside this checkout, and look at what is done already."
    );
    prompt.section("Your idempotency key", &advice)
}

pub(super) fn discoverer(goal: &Goal, gates: &str, earlier: &str) -> Prompt {
    for_planning(include_str!("../../../prompts/goal/discoverer.md"), goal)
        .quoted("The project's gates before any change", gates)
        .quoted("Earlier attempts, from the journal", earlier)
}

pub(super) fn planner(goal: &Goal, job: &Job, proposes_criteria: bool) -> Prompt {
    let document = goal.document.borrow();
    let size = if !document.file.stages.is_empty() {
        String::new()
    } else if document.file.needs_upgrade {
        format!("This goal is too large for one commit, so {STAGES}")
    } else {
        format!("Only if this goal is too large for one commit that a person could review, {STAGES}")
    };
    for_planning(include_str!("../../../prompts/goal/planner.md"), goal)
        .quoted("What the discoverer found", &job.discovery)
        .quoted("Failures so far", &job.failed.history())
        .section("Criteria", if proposes_criteria { PROPOSE_CRITERIA } else { "They are set. Leave `criteria` empty." })
        .section("Size", &size)
}

pub(super) fn executor(goal: &Goal, job: &Job, key: &str) -> Prompt {
    let prompt = for_editing(include_str!("../../../prompts/goal/executor.md"), goal);
    let prompt = with_plan(prompt.quoted("What the discoverer found", &job.discovery), job);
    with_key(prompt, key).quoted("Why an earlier attempt was taken out of the tree", &job.failed.last().join("\n"))
}

pub(super) fn repairer(goal: &Goal, job: &Job, key: &str, most: usize) -> Prompt {
    with_key(with_plan(for_editing(include_str!("../../../prompts/goal/repairer.md"), goal), job), key)
        .section("This repair", &format!("This is repair attempt {} of {most}.", job.failed.count()))
        .quoted("What each attempt so far left failing", &job.failed.history())
        .quoted("The failures to fix", &job.failed.last().join("\n"))
}

pub fn verifier(document: &GoalDocument, evidence: &Evidence) -> Prompt {
    evidence.add_to(about(VERIFIER, document))
}

pub fn reviewer(document: &GoalDocument, job: &Job, verified: &[String], patch: &str) -> Prompt {
    with_plan(about(include_str!("../../../prompts/goal/reviewer.md"), document), job)
        .quoted("What verification found", &verified.join("\n"))
        .quoted("The change", patch)
}
