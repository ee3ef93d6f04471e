//! `agentic-loop merge`.

use anyhow::Result;

use super::errand::Errand;
use crate::commands::confinement::Confinement;
use crate::commands::options::Common;
use crate::config::Settings;
use crate::formats::plain_text::listed;
use crate::git::{history, records, shared_records};
use crate::kernel::checkout::branch;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::workflow::Workflow;
use crate::record::{BranchRecord, NoteState, family};
use crate::views;
use crate::workflows::own_branch::{merge, opening, stock};
use crate::workflows::pull_request::Destination;

const EXAMPLES: &str = "\
Examples:
  agentic-loop merge
  agentic-loop merge night";

/// Put the kept tasks of the loop's branch on the one that you have checked out
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The loop's branch; it needs no naming if only one has work
    branch: Option<String>,
    #[command(flatten)]
    confinement: Confinement,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    merge_branch(common, args.branch.as_deref(), args.confinement).await
}

/// Returns the exit code.
pub(super) async fn merge_branch(common: &Common, named: Option<&str>, confinement: Confinement) -> Result<u8> {
    let (repository, settings) = common.project_without_agent(common.overrides()?).await?;
    let name = match named.filter(|name| !name.contains("{date}")) {
        Some(name) => name.to_owned(),
        None => the_one_with_work(&repository, named).await?,
    };
    check_is_the_loops(&repository, &settings, &name).await?;
    if let Some(address) = open_pull_request(&repository, &settings, &name).await? {
        let halt = Halt::needs_person(format!("{name} has an open pull request: {address}"));
        return Err(halt.hint("merge it there, and the next run starts afresh").into());
    }
    let errand = Errand { common, repository: &repository, workflow: Workflow::Merge, branch: None, confinement };
    errand.run(async |session| merge::run(session, &name).await).await
}

/// The branches that hold something to merge. Of those with dates in one pattern, only the newest counts.
pub(super) async fn with_work(repository: &Repository) -> Result<Vec<String>> {
    let git = &repository.git;
    let records: Vec<BranchRecord> = records::all(git).await?.into_iter().map(|stored| stored.record).collect();
    let mut names: Vec<String> = records.iter().map(|record| record.branch.clone()).collect();
    names.extend(
        repository.store.runs()?.iter().filter_map(|run| run.checkpoint.ledger.own_branch().map(str::to_owned)),
    );
    names.retain(|name| records.iter().all(|record| !record.earlier.contains(name)));
    names.sort_by(|left, right| right.cmp(left));
    let mut found: Vec<String> = Vec::new();
    for name in names {
        let Some(tip) = repository.find_tip(&name).await? else { continue };
        let notes = records.iter().filter(|record| record.branch == name).flat_map(|record| &record.notes);
        let has_finished =
            notes.into_iter().any(|note| note.state != NoteState::Waiting && !note.is_merged && !note.has_left);
        let is_new = found.iter().all(|other| family(other) != family(&name));
        if is_new && (has_finished || !git.is_ancestor(&tip, &repository.head().await?).await?) {
            found.push(name);
        }
    }
    Ok(found)
}

async fn the_one_with_work(repository: &Repository, pattern: Option<&str>) -> Result<String> {
    let mut names = with_work(repository).await?;
    names.retain(|name| pattern.is_none_or(|pattern| family(name) == family(pattern)));
    match &names[..] {
        [only] => Ok(only.clone()),
        [] => Err(Halt::bad_input("no branch of the loop's own has anything to merge")
            .hint("if the night ran in another clone, fetch and name its branch")
            .into()),
        several => {
            Err(Halt::bad_input(format!("several branches have work: {}", listed(several))).hint("name one").into())
        }
    }
}

async fn check_is_the_loops(repository: &Repository, settings: &Settings, name: &str) -> Result<()> {
    let (git, remote) = (&repository.git, &settings.commits.remote);
    if repository.current_branch().await?.as_deref() == Some(name) {
        let halt = Halt::bad_input(format!("{name} is checked out, so there is nothing to merge it into"));
        return Err(halt.hint("switch to the branch that is to get its work").into());
    }
    branch::check_own(repository, name).await?;
    let is_here = repository.find_tip(name).await?.is_some();
    let Some(tip) = stock::tip_of(repository, settings, name).await? else {
        return Err(Halt::bad_input(format!("there is no branch {name}"))
            .hint("check its name, or run `git fetch`")
            .into());
    };
    if !is_here && shared_records::fetch(git, remote).await.is_ok() {
        shared_records::take_in(git, remote, name, &settings.backlog.path).await?;
    }
    let was_used = repository.store.runs()?.iter().any(|run| run.checkpoint.ledger.own_branch() == Some(name));
    if !was_used
        && records::id_of(git, name).await?.is_none()
        && history::loop_commits(git, &[&tip, "^HEAD"]).await?.is_empty()
    {
        return Err(Halt::bad_input(format!("{name} has no work of the loop's")).hint("merge it with git").into());
    }
    opening::make_from_remote(repository, remote, name).await.map(drop)
}

/// Only a branch that was pushed can have one, so no other needs `gh`.
async fn open_pull_request(repository: &Repository, settings: &Settings, name: &str) -> Result<Option<String>> {
    let runs = repository.store.runs()?;
    let had_one = runs
        .iter()
        .any(|run| run.checkpoint.ledger.own_branch() == Some(name) && run.checkpoint.ledger.pull_request.is_some());
    if !had_one && !records::load(&repository.git, name).await?.is_some_and(|stored| stored.record.is_pushed) {
        return Ok(None);
    }
    let pulls = Destination::find(repository, settings, views::warn).await?.pulls_of(name).await?;
    Ok(pulls.into_iter().find(|pull| pull.is_open()).map(|pull| pull.html_url))
}
