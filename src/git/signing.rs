//! Commits in the user's name that need no checkout, signed if the user signs.

use std::time::Duration;

use anyhow::{Context, Result};

use super::handle::{Git, No};
use crate::host::Queried;
use crate::host::process::Spec;
use crate::model::halt::Halt;
use crate::model::ids::{CommitId, Treeish};

/// What the user's config asks of each commit.
#[derive(Clone, Copy)]
pub struct CommitRules {
    pub signs: bool,
    /// Whether the config names hooks, as git 2.54 allows beside those in the folder.
    pub has_hooks: bool,
}

impl CommitRules {
    pub async fn read(user: &Git) -> Result<Self> {
        let (signs, hooks) = tokio::try_join!(
            user.ask(&["config", "--type=bool", "commit.gpgSign"], No::Quietly),
            user.ask(&["config", "--get-regexp", r"^hook\..*\.event$"], No::Quietly),
        )?;
        Ok(Self { signs: signs.as_deref() == Some("true"), has_hooks: hooks.is_some() })
    }
}

/// A commit that no hook sees.
pub struct PlainCommit<'a> {
    pub tree: &'a Treeish,
    pub parents: &'a [&'a CommitId],
    pub message: &'a str,
    pub signs: bool,
}

impl PlainCommit<'_> {
    pub async fn make(&self, user: &Git, timeout: Option<Duration>) -> Result<CommitId> {
        let tree = format!("{}^{{tree}}", self.tree);
        let mut args = vec!["commit-tree", if self.signs { "--gpg-sign" } else { "--no-gpg-sign" }, &tree];
        args.extend(self.parents.iter().flat_map(|parent| ["-p", parent]));
        let spec = Spec { timeout, ..user.spec(&args, Some(self.message)) };
        let problem = match user.host.query(spec.program.as_ref(), &spec).await.context("cannot run git")? {
            Queried::Answered(output) if output.status.success() => {
                return Ok(CommitId::new(String::from_utf8_lossy(&output.stdout).trim()));
            }
            Queried::Answered(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            Queried::Hung(end) => format!("it {}", end.words()),
        };
        user.host.interrupt.check()?;
        let what = if self.signs { "sign" } else { "write it" };
        let halt = Halt::failed(format!("nothing was committed: git cannot {what}\n{problem}"));
        Err(halt.hint("the work is kept; mend this and run the same command again").into())
    }
}

/// Makes a commit from the sandbox, where there is no key, again with the user's signature.
pub async fn signed(user: &Git, commit: &CommitId, parent: &CommitId, timeout: Option<Duration>) -> Result<CommitId> {
    let message = &user.message_of(commit).await?;
    PlainCommit { tree: &commit.tree(), parents: &[parent], message, signs: true }.make(user, timeout).await
}
