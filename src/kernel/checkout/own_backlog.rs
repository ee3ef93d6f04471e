//! The backlog of a branch of the loop's own. The user's file is only read, and every edit goes into the record.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::branch;
use crate::formats::backlog::{Backlog, entry_key};
use crate::formats::backlog_edit::Comparison;
use crate::formats::book_merge;
use crate::formats::document::Document;
use crate::git::history::{self, LoopCommit};
use crate::git::records::{self, Stored};
use crate::host::random_tag;
use crate::kernel::session::repository::Repository;
use crate::model::ids::CommitId;
use crate::model::task::Task;
use crate::record::{Asked, BranchRecord, Note, NoteState, Pending, Stage, View};
use crate::store::{files, values};

pub struct OwnBacklog {
    repository: Repository,
    pub branch: String,
    pub path: String,
    /// The backlog is read several times a task, and these change only with a commit.
    committed: RefCell<Option<Committed>>,
    stored: RefCell<Option<Stored>>,
}

#[derive(Clone)]
struct Committed {
    head: CommitId,
    tip: CommitId,
    /// The backlog where the user's line of commits and the branch part.
    shared: String,
    on_the_branch: Option<Document>,
}

impl OwnBacklog {
    pub fn new(repository: &Repository, branch: &str, path: &str) -> Self {
        let (repository, branch, path) = (repository.clone(), branch.to_owned(), path.to_owned());
        Self { repository, branch, path, committed: RefCell::default(), stored: RefCell::default() }
    }

    async fn committed(&self) -> Result<Committed> {
        let (git, head) = (&self.repository.git, self.repository.head().await?);
        // A record outlasts its branch.
        let tip = self.repository.find_tip(&self.branch).await?.unwrap_or(head.clone());
        if let Some(known) = self.committed.borrow().clone().filter(|it| it.head == head && it.tip == tip) {
            return Ok(known);
        }
        let shared = match history::merge_base(git, &head, &tip).await? {
            Some(commit) => Document::or_empty(git.file_at(&commit, &self.path).await?).text,
            None => String::new(),
        };
        let on_the_branch = git.file_at(&tip, &self.path).await?.map(|bytes| Document::or_empty(Some(bytes)));
        Ok(self.committed.borrow_mut().insert(Committed { head, tip, shared, on_the_branch }).clone())
    }

    /// What people ask for in the user's file and on the branch, and the file that gives it its encoding.
    pub async fn asked(&self) -> Result<(Asked, Option<Document>)> {
        let Committed { shared, on_the_branch, .. } = self.committed().await?;
        let committed = on_the_branch.as_ref().map_or(String::new(), |document| document.text.clone());
        let users = files::read_document(&self.repository.git.file(&self.path), files::TASK_FILE_LIMIT)?;
        let text = users.as_ref().map_or(committed.clone(), |it| book_merge::backlog(&shared, &committed, &it.text));
        Ok((Asked { text, committed, lister: self.lister().await? }, users.or(on_the_branch)))
    }

    /// Another branch of the user's may lack a task for no other reason than its age, so the branch is part of this.
    async fn lister(&self) -> Result<String> {
        let file = self.repository.store.tree.join("clone.json");
        if !file.exists() {
            values::save(&file, &random_tag())?;
        }
        let clone: String = values::load(&file)?.unwrap_or_default();
        Ok(entry_key(&format!("{clone} {}", self.repository.current_branch().await?.unwrap_or_default())))
    }

    /// The record as it is now. A branch that has none gets one from its commits, which is not saved yet.
    pub async fn record(&self) -> Result<Stored> {
        let git = &self.repository.git;
        let id = records::id_of(git, &self.branch).await?;
        if let Some(known) = self.stored.borrow().clone().filter(|known| known.id == id) {
            return Ok(known);
        }
        let stored = match records::load(git, &self.branch).await? {
            Some(stored) => stored,
            None => Stored::new(self.first_record().await?),
        };
        Ok(self.stored.borrow_mut().insert(stored).clone())
    }

    /// The version that counts. It is `None` when there is neither a file nor a task.
    pub async fn read(&self) -> Result<Option<Document>> {
        let (asked, file) = self.asked().await?;
        let text = self.record().await?.record.view(asked).text;
        Ok((file.is_some() || !text.is_empty()).then(|| file.unwrap_or_default().with_text(text)))
    }

    pub async fn pending(&self) -> Result<Vec<Pending>> {
        let record = self.record().await?.record;
        if record.notes.iter().all(|note| note.state != NoteState::Waiting || note.has_left) {
            return Ok(Vec::new());
        }
        Ok(record.pending(&record.view(self.asked().await?.0)))
    }

    /// Names what GitHub or another clone has written in the record for agents to act on, if anything.
    pub async fn foreign_text(&self, with_tasks: bool) -> Result<Option<&'static str>> {
        let record = self.record().await?.record;
        if record.focus.is_some() && record.is_focus_foreign {
            return Ok(Some("a focus"));
        }
        let may_have_tasks = with_tasks && record.notes.iter().any(|note| note.is_foreign);
        let is_due = |it: &Pending| it.is_foreign && it.stage != Stage::Blocked;
        Ok((may_have_tasks && self.pending().await?.iter().any(is_due)).then_some("tasks"))
    }

    /// Changes the record, given the backlog as that shows it now.
    pub async fn change<T>(&self, change: impl FnOnce(&mut BranchRecord, &View) -> T) -> Result<T> {
        let asked = self.asked().await?.0;
        let mut stored = self.record().await?;
        let view = stored.record.view(asked);
        let result = change(&mut stored.record, &view);
        stored.save(&self.repository.git).await?;
        self.stored.replace(Some(stored));
        Ok(result)
    }

    /// Says whether the edit has changed anything.
    pub async fn edit(&self, edit: impl FnOnce(&str) -> String) -> Result<bool> {
        let edit_view = |record: &mut BranchRecord, view: &View| {
            let before = record.notes.clone();
            record.absorb(view, &edit(&view.text));
            record.notes != before
        };
        self.change(edit_view).await
    }

    /// The committed backlog of `parent`, before and after a commit that finishes `task`. The entries of all that is
    /// done leave it, so that merging the branch closes them.
    pub async fn closing(&self, task: Option<&Task>, step: &str, ticks: bool) -> Result<Option<(Document, String)>> {
        let Some(before) = self.committed().await?.on_the_branch else { return Ok(None) };
        let mut record = self.record().await?.record;
        if let Some(task) = task {
            let view = record.view(self.asked().await?.0);
            record.note_done(&view, Note::on(task), &task.text, step, None);
        }
        let (after, _) = record.close_entries(&before.text, ticks, |note| note.state == NoteState::Done);
        Ok(Some((before, after)))
    }

    /// Notes each task that these commits complete, which come oldest first.
    pub fn note_commits(record: &mut BranchRecord, asked: &Asked, commits: &[LoopCommit]) {
        let mut known: BTreeMap<String, usize> =
            record.notes.iter().enumerate().filter_map(|(at, note)| Some((note.step.clone()?, at))).collect();
        for message in commits.iter().flat_map(LoopCommit::messages) {
            let Some(step) = message.step() else { continue };
            if let Some(note) = known.get(step).map(|at| &mut record.notes[*at]) {
                note.commit = note.commit.take().map(|_| message.id.clone());
            } else if let Some(((_, task), key)) = message.task().zip(message.entry()) {
                let source = message.trailers("Source").last().map(str::to_owned);
                let view = record.view(asked.clone());
                let at = record.note_done(&view, Note { key, source, ..Note::on(&task) }, "", step, Some(&message.id));
                known.insert(step.to_owned(), at);
            }
        }
    }

    /// A branch from an earlier release has no record. Beside it there may be the user's backlog as that release last
    /// saw it, and the edits that it had not committed.
    async fn first_record(&self) -> Result<BranchRecord> {
        #[derive(Deserialize)]
        struct Seen {
            text: String,
        }
        let (git, tip) = (&self.repository.git, self.committed().await?.tip);
        let (asked, users) = self.asked().await?;
        let mut record = BranchRecord::new(&self.branch, tip.clone(), &self.path);
        let folder = branch::records_of(&self.repository, &self.branch);
        let seen = values::load::<Seen>(&folder.join("taken-in.json"))?;
        let mut commits = history::loop_commits(git, &[&tip, "^HEAD"]).await?;
        if let Some(seen) = &seen {
            let taken_in: Vec<String> =
                Backlog::parse(&seen.text).entries.iter().map(|it| entry_key(it.title)).collect();
            let merged = history::loop_commits(git, &["HEAD"]).await?.into_iter();
            commits
                .extend(merged.filter(|it| {
                    it.messages().iter().filter_map(LoopCommit::entry).any(|key| taken_in.contains(&key))
                }));
        }
        commits.reverse();
        Self::note_commits(&mut record, &asked, &commits);
        let mut held =
            values::load::<BTreeMap<String, (String, String)>>(&folder.join(branch::HELD_EDITS))?.unwrap_or_default();
        if let Some((before, after)) = held.remove(&self.path) {
            let mut text = Comparison::new(&before, &after).replay(&asked.committed, true);
            if let Some((seen, users)) = seen.zip(users) {
                text = book_merge::backlog(&seen.text, &text, &users.text);
            }
            let view = record.view(asked);
            record.absorb(&view, &text);
        }
        Ok(record)
    }
}
