//! The push at the end of a run.

use std::time::Duration;

use anyhow::Result;

use crate::config::Settings;
use crate::formats::plain_text::{clip_start, printable};
use crate::git::{Push, history};
use crate::host::process::quote;
use crate::kernel::checkout::shared_branch::SharedBranch;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;

/// They are for a remote that is away for a moment.
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];

pub struct Pushed {
    /// The branch's last commit that the remote now has from this push.
    pub tip: Option<CommitId>,
    /// Why that is not the branch's tip.
    pub failure: Option<Halt>,
}

/// Whether the branch has a commit of the loop's that the base lacked when it was last fetched.
pub async fn has_unmerged_work(
    repository: &Repository,
    settings: &Settings,
    branch: &SharedBranch<'_>,
) -> Result<bool> {
    let base =
        format!("refs/remotes/{}/{}", settings.commits.remote, settings.commits.base.as_deref().unwrap_or("HEAD"));
    let base = repository.git.resolve(&base).await?.unwrap_or("HEAD".into());
    Ok(!history::loop_commits(&repository.git, &[&branch.tip().await?, &format!("^{base}")]).await?.is_empty())
}

/// `start` is a commit below the run's work.
pub async fn push(
    repository: &Repository,
    settings: &Settings,
    branch: &SharedBranch<'_>,
    start: &CommitId,
) -> Result<Pushed> {
    let tip = branch.tip().await?;
    let mut pauses = PAUSES.iter();
    let output = loop {
        let Push::Refused(output) = branch.push(&tip).await? else {
            return Ok(Pushed { tip: Some(tip), failure: None });
        };
        // A remote that has answered with a refusal would only repeat it.
        match pauses.next().filter(|_| !output.contains("rejected]")) {
            Some(pause) => repository.host.sleep_until(repository.host.after(*pause)).await?,
            None => break output,
        }
    };

    let mut pushed = Pushed { tip: None, failure: Some(refusal(settings, branch.name, &output)) };
    if let Some(part) = branch.before_first_workflow(start).await?
        && let Push::Accepted = branch.push(&part).await?
    {
        pushed.tip = Some(part);
    }
    Ok(pushed)
}

fn refusal(settings: &Settings, name: &str, output: &str) -> Halt {
    let remote = &settings.commits.remote;
    let said: Vec<&str> = output.lines().filter(|line| !line.starts_with("hint:")).collect();
    let said = printable(said.join("\n").trim()).into_owned();
    let command = format!("git push {} {}", quote(remote), quote(name));
    Halt::needs_person(format!("cannot push {name} to {remote}:\n{}", clip_start(&said, 1000)))
        .hint(format!("the commits are kept on that branch; push them with `{command}`, or run the same command again"))
}
