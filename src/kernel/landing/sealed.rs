//! Commits a tree that has passed, with the bookkeeping and away from the user's checkout.
//!
//! The user's hooks run in a gate checkout, where the set-up is. With no hook, the commit needs no checkout at all.

use anyhow::Result;

use super::commit::{Commit, Committer, ENDLESS_HOOK, refusal};
use super::rewording::Phrasing;
use crate::git::signing::{self, CommitRules, PlainCommit};
use crate::git::{Git, blobs};
use crate::kernel::checkout::bookkeeping::Edit;
use crate::kernel::checkout::private::PrivateRepository;
use crate::kernel::gate::judging::Passed;
use crate::kernel::gate::runner::{Candidate, GateRunner};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::workspace::Workspace;
use crate::model::ids::{CommitId, TreeId, Version};
use crate::store::files;

pub(super) enum Outcome {
    /// There is no commit if there was nothing to commit.
    Done(Option<Commit>),
    /// A hook has made this of the tree, which must be judged in its turn.
    Reformatted(TreeId),
    Rejected(Rejection),
}

/// One attempt. The workspace gives the task and its remarks, and has no files.
pub(super) struct Attempt<'a> {
    pub runner: &'a GateRunner,
    pub rules: CommitRules,
    pub workspace: &'a Workspace,
    pub parent: &'a CommitId,
    pub edits: &'a [Edit],
    /// Whether the tree changes more than the bookkeeping.
    pub has_work: bool,
}

impl Attempt<'_> {
    pub async fn commit(&self, committer: &mut Committer<'_>, passed: &Passed) -> Result<Outcome> {
        let (checkout, session) = (&self.runner.checkout, self.runner.session());
        let tree = self.with_bookkeeping(passed.tree()).await?;
        if tree == checkout.git().tree_of(self.parent).await? {
            return Ok(Outcome::Done(None));
        }
        let mut message = committer.message(self.workspace, self.has_work).await?;
        let layout = &session.repository.layout;
        if self.rules.has_hooks || layout.has_commit_hook() || layout.has_hook("post-commit") {
            let candidate = Candidate { parent: self.parent.clone(), tree: tree.clone().into() };
            let commit =
                async |place: &PrivateRepository| self.through_hooks(committer, place, &tree, &mut message).await;
            let outcome = self.runner.with_hooks(&candidate, &self.workspace.scope(), commit).await?;
            return Ok(outcome.unwrap_or_else(|setup| Outcome::Rejected(Rejection::Red(setup))));
        }
        let text = message.text(self.workspace);
        let commit =
            PlainCommit { tree: &tree, parents: &[self.parent], message: &tidy(&text), signs: self.rules.signs };
        let id = commit.make(checkout.git(), session.settings.checks.timeout).await?;
        Ok(Outcome::Done(Some(Commit::new(id, &text, self.has_work))))
    }

    async fn with_bookkeeping(&self, tree: &TreeId) -> Result<TreeId> {
        let checkout = &self.runner.checkout;
        let git = checkout.git();
        let mut entries = Vec::new();
        for edit in self.edits.iter().filter(|edit| checkout.bookkeeping.is_committed(&edit.path)) {
            let Edit { path, after, .. } = edit;
            let version = match (git.version_in(&self.parent.tree(), path).await?, after) {
                // A filter might store the same text otherwise, and that would be a commit with no work.
                (version, _) if checkout.bookkeeping.recorded(path).is_some() && !edit.changes_something() => version,
                (Some(link), _) if link.is_link() => Some(link),
                (before, Some(bytes)) => {
                    let mode = before.map_or("100644".into(), |before| before.mode);
                    Version::new(&mode, &blobs::write_as(git, path, bytes).await?)
                }
                (_, None) => None,
            };
            entries.push((path.clone(), version));
        }
        git.tree_with_entries(tree, &entries).await
    }

    async fn through_hooks(
        &self,
        committer: &mut Committer<'_>,
        place: &PrivateRepository,
        tree: &TreeId,
        message: &mut Phrasing,
    ) -> Result<Outcome> {
        let (checkout, session) = (&self.runner.checkout, self.runner.session());
        let git = place.git.with_environment(place.environment());
        let timeout = session.settings.checks.timeout.or(session.settings.agents.idle_timeout);
        loop {
            let text = message.text(self.workspace);
            let ran = git.commit(&text, timeout).await?;
            let head = git.head().await?;
            // A post-commit hook that hangs does not undo the commit.
            let refusal = (head == *self.parent).then(|| refusal(self.workspace, &ran, true)).transpose()?;
            let left = self.as_the_hooks_left_it(&git, tree).await?;
            if left != *tree || (refusal.is_none() && git.tree_of(&head).await? != *tree) {
                place.send_tree_home(&left, self.parent, "hooked").await?;
                committer.hooked.extend(self.hooked_edits(&git, tree, &left).await?);
                let endless = Outcome::Rejected(Rejection::Refused(ENDLESS_HOOK.into()));
                return Ok(if committer.may_reformat() { Outcome::Reformatted(left) } else { endless });
            }
            let Some(output) = refusal else {
                place.send_commit_home(&head, self.parent, "commit").await?;
                let is_unsigned = self.rules.signs && git.is_sandboxed();
                let id = if is_unsigned {
                    signing::signed(checkout.git(), &head, self.parent, timeout).await?
                } else {
                    head
                };
                return Ok(Outcome::Done(Some(Commit::new(id, &text, self.has_work))));
            };
            if !message.reword(self.workspace, &git, &place.layout).await? {
                return Ok(Outcome::Rejected(Rejection::Refused(output)));
            }
        }
    }

    /// What the hooks have staged, and what they have done to the commit's files without staging it.
    async fn as_the_hooks_left_it(&self, git: &Git, tree: &TreeId) -> Result<TreeId> {
        let committed = self.runner.checkout.git().differences(&self.parent.tree(), tree).await?;
        let mut changes = git.status_of_tracked().await?.changes;
        changes.retain(|it| !it.is_submodule() && committed.binary_search_by(|own| own.path.cmp(&it.path)).is_ok());
        git.stage(&changes).await?;
        git.write_tree().await
    }

    async fn hooked_edits(&self, git: &Git, tree: &TreeId, left: &TreeId) -> Result<Vec<Edit>> {
        let changed = git.differences(tree, left).await?;
        let hooked = |Edit { path, after, .. }: &Edit| {
            Ok(Edit { path: path.clone(), before: after.clone(), after: files::read_optional(&git.file(path))? })
        };
        self.edits.iter().filter(|edit| changed.iter().any(|it| it.path == edit.path)).map(hooked).collect()
    }
}

/// The message as `git commit` would store it: no space at the end of a line, and no two blank lines in a row.
fn tidy(message: &str) -> String {
    let mut lines: Vec<&str> = message.trim().lines().map(str::trim_end).collect();
    lines.dedup_by(|line, before| line.is_empty() && before.is_empty());
    lines.join("\n") + "\n"
}
