//! What runs beside a workflow, and how its end is recorded.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;

use super::{Session, budget, recap, refusals, waiting};
use crate::formats::plain_text::{clip, one_line};
use crate::git::short;
use crate::model::event::{Ending, Event, EventScope};
use crate::model::focus::FocusState;
use crate::model::halt::{Halt, HaltKind};
use crate::model::workflow::RunState;
use crate::store::files;

/// An ending quotes so many characters of the focus.
const LONGEST_FOCUS: usize = 200;
const TICK: Duration = Duration::from_millis(400);
/// A flush holds up the whole file system for a moment, and a journal that lags loses no work.
const TICKS_BETWEEN_FLUSHES: u64 = 10;
/// A run that waits or is paused has little to record.
const TICKS_BETWEEN_IDLE_CHECKPOINTS: u64 = 150;

/// Obeys `stop` and the time cap, and keeps the time spent and the journal on disk.
pub async fn attend(session: &Session) -> Infallible {
    let mut ticks: u64 = 0;
    loop {
        tokio::time::sleep(TICK).await;
        ticks += 1;
        session.time_asleep();
        waiting::obey_stop(session);
        if let Err(cap) = budget::check_overtime(session) {
            session.host().interrupt.stop_with(cap);
        }
        let is_running = session.state() == RunState::Running;
        if ticks.is_multiple_of(if is_running { TICKS_BETWEEN_FLUSHES } else { TICKS_BETWEEN_IDLE_CHECKPOINTS }) {
            // The workflow's own next checkpoint reports a journal that cannot be written.
            let _ = session.update(|_| {});
        }
        if ticks.is_multiple_of(TICKS_BETWEEN_FLUSHES)
            && let Some(file) = session.journal.borrow_mut().unsynced()
        {
            tokio::task::spawn_blocking(move || file.sync_data());
        }
    }
}

/// Says how a run with this result ends, and in which state that leaves it.
pub async fn ending(session: &Session, result: &Result<String>) -> (Ending, RunState) {
    refusals::announce(session);
    let ledger = session.ledger().clone();
    let focus = ledger.focus_state();
    let quota = ledger.windows(session.host().now());
    // A focus asks a run to finish, and not only to work up to a cap.
    let is_cap_success = session.workflow.cap_is_success() && focus != Some(FocusState::Unmet);
    let (exit_code, state, reason, hint) = match result.as_ref().map_err(Halt::of) {
        Ok(reason) => (0, RunState::Finished, reason.clone(), None),
        Err(Halt { kind, message, hint }) => match kind {
            HaltKind::Cap if is_cap_success => (0, RunState::Finished, message, hint),
            HaltKind::Cap => (kind.exit_code(), RunState::Finished, message, hint),
            HaltKind::Interrupted(_) => (kind.exit_code(), RunState::Interrupted, message, hint),
            _ => (kind.exit_code(), RunState::Failed, message, hint),
        },
    };
    let tip = session.repository.tip_of(ledger.branch.as_deref()).await.ok();
    let branch = ledger.own_branch().map(str::to_owned);
    let command_line = ledger.command_line();
    let answer_commands = ledger.unanswered.iter().map(|name| command_line.on_task("answer", name)).collect();
    let can_be_merged = ledger.standing.as_ref().is_some_and(|it| it.has_work && it.behind == 0);
    let merge_command = (can_be_merged && !command_line.opens_pull_request).then(|| command_line.merge());
    let range = ledger.base.zip(tip).filter(|(base, tip)| base != tip);
    let recap::ForTheUser { questions, reviewer_notes } = recap::for_the_user(&session.run);
    let ending = Ending {
        exit_code,
        reason,
        hint,
        focus,
        focus_text: ledger.focus.map(|text| clip(&one_line(&text), LONGEST_FOCUS).into_owned()),
        focus_evidence: ledger.focus_verdict.and_then(|verdict| verdict.evidence),
        tasks_done: ledger.tasks_done,
        tasks_unchanged: ledger.tasks_only_ticked,
        grades: ledger.grades,
        branch,
        base: ledger.standing.map(Box::new),
        merge_command,
        pull_request: ledger.pull_request,
        comments_left_out: ledger.comments_left_out,
        tasks_blocked: ledger.tasks_blocked,
        tasks_given_up: ledger.tasks_given_up,
        not_started: ledger.not_started,
        unanswered: ledger.unanswered,
        answer_commands,
        questions,
        reviewer_notes,
        refused_hosts: ledger.refused_hosts,
        cost_usd: ledger.usage.cost_usd,
        calls_without_cost: ledger.calls_without_cost,
        tokens: ledger.usage.tokens,
        is_lower_bound: ledger.is_usage_lower_bound,
        quota,
        seconds: session.active_time().as_secs_f64(),
        range: range.map(|(base, tip)| format!("{}..{}", short(&base), short(&tip))),
        closing: session.closing.borrow().clone(),
    };
    (ending, state)
}

/// Records and announces how the run ended, and returns the exit code.
pub async fn finish(session: &Session, result: Result<String>) -> u8 {
    let (ending, state) = ending(session, &result).await;
    let exit_code = ending.exit_code;
    session.emit(&EventScope::default(), Event::RunFinished(Box::new(ending)));
    // The exit code stands whether or not the disk takes these.
    let _ = session.update(|checkpoint| {
        checkpoint.state = state;
        checkpoint.ledger.waiting_until = None;
    });
    let _ = files::remove(&session.run.scratch());
    exit_code
}
