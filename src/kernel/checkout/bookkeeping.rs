//! The files that only the loop commits, and that no verdict depends on: the backlog, the plan and the work log.
//!
//! The copy in the user's tree is the one that counts, and the user may edit it at any moment. So a write replaces the
//! file only if it is still what was read, and what is appended to the old file in the last instant is carried over.
//!
//! While the user has another branch checked out, their copy is that branch's. The version on the run's branch counts
//! then, and an edit is held in a record of its own until it is committed or the user is back. On a branch of the loop's
//! own that is the usual state, and a file that the user has not committed is held for good. The backlog of such a branch
//! is an `OwnBacklog`.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::branch::Branch;
use super::own_backlog::OwnBacklog;
use crate::formats::backlog_edit::Comparison;
use crate::formats::document::Document;
use crate::host::off_thread;
use crate::kernel::night::Need;
use crate::kernel::night::coordinator::Coordinator;
use crate::kernel::session::Session;
use crate::kernel::session::repository::Repository;
use crate::model::ids::CommitId;
use crate::store::files::{self, Swap};
use crate::store::values;

/// How many replaced files are watched for late appends.
const MOST_WATCHED: usize = 8;

/// Given a bookkeeping file's path and text, it returns the new text. It may be called more than once.
pub type Rewrite<'a> = &'a dyn Fn(&str, &str) -> String;

/// A change to one file. `None` stands for a missing file.
#[derive(Clone)]
pub struct Edit {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

impl Edit {
    pub fn new(path: &str, before: Option<Document>, rewrite: Rewrite<'_>) -> Self {
        let missing = Document::default();
        let document = before.as_ref().unwrap_or(&missing);
        let after = document.with_text(rewrite(path, &document.text));
        let stays_missing = before.is_none() && after.text.is_empty();
        Self { path: path.to_owned(), before: before.map(Vec::from), after: (!stays_missing).then(|| after.into()) }
    }

    pub fn changes_something(&self) -> bool {
        self.before != self.after
    }

    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), before: self.after.clone(), after: self.before.clone() }
    }
}

/// An edit that was made while the user was on another branch, as the text before and after it.
type HeldEdit = (String, String);

pub struct Bookkeeping {
    repository: Repository,
    branch: Rc<Branch>,
    coordinator: Coordinator,
    pub paths: Vec<String>,
    /// Those of the paths that commits hold.
    pub committed: Vec<String>,
    /// There is one on a branch of the loop's own.
    pub own: Option<OwnBacklog>,
    /// Shards tell each other of their plans and blocked tasks through the file, on any branch.
    is_sharded: bool,
    /// Files that were replaced, by path. Each is open at its end.
    replaced: RefCell<VecDeque<(String, File)>>,
    held: RefCell<BTreeMap<String, HeldEdit>>,
    /// The text that each file last had in the user's tree, and the tip of the branch at that time.
    last_seen: RefCell<HashMap<String, (CommitId, String)>>,
}

impl Bookkeeping {
    /// The backlog in the user's checkout, for a command that runs no night.
    pub async fn of_user(repository: &Repository, backlog: &str) -> Result<Self> {
        let branch = Rc::new(Branch::open(repository, None).await?);
        Self::open(repository, branch, vec![backlog.to_owned()], Coordinator::new(1, 1)).await
    }

    /// Its edits take turns with the rest of the night.
    pub async fn of_run(
        session: &Session,
        branch: Rc<Branch>,
        paths: Vec<String>,
        coordinator: &Coordinator,
    ) -> Result<Self> {
        let (repository, settings) = (&session.repository, &session.settings);
        let mut books = Self::open(repository, branch, paths, coordinator.clone()).await?;
        let Some(name) = &settings.commits.branch else { return Ok(books) };
        // Git refuses a merge that would overwrite a file which it does not track.
        for path in books.paths.iter().filter(|path| **path != settings.backlog.path) {
            if repository.git.file(path).exists() && !books.is_on_the_branch(path).await? {
                books.committed.retain(|other| other != path);
            }
        }
        let own = Some(OwnBacklog::new(repository, name, &settings.backlog.path));
        Ok(Self { own, is_sharded: settings.shard.is_some(), ..books })
    }

    async fn open(
        repository: &Repository,
        branch: Rc<Branch>,
        paths: Vec<String>,
        coordinator: Coordinator,
    ) -> Result<Self> {
        let mut committed = Vec::new();
        for path in &paths {
            if !repository.git.is_ignored(path).await? {
                committed.push(path.clone());
            }
        }
        Ok(Self {
            held: RefCell::new(values::load(&held_file(&branch))?.unwrap_or_default()),
            repository: repository.clone(),
            branch,
            coordinator,
            paths,
            committed,
            own: None,
            is_sharded: false,
            replaced: RefCell::default(),
            last_seen: RefCell::default(),
        })
    }

    /// The backlog at this path, if the branch's record takes the edits to it.
    pub fn recorded(&self, path: &str) -> Option<&OwnBacklog> {
        self.own.as_ref().filter(|own| own.path == path && !self.is_sharded && self.holds(path))
    }

    pub fn holds(&self, path: &str) -> bool {
        self.paths.iter().any(|own| own == path)
    }

    pub fn is_committed(&self, path: &str) -> bool {
        self.committed.iter().any(|own| own == path)
    }

    /// The version that counts. It is `None` when the file is missing.
    pub async fn read(&self, path: &str) -> Result<Option<Document>> {
        if let Some(own) = self.recorded(path) {
            return own.read().await;
        }
        if let Some(committed) = self.version_while_away(path).await? {
            let document = self.with_held_edit(path, committed);
            return Ok((!document.text.is_empty() || self.is_on_the_branch(path).await?).then_some(document));
        }
        if self.held.borrow().contains_key(path) {
            let _turn = self.coordinator.turn(Need::Branch).await;
            let with_held_edit =
                |path: &str, text: &str| self.with_held_edit(path, Document::default().with_text(text.into())).text;
            self.write_afresh(path, &with_held_edit).await?;
            self.forget_held_edit(path)?;
        }
        let document = self.read_file(path)?;
        if let Some(document) = &document {
            let tip = self.branch.tip().await?;
            let mut last_seen = self.last_seen.borrow_mut();
            let (seen_at, text) = last_seen.entry(path.to_owned()).or_default();
            *seen_at = tip;
            text.clone_from(&document.text);
        }
        Ok(document)
    }

    /// What `rewrite` would make of each file, other than a recorded backlog.
    pub async fn edits(&self, rewrite: Rewrite<'_>) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for path in self.paths.iter().filter(|path| self.recorded(path).is_none()) {
            edits.push(Edit::new(path, self.read(path).await?, rewrite));
        }
        Ok(edits)
    }

    /// Edits a file, and says whether that changed it. The next commit takes the change along.
    pub async fn edit(&self, path: &str, edit: impl Fn(&str) -> String) -> Result<bool> {
        let _turn = self.coordinator.turn(Need::Branch).await;
        if let Some(own) = self.recorded(path) {
            return own.edit(edit).await;
        }
        let Some(committed) = self.version_while_away(path).await? else {
            return Ok(self.write_afresh(path, &|_, text| edit(text)).await?.changes_something());
        };
        self.edit_held(path, committed, edit)
    }

    fn edit_held(&self, path: &str, committed: Document, edit: impl Fn(&str) -> String) -> Result<bool> {
        let before = self.with_held_edit(path, committed.clone()).text;
        let after = edit(&before);
        let has_changed = after != before;
        if has_changed {
            self.hold_edit(path, (committed.text, after))?;
        }
        Ok(has_changed)
    }

    /// Makes an edit in the user's tree, or rewrites the file if it has changed since. Returns what was done.
    pub async fn write(&self, edit: Edit, rewrite: Rewrite<'_>) -> Result<Edit> {
        if self.is_always_held(&edit.path) {
            self.edit_held(&edit.path, Document::default(), |text| rewrite(&edit.path, text))?;
            return Ok(edit);
        }
        let (edit, is_written) = self.swap(edit).await?;
        if is_written { Ok(edit) } else { self.write_afresh(&edit.path, rewrite).await }
    }

    async fn write_afresh(&self, path: &str, rewrite: Rewrite<'_>) -> Result<Edit> {
        loop {
            if let (edit, true) = self.swap(Edit::new(path, self.read_file(path)?, rewrite)).await? {
                return Ok(edit);
            }
        }
    }

    /// Writes nothing if the file in the user's tree is no longer what the edit began with.
    pub async fn write_if_unchanged(&self, edit: Edit) -> Result<()> {
        self.swap(edit).await.map(drop)
    }

    /// Makes the edit if the file is still what it began with. Returns the edit, and whether that was so.
    async fn swap(&self, edit: Edit) -> Result<(Edit, bool)> {
        let file = self.repository.git.file(&edit.path);
        if edit.after.is_none() || !edit.changes_something() {
            let is_unchanged = files::read_optional(&file)? == edit.before;
            if is_unchanged && edit.changes_something() {
                files::remove(&file)?;
            }
            return Ok((edit, is_unchanged));
        }
        let (swap, edit) = off_thread(move || {
            let after = edit.after.as_deref().unwrap_or_default();
            (files::replace_if_unchanged(&file, edit.before.as_deref(), after), edit)
        })
        .await;
        let Swap::Done(old) = swap? else { return Ok((edit, false)) };
        self.last_seen.borrow_mut().remove(&edit.path);
        self.replaced.borrow_mut().extend(old.map(|old| (edit.path.clone(), old)));
        self.carry_over_late_appends()?;
        Ok((edit, true))
    }

    fn read_file(&self, path: &str) -> Result<Option<Document>> {
        self.carry_over_late_appends()?;
        Ok(files::read_document(&self.repository.git.file(path), files::TASK_FILE_LIMIT)?)
    }

    /// `echo >>FILE` can open the old file just before it is replaced, and write just after.
    fn carry_over_late_appends(&self) -> Result<()> {
        let mut replaced = self.replaced.borrow_mut();
        for (path, old) in replaced.iter_mut() {
            let mut appended = Vec::new();
            if old.read_to_end(&mut appended).is_ok_and(|length| length > 0) {
                let file = self.repository.git.file(path);
                let written = files::open_for_append(&file).and_then(|mut new| new.write_all(&appended));
                written.with_context(|| format!("cannot write {}", file.display()))?;
            }
        }
        let excess = replaced.len().saturating_sub(MOST_WATCHED);
        replaced.drain(..excess);
        Ok(())
    }

    /// The version on the run's branch, if the user's tree has that of another branch.
    async fn version_while_away(&self, path: &str) -> Result<Option<Document>> {
        if self.is_always_held(path) {
            return Ok(Some(Document::default()));
        }
        if !self.is_committed(path) || self.branch.is_checked_out().await? {
            return Ok(None);
        }
        let git = &self.repository.git;
        let Some(bytes) = git.file_at(&self.branch.tip().await?, path).await? else {
            return Ok(self.branch.is_own.then(Document::default));
        };
        let last_seen = self.last_seen.borrow_mut().remove(path);
        if let Some((tip, text)) = last_seen {
            // The user has just left. What they had not committed is still part of this run.
            let committed = Document::or_empty(git.file_at(&tip, path).await?).text;
            if committed != text {
                self.hold_edit(path, (committed, text))?;
            }
        }
        Ok(Some(Document::or_empty(Some(bytes))))
    }

    fn is_always_held(&self, path: &str) -> bool {
        self.branch.is_own && !self.is_committed(path) && self.recorded(path).is_none()
    }

    async fn is_on_the_branch(&self, path: &str) -> Result<bool> {
        Ok(self.repository.git.file_at(&self.branch.tip().await?, path).await?.is_some())
    }

    fn with_held_edit(&self, path: &str, document: Document) -> Document {
        match self.held.borrow().get(path) {
            Some((before, after)) if *before == document.text => document.with_text(after.clone()),
            Some((before, after)) => document.with_text(Comparison::new(before, after).replay(&document.text, true)),
            None => document,
        }
    }

    fn hold_edit(&self, path: &str, edit: HeldEdit) -> Result<()> {
        self.held.borrow_mut().insert(path.to_owned(), edit);
        values::save(&held_file(&self.branch), &*self.held.borrow())
    }

    fn forget_held_edit(&self, path: &str) -> Result<()> {
        self.held.borrow_mut().remove(path);
        values::save(&held_file(&self.branch), &*self.held.borrow())
    }

    /// Notes that an edit has reached the branch while the user was on another. Only what was held since stays held.
    ///
    /// `parent` is the commit that the edit was made on.
    pub async fn note_committed(&self, edit: &Edit, parent: &CommitId) -> Result<()> {
        if !self.held.borrow().contains_key(&edit.path) {
            return Ok(());
        }
        // The held text may be older than the parent, and still have tasks that are done by now.
        let committed = Document::or_empty(self.repository.git.file_at(parent, &edit.path).await?);
        let held = self.with_held_edit(&edit.path, committed).text;
        let taken_along = Document::or_empty(edit.before.clone()).text;
        if taken_along == held {
            self.forget_held_edit(&edit.path)
        } else {
            self.hold_edit(&edit.path, (taken_along, held))
        }
    }
}

fn held_file(branch: &Branch) -> PathBuf {
    branch.records().join(super::branch::HELD_EDITS)
}
