//! What must hold before a task is handed to anyone.

use anyhow::Result;

use super::context::Walk;
use super::job::Job;
use super::route::Route;
use crate::formats::document::readable;
use crate::formats::markdown;
use crate::formats::plain_text::listed;
use crate::formats::plan::{PlanTask, Style};
use crate::kernel::agent::program::is_missing_program;
use crate::kernel::session::Session;
use crate::model::halt::{Halt, HaltKind};
use crate::model::task::TaskState;
use crate::model::workflow::Workflow;
use crate::store::files;

const DECISIONS: &str = "docs/foundation/OPEN-DECISIONS.md";

pub(super) fn check(walk: &Walk, route: &Route, task: &PlanTask, begun: Option<&Job>) -> Result<(), Halt> {
    if begun.is_some_and(Job::is_landing) {
        return Ok(());
    }
    let id = &task.id;
    let is_template = route.plan.style == Style::Template;
    if is_template && walk.options.needs_foundation {
        check_foundation(walk)?;
    }
    let was_cleared = begun.is_some_and(|job| job.task.human_gate == task.human_gate);
    if let Some(gate) = &task.human_gate
        && !was_cleared
        && !is_cleared(walk, task)
    {
        return Err(
            Halt::needs_person(format!("{id} has a human gate:\n{gate}")).hint(clear_advice(&walk.session, task))
        );
    }
    let lacks =
        |what: &str| Halt::needs_person(format!("{id} {what}")).hint(format!("write them in {}", walk.options.plan));
    if task.criteria.is_empty() {
        return Err(lacks("has no acceptance criteria"));
    }
    if is_template && task.is_ai && !task.has_eval_criteria {
        return Err(lacks("is an AI task and has no eval criteria"));
    }
    if let Some(dropped) = task.depends_on.iter().find(|id| route.dropped.contains(id)) {
        let again = walk.session.settings.command_line().again(Workflow::Walk, &["--from", dropped]);
        return Err(Halt::needs_person(format!("{id} depends on {dropped}, which you dropped"))
            .hint(format!("correct `Depends on`, or have that done again with `{again}`")));
    }
    // Other styles write prose in this field, which names no task to wait for.
    let is_open = |id: &&String| !route.is_done(id) && (is_template || route.plan.position(id).is_some());
    match listed(task.depends_on.iter().filter(is_open)).as_str() {
        "" => Ok(()),
        open => Err(Halt::needs_person(format!("{id} depends on work that is not done: {open}"))
            .hint("walk that first with --from, or correct `Depends on`")),
    }
}

pub(super) fn is_cleared(walk: &Walk, task: &PlanTask) -> bool {
    walk.options.cleared_gates.iter().any(|id| task.is_called(id))
}

fn check_foundation(walk: &Walk) -> Result<(), Halt> {
    let file = |path| walk.session.repository.git.file(path);
    let missing = ["README.md", DECISIONS].into_iter().filter(|path| !file(path).is_file());
    let mut open: Vec<String> = missing.map(|path| format!("{path} is missing")).collect();
    let decisions = files::read_document(&file(DECISIONS), files::TASK_FILE_LIMIT)?.unwrap_or_default();
    for line in markdown::lines(&decisions.text) {
        if let Some(checkbox) = line.checkbox()
            && checkbox.state != TaskState::Done
        {
            open.push(format!("{DECISIONS}:{}: {}", line.number, readable(checkbox.label)));
        }
    }
    if open.is_empty() {
        return Ok(());
    }
    let halt = Halt::needs_person(format!("Foundation incomplete:\n- {}", open.join("\n- ")));
    Err(halt.hint("settle what is open, or waive this with --no-foundation"))
}

pub(super) fn has_instructions(walk: &Walk) -> Result<bool> {
    Ok(!walk.session.repository.store.instructions()?.is_empty())
}

/// The walker never plans, so what the user sent with `tell` stops it, once.
pub(super) fn show_instructions(walk: &Walk) -> Result<()> {
    let instructions = walk.session.repository.store.instructions()?;
    if instructions.is_empty() {
        return Ok(());
    }
    let texts: Vec<&str> = instructions.iter().map(|instruction| instruction.text.as_str()).collect();
    let message = format!("you sent an instruction:\n{}", texts.join("\n"));
    walk.session.info(&message);
    for instruction in &instructions {
        files::remove(&instruction.path)?;
    }
    Err(Halt::needs_person(message).hint("change the plan if it calls for that, and walk again").into())
}

pub(super) fn clear_advice(session: &Session, task: &PlanTask) -> String {
    let command = session.settings.command_line().again(Workflow::Walk, &["--clear-gate", &task.id]);
    format!("once you approve, run `{command}`")
}

/// Turns an engine that cannot be started into a stop for a person. Other reasons pass through.
pub fn unable_to_dispatch(halt: Halt) -> Halt {
    if !is_missing_program(&halt) {
        return halt;
    }
    Halt { kind: HaltKind::NeedsPerson, message: format!("unable to dispatch: {}", halt.message), ..halt }
}
