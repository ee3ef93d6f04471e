//! Which branch a run with `--pr` works on, and which one it is for.

use anyhow::Result;
use regex::Regex;

use super::Destination;
use crate::git::history;
use crate::github::pulls::{self, PullRequest};
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::record::BranchRecord;
use crate::workflows::own_branch::{opening, stock};

const DATE: &str = "{date}";

/// The fields are those of the same names in `Commits`.
pub struct Chosen {
    pub name: String,
    pub base: String,
    pub carries_on: Option<String>,
    pub merged_head: Option<CommitId>,
    pub remembered: Option<BranchRecord>,
}

/// `usual` is the name that `pattern` gives for a run without `--pr`.
pub async fn choose(destination: &Destination<'_>, pattern: &str, usual: &str) -> Result<Chosen> {
    let Destination { repository, settings, github, .. } = destination;
    let stated = settings.commits.base.clone();
    if let Some(stated) = &stated
        && !github.has_branch(stated).await?
    {
        let halt = Halt::bad_input(format!("{} has no branch {stated} to merge into", github.repository.full_name));
        return Err(halt.hint("push it, or name another base").into());
    }
    let usual_base = if let Some(stated) = stated.clone() { stated } else { usual_base(destination).await? };
    let name =
        if pattern.contains(DATE) { dated(destination, pattern, usual, &usual_base).await? } else { usual.to_owned() };
    if name == usual_base || [&github.repository, github.pushed_to()].iter().any(|it| name == it.default_branch) {
        let halt = Halt::bad_input(format!("--pr never pushes to {name}, which pull requests are merged into"));
        return Err(halt.hint("name another branch, or leave out --branch").into());
    }
    let remembered = opening::remembered(repository, settings, &name).await?;
    let exists = stock::tip_of(repository, settings, &name).await?.is_some();
    let own_pulls = destination.pulls_of(&name).await?;
    let mut base = usual_base;
    if let Some(pull) = own_pulls.iter().find(|pull| pull.is_open()) {
        base.clone_from(&pull.base.branch);
    } else if let Some(known) =
        remembered.as_ref().and_then(|it| it.base.as_ref()).filter(|_| exists && stated.is_none())
        && repository.git.is_branch_name(known).await?
        && github.has_branch(known).await?
    {
        base.clone_from(known);
    }
    let mut carries_on =
        opening::last_night(repository, settings, &name, remembered.as_ref()).await?.filter(|_| !exists);
    let earlier = carries_on.as_ref().or(remembered.as_ref().map(|it| &it.branch)).filter(|it| !exists && **it != name);
    let pulls = if let Some(earlier) = earlier { destination.pulls_of(earlier).await? } else { own_pulls };
    let merged_head = merged_head(destination, &pulls, &base).await?;
    // Of a night whose pull request is over, only what came after its merge is carried on.
    if let Some(earlier) = carries_on.clone().filter(|_| !pulls.is_empty() && !pulls.iter().any(PullRequest::is_open)) {
        let tip = stock::tip_of(repository, settings, &earlier).await?;
        let has_more = match tip.as_ref().zip(merged_head.as_ref()) {
            Some((tip, head)) => !repository.git.is_ancestor(tip, head).await?,
            None => false,
        };
        carries_on = has_more.then_some(earlier);
    }
    Ok(Chosen { name, base, carries_on, merged_head, remembered })
}

/// The branch that the user has checked out, if GitHub has it, and otherwise the repository's default.
async fn usual_base(destination: &Destination<'_>) -> Result<String> {
    if let Some(current) = destination.repository.current_branch().await?
        && destination.github.has_branch(&current).await?
    {
        return Ok(current);
    }
    Ok(destination.github.repository.default_branch.clone())
}

/// People may have added to a pull request just before they squashed it, and then only GitHub can tell that it is merged.
async fn merged_head(destination: &Destination<'_>, pulls: &[PullRequest], base: &str) -> Result<Option<CommitId>> {
    let git = &destination.repository.git;
    let merged = pulls.first().filter(|pull| pull.is_merged() && pull.base.branch == base);
    let Some(pull) = merged else { return Ok(None) };
    if !git.has_commit(&pull.head.sha).await? {
        // Its branch may be deleted. Without the commit, the content has to tell.
        let _ = git.fetch_mapping(&destination.base_remote().source, &format!("refs/pull/{}/head", pull.number)).await;
    }
    Ok(git.has_commit(&pull.head.sha).await?.then(|| CommitId::new(&pull.head.sha)))
}

async fn dated(destination: &Destination<'_>, pattern: &str, usual: &str, base: &str) -> Result<String> {
    let git = &destination.repository.git;
    let parts: Vec<String> = pattern.split(DATE).map(regex::escape).collect();
    let family = Regex::new(&format!("^{}(?:-[0-9]+)?$", parts.join("[0-9]{4}-[0-9]{2}-[0-9]{2}")))?;

    let mut open = pulls::all_open(&destination.github).await?;
    open.retain(|pull| family.is_match(&pull.head.branch));
    if let Some(pull) = open.iter().find(|pull| pull.base.branch == base).or(open.first()) {
        return Ok(pull.head.branch.clone());
    }

    // A night whose push failed has left work that no pull request has shown yet.
    let branches = git.branches_here_and_on(destination.remote()).await?;
    let newest = branches.iter().filter(|(name, _)| family.is_match(name)).max_by_key(|(name, _)| name);
    if let Some((name, _)) = newest
        && destination.pulls_of(name).await?.is_empty()
    {
        for (_, tip) in branches.iter().filter(|(other, _)| other == name) {
            if !history::loop_commits(git, &[tip, "^HEAD"]).await?.is_empty() {
                return Ok(name.clone());
            }
        }
    }

    // A pull request that was merged or closed today has used up the day's name.
    let mut name = usual.to_owned();
    let mut number = 1;
    while !destination.pulls_of(&name).await?.is_empty() {
        number += 1;
        name = format!("{usual}-{number}");
    }
    Ok(name)
}
