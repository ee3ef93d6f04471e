//! Which branch a run with `--pr` works on, and which one it is for.

use anyhow::Result;
use regex::Regex;

use super::Destination;
use crate::git::history;
use crate::github::pulls;
use crate::model::halt::Halt;

pub const DATE: &str = "{date}";

/// The branch that the user has checked out, if GitHub has it, and otherwise the repository's default.
pub async fn base(destination: &Destination<'_>) -> Result<String> {
    if let Some(current) = destination.repository.current_branch().await?
        && destination.github.has_branch(&current).await?
    {
        return Ok(current);
    }
    Ok(destination.github.repository.default_branch.clone())
}

/// `usual` is the name that `pattern` gives for a run without `--pr`.
pub async fn branch(destination: &Destination<'_>, pattern: &str, usual: &str, base: &str) -> Result<String> {
    let name = if pattern.contains(DATE) { dated(destination, pattern, usual, base).await? } else { usual.to_owned() };
    if name == base || name == destination.github.repository.default_branch {
        let halt = Halt::bad_input(format!("--pr never pushes to {name}, which pull requests are merged into"));
        return Err(halt.hint("name another branch, or leave out --branch").into());
    }
    Ok(name)
}

async fn dated(destination: &Destination<'_>, pattern: &str, usual: &str, base: &str) -> Result<String> {
    let git = &destination.repository.git;
    let parts: Vec<String> = pattern.split(DATE).map(regex::escape).collect();
    let family = Regex::new(&format!("^{}(?:-[0-9]+)?$", parts.join("[0-9]{4}-[0-9]{2}-[0-9]{2}")))?;

    let mut open = pulls::open_from(&destination.github, &destination.head_owner).await?;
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
