//! The files that only the loop commits, and that no verdict depends on: the backlog, the plan and the work log.

use crate::formats::document::Document;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::workspace::Workspace;
use crate::store::files;
use anyhow::Result;

/// A bookkeeping file of the user's tree; `None` is a missing file.
pub(crate) struct Edit {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

pub(crate) fn edits(site: &UserCheckout, edit: &dyn Fn(&str, &str) -> String) -> Result<Vec<Edit>> {
    let edit_one = |path: &String| {
        let before = site.read(path)?;
        let missing = Document::default();
        let document = before.as_ref().unwrap_or(&missing);
        let after = Some(document.with_text(edit(path, &document.text)))
            .filter(|after| before.is_some() || !after.text.is_empty());
        Ok(Edit { path: path.clone(), before: before.map(Vec::from), after: after.map(Vec::from) })
    };
    site.custody.borrow().bookkeeping.iter().map(edit_one).collect()
}

/// For a landing from a worktree that makes no commit, as when git ignores the backlog.
pub(crate) async fn apply(site: &UserCheckout, edit: &dyn Fn(&str, &str) -> String) -> Result<()> {
    let paths = site.custody.borrow().bookkeeping.clone();
    for path in &paths {
        site.edit(path, |text| edit(path, text)).await?;
    }
    Ok(())
}

impl Workspace {
    pub(crate) async fn has_bookkeeping_to_commit(&self, edits: &[Edit]) -> Result<bool> {
        for edit in edits.iter().filter(|edit| self.site.committed_bookkeeping.contains(&edit.path)) {
            let is_dirty = match self.is_private() {
                _ if edit.before != edit.after => true,
                true => self.git.file_at(&self.assignment.base, &edit.path).await? != edit.after,
                false => self.git.status().await?.changes.iter().any(|change| change.path == edit.path),
            };
            if is_dirty {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn changed_since_written(&self, edits: &[Edit]) -> Result<Vec<Edit>> {
        let now = |edit: &Edit| {
            Ok(Edit {
                path: edit.path.clone(),
                before: edit.after.clone(),
                after: files::read_optional(&self.git.file(&edit.path))?,
            })
        };
        let all: Vec<Edit> = edits.iter().map(now).collect::<Result<_>>()?;
        Ok(all.into_iter().filter(|edit| edit.before != edit.after).collect())
    }

    pub(crate) fn write_bookkeeping(&self, edits: &[Edit], version: fn(&Edit) -> &Option<Vec<u8>>) -> Result<()> {
        for edit in edits.iter().filter(|edit| self.is_private() || edit.before != edit.after) {
            let file = self.git.file(&edit.path);
            match version(edit) {
                Some(bytes) if self.is_private() => files::create(&file, |file| std::fs::write(file, bytes))?,
                Some(bytes) => files::replace(&file, bytes)?,
                None => files::remove(&file)?,
            }
        }
        Ok(())
    }
}
