//! One task in words or as JSON: what was asked, what came of it, and how the agents went about it.

use anyhow::Result;
use serde_json::{Value, json};

use super::record::{CallRecord, State, TaskRecord};
use crate::formats::duration::seconds_in_words;
use crate::formats::plain_text::{counted, one_line, without_size};
use crate::formats::{reopening, task_command};
use crate::git::{Git, Patch, PatchPlan, short};
use crate::model::command_line::CommandLine;
use crate::model::proof::Grade;
use crate::model::remarks::BlockReason;
use crate::store::transcripts::{self, Kind, TranscriptEntry};
use crate::views::wording;

const LARGEST_DIFF: usize = 1 << 20;
const MOST_EVIDENCE: usize = 12;

/// The task's commits, or else its parked draft.
pub async fn patches(git: &Git, record: &TaskRecord) -> Result<Vec<Patch>> {
    let mut commits: Vec<String> = record.commits().iter().map(ToString::to_string).collect();
    if let Some(draft) = draft(record) {
        commits.extend(git.resolve(draft).await?);
    }
    let bookkeeping = record.bookkeeping.as_deref().unwrap_or_default();
    let found = record.proof.as_ref().map(|proof| proof.findings.as_slice()).unwrap_or_default();
    let findings = commits.iter().map(|commit| (commit.as_str(), found)).collect();
    let mut patches = git.patches(&commits, &PatchPlan { most_bytes: LARGEST_DIFF, bookkeeping, findings }).await?;
    for patch in &mut patches {
        leave_out(bookkeeping, patch);
    }
    Ok(patches)
}

/// The tick in the backlog is no part of the work.
fn leave_out(paths: &[String], patch: &mut Patch) {
    let mut is_left_out = false;
    patch.lines.retain(|line| {
        if let Some(names) = line.strip_prefix("diff --git ") {
            is_left_out = paths.iter().any(|path| names == format!("{path} {path}"));
        }
        !is_left_out
    });
}

fn draft(record: &TaskRecord) -> Option<&str> {
    record.blocker.as_ref().filter(|_| !record.state.has_landed())?.draft.as_deref()
}

/// Why it is blocked, or was dropped.
fn reason(record: &TaskRecord) -> Option<&str> {
    let reason = match record.state {
        State::Dropped => &record.dropped.as_ref()?.why,
        State::Blocked | State::Answered => &record.blocker.as_ref()?.reason,
        _ => return None,
    };
    (!reason.is_empty()).then_some(reason)
}

/// All but the diff and the transcripts.
pub fn overview(record: &TaskRecord, patches: &[Patch]) -> String {
    let mut page = format!("{}\n", without_size(&record.task.title));
    let mut row = |label: &str, lines: &str| {
        for (index, line) in lines.lines().enumerate() {
            page += format!("  {:<9} {line}", if index == 0 { label } else { "" }).trim_end();
            page.push('\n');
        }
    };
    row("State", &state(record));
    match reason(record).map(BlockReason::read) {
        Some(BlockReason::Question(question)) => row("Question", &question),
        Some(BlockReason::GivenUp(reason)) => row("Why", &reason),
        None => {}
    }
    // An entry of one line says no more than the title.
    let (asked, _) = reopening::split_at_blocker(&record.task.text);
    if asked.trim().contains('\n') {
        row("Asked", asked);
    }
    for patch in patches {
        let size = format!("(+{} −{})", patch.added, patch.removed);
        match draft(record) {
            Some(draft) => row("Draft", &format!("{draft} {size}")),
            None => row("Commit", &format!("{} {} {size}", short(&patch.commit), patch.subject)),
        }
    }
    if let Some(proof) = &record.proof {
        row("Proof", &format!("{}: {}\n{}", proof.grade, meaning(proof.grade), proof.findings.join("\n")));
        row("Unchecked", &proof.unchecked.join("\n"));
    }
    row("Evidence", &record.evidence[record.evidence.len().saturating_sub(MOST_EVIDENCE)..].join("\n"));
    row("Assumed", &record.assumed.join("\n"));
    row("Reviewer", &record.reviewer_notes.join("\n"));
    row("Cost", &cost(record));
    page.trim_end().to_owned()
}

fn state(record: &TaskRecord) -> String {
    let mut words = record.state.name().to_owned();
    if let Some(dropped) = &record.dropped {
        words += &format!("{}{}", dropped.by(), if dropped.is_redone { ", to be done again" } else { "" });
    }
    words.extend(record.branch.as_ref().map(|branch| format!(", on the branch {branch}")));
    words.extend(record.runs.last().map(|run| format!(" ({} {run})", record.workflow)));
    words
}

fn meaning(grade: Grade) -> &'static str {
    match grade {
        Grade::Proven => "the earlier tests stand, and a new one fails without the change",
        Grade::Green => "the earlier tests stand, but no test shows the change",
        Grade::Unchecked => "no test gate ran",
        Grade::Flagged => "it removes, skips or changes earlier tests, or loosens a gate",
        Grade::NoChange => "only the bookkeeping changed",
    }
}

fn cost(record: &TaskRecord) -> String {
    let without_cost = record.calls.iter().filter(|call| call.is_unpriced).count();
    let Some(spend) = wording::spend(record.usage.cost_usd, without_cost as u64) else { return String::new() };
    // The row's label says so already.
    let spend = spend.strip_prefix("cost ").unwrap_or(&spend);
    let seconds = record.calls.iter().map(|call| call.seconds).sum();
    let tokens =
        if record.usage.tokens > 0 { format!(", {}", wording::tokens(record.usage.tokens)) } else { String::new() };
    format!("{spend}{tokens}, {} in {}", counted(record.calls.len(), "call"), seconds_in_words(seconds))
}

/// The command that the task waits for, if any.
pub fn next_command(record: &TaskRecord, command_line: &CommandLine) -> Option<String> {
    let answer = command_line.on_task("answer", &task_command::name_of(&record.task));
    (record.state == State::Blocked).then(|| format!("  {:<9} {answer}", "Next"))
}

pub fn diff(patches: &[Patch]) -> String {
    let mut lines = Vec::new();
    for patch in patches {
        lines.extend(patch.lines.iter().cloned());
        if patch.lines_left_out > 0 {
            lines.push(format!(
                "({} more; see `git show {}`)",
                counted(patch.lines_left_out, "line"),
                short(&patch.commit)
            ));
        }
    }
    lines.join("\n")
}

fn entries(call: &CallRecord) -> Result<Vec<TranscriptEntry>> {
    call.transcript.as_deref().map_or(Ok(Vec::new()), transcripts::read)
}

/// Every call in turn. All that an agent wrote is indented, so that it cannot pass for a heading.
pub fn transcripts(record: &TaskRecord) -> Result<String> {
    if record.calls.is_empty() {
        return Ok("No call is on record for this task.".into());
    }
    let mut lines = Vec::new();
    for (index, call) in record.calls.iter().enumerate() {
        let mut facts = vec![call.engine.to_string()];
        facts.extend(call.model.clone());
        facts.push(seconds_in_words(call.seconds));
        facts.extend(call.cost_usd.map(wording::dollars));
        facts.extend(call.session.as_ref().map(|session| format!("session {}", one_line(session))));
        lines.push(format!("=== Call {} of {}: {} ({})", index + 1, record.calls.len(), call.role, facts.join(", ")));
        let mut entries = entries(call)?;
        if entries.is_empty() {
            lines.push("The transcript is no longer kept.".into());
            entries.push(TranscriptEntry { kind: Kind::Reply, tool: None, text: call.message.clone() });
        }
        let mut previous = None;
        for entry in without_repeated_reply(entries) {
            // An engine that prints plain text gives an entry for each line.
            if previous != Some(entry.kind) || !matches!(entry.kind, Kind::Text | Kind::Notice) {
                lines.push(heading(&entry));
            }
            previous = Some(entry.kind);
            lines.extend(entry.text.lines().map(|line| format!("    {line}").trim_end().to_owned()));
        }
        lines.push(String::new());
    }
    Ok(lines.join("\n").trim_end().to_owned())
}

/// The reply is usually the last thing that the agent said.
fn without_repeated_reply(mut entries: Vec<TranscriptEntry>) -> Vec<TranscriptEntry> {
    if let Some(last) = entries.iter().rposition(|entry| entry.kind == Kind::Text)
        && entries.last().is_some_and(|reply| reply.kind == Kind::Reply && reply.text == entries[last].text)
    {
        entries.remove(last);
    }
    entries
}

fn heading(entry: &TranscriptEntry) -> String {
    let words = match entry.kind {
        Kind::RolePrompt => "role prompt",
        Kind::Prompt => "prompt",
        Kind::Text => "agent",
        Kind::ToolCall => "tool call",
        Kind::ToolResult => "result",
        Kind::ToolError => "tool error",
        Kind::Reply => "reply",
        Kind::Failure => "failure",
        Kind::Notice => "notice",
    };
    format!("--- {words}{}", entry.tool.as_ref().map_or(String::new(), |tool| format!(": {}", one_line(tool))))
}

pub fn json(record: &TaskRecord, patches: &[Patch], has_entries: bool) -> Result<Value> {
    let calls = record.calls.iter().map(|call| call_json(call, has_entries)).collect::<Result<Vec<_>>>()?;
    Ok(json!({
        "title": record.task.title,
        "id": record.task.id,
        "state": record.state,
        "asked": record.task.text,
        "reason": reason(record),
        "workflow": record.workflow,
        "runs": record.runs,
        "branch": record.branch,
        "commit": record.commits().last(),
        "droppedBy": record.dropped.as_ref().and_then(|dropped| dropped.commit.as_ref()),
        "draft": draft(record),
        "proof": record.proof,
        "evidence": record.evidence,
        "assumed": record.assumed,
        "reviewerNotes": record.reviewer_notes,
        "costUsd": record.usage.cost_usd,
        "tokens": record.usage.tokens,
        "calls": calls,
        "diff": diff(patches),
    }))
}

fn call_json(call: &CallRecord, has_entries: bool) -> Result<Value> {
    let entries = entries(call)?;
    let text_of = |kind| entries.iter().find(|entry| entry.kind == kind).map(|entry| &entry.text);
    let mut value = json!({
        "role": call.role,
        "engine": call.engine,
        "model": call.model,
        "session": call.session,
        "seconds": call.seconds,
        "costUsd": call.cost_usd,
        "prompt": text_of(Kind::Prompt),
        "reply": text_of(Kind::Reply).unwrap_or(&call.message),
        "transcript": call.transcript.as_ref().map(|path| path.display().to_string()),
    });
    if has_entries {
        value["entries"] = json!(entries);
    }
    Ok(value)
}
