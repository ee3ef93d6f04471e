//! Making and finding commits.

use std::time::Duration;

use anyhow::Result;

use super::handle::{Git, No, OWN_REFLOG_ACTION};
use crate::formats::pattern;
use crate::host::process::Captured;
use crate::model::ids::{CommitId, Treeish};

/// It holds the key of the backlog entry that a commit completes.
pub const ENTRY_TRAILER: &str = "Agentic-Entry";
pub const PROOF_TRAILER: &str = "Agentic-Proof";
pub const STEP_TRAILER: &str = "Agentic-Step";
pub const TASK_TRAILER: &str = "Agentic-Task";

/// The commit that one piece of work became.
#[derive(Clone, Debug)]
pub struct StepCommit {
    pub id: CommitId,
    pub subject: String,
}

impl Git {
    /// Commits the index, with the user's hooks and signing.
    pub async fn commit(&self, message: &str, timeout: Option<Duration>) -> Result<Captured> {
        let args = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"];
        let mut git = self.with_environment([("GIT_REFLOG_ACTION".into(), OWN_REFLOG_ACTION.into())]);
        if self.is_sandboxed() {
            // The keys are hidden there. See `signing`.
            git = git.with_setting("commit.gpgSign=false");
        }
        git.supervise(&args, Some(message), timeout).await
    }

    pub(super) fn with_own_identity(&self) -> Self {
        self.with_setting("user.name=agentic-loop").with_setting("user.email=agentic-loop@localhost")
    }

    /// Makes a commit that no branch will hold: no hooks, no signature, and no need of the user's identity.
    pub async fn commit_aside(&self, tree: &Treeish, parent: &CommitId, message: &str) -> Result<CommitId> {
        let args = ["commit-tree", "--no-gpg-sign", "-p", parent, &format!("{tree}^{{tree}}")];
        let id = self.with_own_identity().feed(&args, Some(message)).await?;
        Ok(CommitId::new(id.trim()))
    }

    /// A commit that the repository no longer has is the ancestor of none.
    pub async fn is_ancestor(&self, ancestor: &CommitId, commit: &CommitId) -> Result<bool> {
        match self.ask(&["merge-base", "--is-ancestor", ancestor, commit], No::Quietly).await {
            Err(_) if !self.has_commit(ancestor).await? || !self.has_commit(commit).await? => Ok(false),
            answer => Ok(answer?.is_some()),
        }
    }

    pub async fn has_commit(&self, commit: &str) -> Result<bool> {
        Ok(self.resolve(&format!("{commit}^{{commit}}")).await?.is_some())
    }

    /// The commit after `base`, up to `tip`, that carries this step's trailer.
    pub async fn find_step(&self, base: &CommitId, tip: &CommitId, step: &str) -> Result<Option<StepCommit>> {
        let wanted = format!("--grep={STEP_TRAILER}: {step}");
        Ok(self.step_commits(&["--ignore-missing", "-1", "-F", &wanted, tip, &format!("^{base}")]).await?.pop())
    }

    /// The commits after `base` up to `tip`, oldest first, without those that a merge brought in.
    pub async fn line_of_commits(&self, base: &CommitId, tip: &CommitId) -> Result<Vec<StepCommit>> {
        self.step_commits(&["--first-parent", "--reverse", &format!("{base}..{tip}")]).await
    }

    async fn step_commits(&self, args: &[&str]) -> Result<Vec<StepCommit>> {
        let log = self.log(&[&["--format=%H %s"], args, &["--"]].concat()).await?;
        let commits = log.iter().filter_map(|record| record.split_once(' '));
        Ok(commits.map(|(id, subject)| StepCommit { id: CommitId::new(id), subject: subject.into() }).collect())
    }

    /// The newest commits after `base` up to `tip` that change any of these paths, each with its message.
    /// With no paths, all count.
    pub async fn messages_touching(
        &self,
        base: &CommitId,
        tip: &CommitId,
        paths: &[String],
        most: usize,
    ) -> Result<Vec<(CommitId, String)>> {
        let (most, paths) =
            (format!("--max-count={most}"), String::from_iter(paths.iter().map(|it| format!("{it}\n"))));
        let args = ["--literal-pathspecs", "log", "--no-show-signature", "-z", "--format=%H %B", &most, "--stdin"];
        let log = self.feed(&args, Some(&format!("{base}..{tip}\n--\n{paths}"))).await?;
        let records = log.split_terminator('\0').filter_map(|record| record.split_once(' '));
        Ok(records.map(|(id, message)| (CommitId::new(id), message.to_owned())).collect())
    }

    /// The ids of the tasks that this history has done, newest first. A commit names one in its trailer, or else
    /// before the first colon of its subject.
    pub async fn done_task_ids(&self, tip: &str) -> Result<Vec<String>> {
        let format = format!("--format=%(trailers:key={TASK_TRAILER},valueonly,separator=%x20)%n%s");
        let log = self.log(&["--ignore-missing", &format, tip, "--"]).await?;
        let id_of = |record: &String| match record.split_once('\n')? {
            ("", subject) => subject.split_once(':').map(|(id, _)| id.to_owned()),
            (id, _) => Some(id.to_owned()),
        };
        Ok(log.iter().filter_map(id_of).collect())
    }

    pub async fn message_of(&self, commit: &CommitId) -> Result<String> {
        let object = self.feed(&["cat-file", "commit", commit], None).await?;
        Ok(object.split_once("\n\n").unwrap_or_default().1.to_owned())
    }

    /// The subjects up to `tip` that neither the loop nor a bot wrote, newest first. Bots count toward `most`.
    pub async fn subjects_by_people(&self, tip: &str, most: usize) -> Result<Vec<String>> {
        let (most, of_the_loop) = (format!("--max-count={most}"), format!("--grep={STEP_TRAILER}: "));
        let args =
            ["--ignore-missing", "--format=%an <%ae>%n%s", &most, "-F", "--invert-grep", &of_the_loop, tip, "--"];
        let log = self.log(&args).await?;
        let is_bot = |author: &str| pattern!(r"(?i)\[bot\]|[ -]bot <|^(?:dependabot|renovate)").is_match(author);
        let commits = log.iter().filter_map(|record| record.split_once('\n'));
        Ok(commits.filter(|(author, _)| !is_bot(author)).map(|(_, subject)| subject.to_owned()).collect())
    }

    /// The subjects of the history up to `tip`, newest first.
    pub async fn subjects(&self, tip: &str, most: usize) -> Result<Vec<String>> {
        self.log(&["--ignore-missing", "--format=%s", &format!("--max-count={most}"), tip, "--"]).await
    }
}
