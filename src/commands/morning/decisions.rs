//! Keeps what the user says in the morning for every later agent, and removes it again.

use anyhow::Result;
use serde_json::json;

use super::known::Known;
use crate::commands::options::Common;
use crate::formats::backlog::entry_key;
use crate::formats::imported::{is_on_github, source_of};
use crate::formats::pattern;
use crate::formats::plain_text::{clip, one_line};
use crate::git::records;
use crate::model::halt::Halt;
use crate::model::task::Task;
use crate::record::{Decision, Note};
use crate::views;
use crate::views::tasks::TaskRecord;

/// Keeps a decision about a task in this clone, and in the record of the task's branch, which is not pushed yet.
pub(super) async fn keep(known: &Known, record: &TaskRecord, decision: Decision) -> Result<()> {
    if decision.is_removed() {
        return Ok(());
    }
    let repository = &known.repository;
    let decision = Decision { is_foreign: is_from_outside(known, &record.task).await?, ..decision };
    let decision = repository.decisions().await?.dated(decision, repository.host.now().as_microsecond());
    repository.store.keep_decisions(std::slice::from_ref(&decision))?;
    let Some(branch) = &record.branch else { return Ok(()) };
    let Some(mut stored) = records::load(&repository.git, branch).await? else { return Ok(()) };
    stored.record.decisions.take([&decision]);
    stored.save(&repository.git).await
}

/// Keeps a decision, and pushes the record of the task's branch if a remote has that. Returns words on the push.
pub(super) async fn share(known: &Known, record: &TaskRecord, decision: Decision) -> Result<String> {
    keep(known, record, decision).await?;
    match &record.branch {
        Some(branch) => known.share_record(branch).await,
        None => Ok(String::new()),
    }
}

/// A decision quotes the task's title and question, which other people may have written.
async fn is_from_outside(known: &Known, task: &Task) -> Result<bool> {
    let has_id_of_github = task.id.as_deref().is_some_and(|id| pattern!("^(?:GH|PR)-[0-9]").is_match(id));
    let key = entry_key(&task.title);
    let says_so =
        |note: &Note| note.key == key && (note.is_foreign || note.source.as_deref().is_some_and(is_on_github));
    let records = records::all(&known.repository.git).await?;
    let is_noted = records.iter().flat_map(|stored| &stored.record.notes).any(says_so);
    Ok(has_id_of_github || is_noted || source_of(&task.text).is_some_and(is_on_github))
}

/// Removes a decision from every list that has it, and returns the exit code.
pub(super) async fn remove(common: &Common, known: &Known, id: &str) -> Result<u8> {
    let repository = &known.repository;
    let decisions = repository.decisions().await?;
    let Some(decision) = decisions.in_force().find(|decision| decision.id == id) else {
        let hint = format!("`{}` lists them", common.command_line().command("status", &[]));
        return Err(Halt::bad_input(format!("there is no {id}")).hint(hint).into());
    };
    let mark = decisions.dated(decision.removed(), repository.host.now().as_microsecond());
    repository.store.keep_decisions(std::slice::from_ref(&mark))?;
    let mut shared = String::new();
    for mut stored in records::all(&repository.git).await? {
        if stored.record.decisions.find(id).is_some() {
            stored.record.decisions.take([&mark]);
            stored.save(&repository.git).await?;
            shared = known.share_record(&stored.record.branch).await?;
        }
    }
    let message = format!("Agents are no longer told \"{}\".{shared}", clip(&one_line(&decision.words), 120));
    let message = known.secrets.mask(&message);
    views::say(&if common.json { json!({"decision": id, "message": message}).to_string() } else { message.into() });
    Ok(0)
}
