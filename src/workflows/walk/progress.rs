//! What the walk tells the user: its opening lines, each new phase, and the closing report.

use anyhow::Result;

use super::context::Walk;
use super::preflight::unable_to_dispatch;
use super::work_log;
use crate::formats::plain_text::{clip, counted, listed, one_line};
use crate::formats::plan::PlanTask;
use crate::model::halt::{Halt, HaltKind};
use crate::model::proof::grades_in_words;

/// The opening line gives the number of open tasks when there are more than this.
const FEW_TASKS: usize = 10;

pub(super) fn announce(walk: &Walk) {
    let route = walk.route.borrow();
    if let Some(first) = route.ahead().next() {
        let open = route.ahead().count();
        let count =
            if open > FEW_TASKS { format!(" {open} open tasks in {}", walk.options.plan) } else { String::new() };
        let title = one_line(&first.title);
        walk.say(format!("Starting at {} — {}.{count}", first.id, title.trim_end_matches('.')));
    }
    for warning in &route.warnings {
        walk.session.warn(warning);
    }
    walk.session.info(match &walk.options.until {
        Some(condition) => format!("an evaluator ends this walk once this holds: {condition}"),
        None => "this walk is self-stop only: no --until condition was given".into(),
    });
}

pub(super) fn enter_phase(walk: &Walk, task: &PlanTask) {
    let before = walk.phase.replace(task.phase.clone()).or_else(|| walk.route.borrow().phase_before(task));
    if let Some(phase) = task.phase.as_ref().filter(|phase| Some(*phase) != before.as_ref()) {
        walk.say(format!("Entering {phase}"));
    }
}

/// The closing report has four lines at most, so a longer reason and the grades are shown before it.
pub(super) fn close(walk: &Walk, halt: Option<Halt>) -> Result<String> {
    let halt = halt.map(unable_to_dispatch).or(walk.stop.take().filter(|stop| stop.kind != HaltKind::Cap));
    let route = walk.route.borrow();
    let (done, all) = route.progress();
    if let Some(halt) = &halt
        && halt.message.split_once('\n').is_some_and(|(_, rest)| !rest.is_empty())
    {
        walk.say(halt.message.clone());
    }
    let grades = grades_in_words(&walk.session.ledger().grades);
    let grades = if grades.is_empty() { grades } else { format!("; {grades}") };
    let why = halt.as_ref().map(in_one_line);
    let next = match (route.ahead().next(), why) {
        (Some(task), Some(why)) => format!("{} — {}. Stopped: {why}", task.id, clip(&one_line(&task.title), 80)),
        (_, Some(why)) => format!("none. Stopped: {why}"),
        _ if done < all => format!("none. Passed over: {}", listed(route.passed_over())),
        _ if !route.dropped.is_empty() => format!("none. Dropped: {}", listed(&route.dropped)),
        _ => "none. The plan is complete".into(),
    };
    let logs = walk.session.settings.command_line().command("logs", &[&walk.session.run.id]);
    walk.session.closing.replace(vec![
        format!(
            "Completed: {} in this run, {done} of {all} in all{grades}",
            counted(walk.session.ledger().tasks_done, "task")
        ),
        format!("Remaining: {}", counted(all - done, "task")),
        format!("Next: {next}"),
        format!("Log: {}, and `{logs}`", work_log::PATH),
    ]);
    match halt {
        Some(halt) => Err(halt.into()),
        None => Ok(format!("{done} of {} done", counted(all, "task"))),
    }
}

/// Returns the first line of the reason, followed by the hint.
fn in_one_line(halt: &Halt) -> String {
    let first_line = halt.message.split('\n').next().unwrap_or_default();
    let hint = halt.hint.as_ref().map_or(String::new(), |hint| format!("; {hint}"));
    format!("{}{hint}", one_line(first_line.trim_end_matches([':', '.'])))
}
