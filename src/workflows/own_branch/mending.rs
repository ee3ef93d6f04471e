//! Merges people's commits into the branch. A merge that conflicts or is red goes to the fixer.
//!
//! What the fixer does is judged against the *draft*: the merge as git left it, markers and all. So only the fixer's
//! edits are proved and held to the rules for tasks, and other people's commits never are.

use anyhow::Result;

use super::series;
use crate::formats::conflict_markers::has_markers;
use crate::formats::document::Document;
use crate::formats::plain_text::{clip, clip_start, listed, one_line};
use crate::git::book_merge::{self, Merged, Sides};
use crate::git::{PROOF_TRAILER, Replayed, STEP_TRAILER};
use crate::kernel::agent::call::Call;
use crate::kernel::gate::judging::{Gates, Passed, Request};
use crate::kernel::gate::runner::Candidate;
use crate::kernel::gate::{Gate, GateFailure};
use crate::kernel::judge::implement::{FailurePolicy, implement};
use crate::kernel::judge::proof::{self, Obstacle, ProofMemory, Prover, Subject};
use crate::kernel::judge::rejection::{Rejection, RepairReason};
use crate::kernel::judge::{briefing, check, red_branch};
use crate::kernel::landing::joining;
use crate::kernel::night::blame::Risk;
use crate::kernel::pool::WorkerPool;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::{Workspace, lifecycle, private, rollback, sealing};
use crate::model::event::{Event, GateSubject};
use crate::model::halt::Halt;
use crate::model::ids::{CommitId, TreeId, Treeish};
use crate::model::role::{Access, Role};
use crate::model::task::Task;
use crate::record::{BranchRecord, NoteState};

pub(super) const TITLE: &str = "Merge what people have committed";
const MOST_COMMITS_SHOWN: usize = 8;

pub(super) struct Joining<'a> {
    pub ours: &'a CommitId,
    pub theirs: &'a CommitId,
    pub ancestor: &'a CommitId,
    /// What is merged, in words.
    pub source: String,
    pub subject: String,
    /// What a person can do if the fixer cannot.
    pub by_hand: String,
}

impl Joining<'_> {
    fn candidate(&self, tree: &Treeish) -> Candidate {
        Candidate { parent: self.ours.clone(), tree: tree.clone() }
    }
}

/// Returns the merge, which has passed the gates. The branch is not moved.
pub(super) async fn merge(pool: &WorkerPool, record: &BranchRecord, joining: &Joining<'_>) -> Result<CommitId> {
    let Joining { ours, theirs, ancestor, .. } = *joining;
    let sides = Sides { ancestor: ancestor.tree(), branchs: ours.tree(), persons: theirs.tree() };
    let Merged { result, sides } = sides.merge(pool.checkout.git(), record).await?;
    let mut mending = Mending { pool, record, joining, books: sides.persons.clone(), sides, conflicts: Vec::new() };
    let red = match result {
        Replayed::Clean { tree, .. } => {
            mending.books = tree.clone().into();
            let tree = mending.with_books(&tree).await?;
            match series::gate(pool, &joining.candidate(&tree), theirs, GateSubject::Task).await? {
                Ok(passed) => {
                    return joining::commit(&pool.checkout, &passed, &[ours, theirs], &joining.subject, &[]).await;
                }
                Err(failure) => Some((tree, failure)),
            }
        }
        Replayed::Conflicted(paths) => {
            mending.conflicts = paths;
            None
        }
    };
    let branchs_failure = pool.rehearse(&pool.checkout.session.settings.checks.whole_matrix()).await?;
    let mend = async |workspace: &mut Workspace| mending.mend(workspace, red, branchs_failure).await;
    pool.work(Task::chore(TITLE), true, mend).await?.map_err(Into::into)
}

struct Mending<'a> {
    pool: &'a WorkerPool,
    record: &'a BranchRecord,
    joining: &'a Joining<'a>,
    sides: Sides,
    /// A tree that has the merged bookkeeping.
    books: Treeish,
    conflicts: Vec<String>,
}

impl Mending<'_> {
    /// Gives a merge the merged bookkeeping, without the entries of tasks that the branch has done.
    async fn with_books(&self, tree: &Treeish) -> Result<TreeId> {
        let (git, path) = (self.pool.checkout.git(), &self.record.backlog);
        let mut books = Vec::new();
        for path in self.record.bookkeeping() {
            books.push((path.clone(), git.version_in(&self.books, &path).await?));
        }
        let ticks = !self.pool.checkout.session.settings.backlog.prunes;
        let close = |text: &str| self.record.close_entries(text, ticks, |note| note.state == NoteState::Done).0;
        book_merge::rewritten(git, &*git.tree_with_entries(tree, &books).await?, path, close).await
    }

    /// `red` is the merge and its failure, unless it conflicts.
    async fn mend(
        &self,
        workspace: &mut Workspace,
        red: Option<(TreeId, GateFailure)>,
        branchs_failure: Option<GateFailure>,
    ) -> Result<Result<CommitId, Halt>> {
        let (checkout, session) = (&self.pool.checkout, &self.pool.checkout.session);
        // The fixer is asked for no message.
        workspace.assignment.remarks.subject = Some(self.joining.subject.clone());
        let (tree, mut rejection) = match red {
            Some((tree, failure)) => (tree, Rejection::Red(failure)),
            None => (self.leave_markers(workspace).await?, Rejection::Conflict(both_changed(&self.conflicts))),
        };
        let draft = checkout.git().commit_aside(&tree, self.joining.ours, "The merge as git left it").await?;
        if let Rejection::Red(failure) = &rejection {
            lifecycle::replace_work(workspace, &draft, &tree).await?;
            if self.is_cured_without_an_agent(workspace, failure, branchs_failure).await? {
                match self.judge(workspace, &draft, &tree).await? {
                    Ok(passed) => return self.commit(workspace, &passed, &tree).await.map(Ok),
                    Err(again) => rejection = again,
                }
            }
            lifecycle::replace_work(workspace, &draft, &tree).await?;
        }
        session.info(format!("merging {}: {}; the fixer is to mend that", self.joining.source, summary(&rejection)));
        let (mut last, mut reply) = (tree.clone(), String::new());
        for _ in 0..session.settings.verify.max_repairs.max(1) {
            reply = match self.call_fixer(workspace, &rejection).await {
                Err(cap) if Halt::is_cap(&cap) && session.host().interrupt.check().is_ok() => {
                    return self.give_up(workspace, &rejection, &format!("the run {cap}")).await.map(Err);
                }
                reply => match one_line(&reply?).as_str() {
                    "" => "the fixer has not mended that".into(),
                    words => format!("the fixer said: {}", clip_start(words, 400)),
                },
            };
            let mended = self.with_books(&sealing::seal(workspace).await?.tree).await?;
            let (marked, remarks) = (self.marked(&mended).await?, &workspace.assignment.remarks);
            // A conflict with no markers may be right as git left it, but only if the fixer says so.
            let is_kept =
                matches!(rejection, Rejection::Conflict(_)) && marked.is_empty() && remarks.no_change.is_some();
            if (mended == last && !is_kept) || remarks.question.is_some() {
                break;
            }
            last = mended.clone();
            if !marked.is_empty() {
                rejection = Rejection::Conflict(both_changed(&marked));
                continue;
            }
            match self.judge(workspace, &draft, &mended).await? {
                Ok(passed) => return self.commit(workspace, &passed, &tree).await.map(Ok),
                Err(again) => rejection = again,
            }
            // The set-up runs on a workspace's base, so that must have no markers.
            let base = checkout.git().commit_aside(&mended, &draft, "The merge as the fixer left it").await?;
            lifecycle::replace_work(workspace, &base, &mended).await?;
        }
        self.give_up(workspace, &rejection, &reply).await.map(Err)
    }

    /// Makes the merge in the workspace, and returns its tree.
    async fn leave_markers(&self, workspace: &mut Workspace) -> Result<TreeId> {
        let git = private::open(workspace).await?;
        private::set_files(workspace, &self.sides.persons).await?;
        git.merge_trees(&self.sides.ancestor, &self.sides.persons, &self.sides.branchs).await?;
        git.stage_paths(git.unmerged_paths().await?).await?;
        self.with_books(&sealing::seal(workspace).await?.tree).await
    }

    /// The files in conflict that still have markers.
    async fn marked(&self, tree: &Treeish) -> Result<Vec<String>> {
        let mut marked = Vec::new();
        for path in &self.conflicts {
            let is_file = self.pool.checkout.git().version_in(tree, path).await?.is_some_and(|it| !it.is_gitlink());
            if is_file && has_markers(&Document::or_empty(self.pool.checkout.git().file_in(tree, path).await?).text) {
                marked.push(path.clone());
            }
        }
        Ok(marked)
    }

    /// People's commits may need another ignored file, or the gates may lack a service that is away.
    async fn is_cured_without_an_agent(
        &self,
        workspace: &mut Workspace,
        failure: &GateFailure,
        branchs: Option<GateFailure>,
    ) -> Result<bool> {
        let (runner, gates) = (&self.pool.runner, Gate::all(&self.pool.checkout.session));
        let needed = failure.gates_needed(&gates);
        if branchs.is_some_and(|it| it.gate_name() == failure.gate_name())
            && runner.have_ever_passed(&needed, &self.joining.ours.tree()).await?
        {
            lifecycle::start_over(workspace).await?;
            return red_branch::wait_out(runner, workspace, &gates, failure).await;
        }
        self.pool.bring_files_for(workspace, &needed, &failure.name()).await
    }

    /// Returns the end of the fixer's reply.
    async fn call_fixer(&self, workspace: &mut Workspace, rejection: &Rejection) -> Result<String> {
        let Joining { ours, theirs, ancestor, .. } = *self.joining;
        let git = self.pool.checkout.git();
        let mut told = Vec::new();
        for side in [theirs, ours] {
            let commits = git.messages_touching(ancestor, side, &self.conflicts, MOST_COMMITS_SHOWN).await?;
            told.push(Vec::from_iter(commits.iter().map(|(_, message)| clip(message.trim(), 1500))).join("\n\n"));
        }
        let prompt = briefing::for_editing(include_str!("../../../prompts/roles/catch-up.md"), workspace.session())
            .quoted("What people committed", &told[0])
            .quoted("What the branch has done", &told[1])
            .quoted("What needs mending", &format!("{}\n{}", summary(rejection), output(rejection)));
        let mut call: Call<'_> = call_for(workspace, Role::Fixer, Access::Full, prompt).await?;
        call.env.push(if self.conflicts.is_empty() { rejection.reason() } else { RepairReason::Conflict }.variable());
        let outcome = implement(workspace, &call, FailurePolicy::Outage).await?;
        Ok(outcome.map_or_else(|failure| failure.message, |reply| reply.text))
    }

    async fn judge(
        &self,
        workspace: &mut Workspace,
        draft: &CommitId,
        tree: &TreeId,
    ) -> Result<Result<Passed, Rejection>> {
        let (runner, checkout, session) = (&self.pool.runner, &self.pool.checkout, &self.pool.checkout.session);
        let objection = workspace.objection().map(|words| Rejection::Forbidden(words.to_owned()));
        lifecycle::replace_work(workspace, draft, tree).await?;
        if let Some(rejection) = objection.or(check::violation_in(checkout, &draft.tree(), tree).await?) {
            return Ok(Err(rejection));
        }
        let gate = async |tree: &Treeish| {
            joining::gate(runner, &self.joining.candidate(tree), self.joining.theirs, GateSubject::Task).await
        };
        let passed = match gate(tree).await? {
            Ok(passed) => passed,
            Err(failure) => return Ok(Err(Rejection::Red(failure))),
        };
        let hook = Vec::from_iter(Gate::pre_commit_hook(&session.repository.layout));
        let edits = Candidate { parent: draft.clone(), tree: passed.tree().clone().into() };
        let mut gates = Gates::in_checkouts(runner, workspace.scope());
        let passed = match gates.pass(&edits, Request::new(&hook, GateSubject::Task, Risk::Little)).await? {
            Ok(hooked) if hooked.key() == passed.key() => passed,
            Ok(hooked) => match gate(hooked.tree()).await? {
                Ok(passed) => passed,
                Err(failure) => return Ok(Err(Rejection::Red(failure))),
            },
            Err(failure) => return Ok(Err(Rejection::Refused(failure.transcript()))),
        };
        let memory = ProofMemory::default();
        let mut prover = Prover::new(&memory, &Gate::all(session));
        while session.settings.verify.grades_commits() {
            let subject = Subject {
                base: draft,
                parent: &checkout.git().tree_of(draft).await?,
                passed: &passed,
                approved: &workspace.assignment.approved,
            };
            let rejection = match prover.examine(&mut gates, &subject).await? {
                Ok(proof) => {
                    workspace.assignment.proof = Some(proof);
                    break;
                }
                Err(Obstacle::Doubted(doubt)) => proof::review::ask(workspace, &doubt).await?,
                Err(Obstacle::Rejected(rejection)) => Some(rejection),
            };
            private::release(workspace).await?;
            if let Some(rejection) = rejection {
                return Ok(Err(rejection));
            }
        }
        Ok(Ok(passed))
    }

    async fn commit(&self, workspace: &mut Workspace, passed: &Passed, drafted: &TreeId) -> Result<CommitId> {
        let checkout = &self.pool.checkout;
        let mut trailers = Vec::new();
        if checkout.git().tree_of(passed.tree()).await? != *drafted {
            trailers.extend(workspace.assignment.proof.iter().map(|proof| format!("{PROOF_TRAILER}: {}", proof.grade)));
            trailers.push(format!("{STEP_TRAILER}: {}", workspace.assignment.step));
        }
        let parents = [self.joining.ours, self.joining.theirs];
        let merge = joining::commit(checkout, passed, &parents, &self.joining.subject, &trailers).await?;
        let proof = workspace.assignment.proof.clone().filter(|_| !trailers.is_empty());
        let assumed = workspace.assignment.remarks.assumed.clone();
        workspace.emit(Event::Committed {
            commit: merge.to_string(),
            subject: self.joining.subject.clone(),
            proof,
            assumed,
        });
        lifecycle::note_landed(workspace, &merge).await.map(|()| merge)
    }

    async fn give_up(&self, workspace: &mut Workspace, rejection: &Rejection, why: &str) -> Result<Halt> {
        let attempt = self.with_books(&sealing::seal(workspace).await?.tree).await?;
        lifecycle::replace_work(workspace, self.joining.ours, &attempt).await?;
        rollback::give_up(workspace, "the merge was not mended").await?;
        let conflicts = match rejection {
            Rejection::Conflict(_) => both_changed(&self.conflicts),
            _ if self.conflicts.is_empty() => summary(rejection),
            _ => format!("{}, and then {}", both_changed(&self.conflicts), summary(rejection)),
        };
        let message = format!(
            "cannot merge {}: {conflicts}; {why}\n{}",
            self.joining.source,
            clip_start(&output(rejection), 1500)
        );
        Ok(Halt::needs_person(message.trim_end()).hint(self.joining.by_hand.clone()))
    }
}

fn both_changed(paths: &[String]) -> String {
    format!("both sides changed {}", listed(paths))
}

fn summary(rejection: &Rejection) -> String {
    if let Rejection::Conflict(account) = rejection { account.clone() } else { rejection.summary() }
}

fn output(rejection: &Rejection) -> String {
    if let Rejection::Conflict(_) = rejection {
        String::new()
    } else {
        clip_start(rejection.details().trim(), 6000).into_owned()
    }
}
