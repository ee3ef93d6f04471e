//! The work as the proof reads it: each changed file in both versions.

use anyhow::Result;

use crate::formats::plain_text::listed;
use crate::git::blobs::{self, BlobLimits};
use crate::git::{Difference, Git};
use crate::kernel::workspace::Workspace;
use crate::model::ids::{Entry, TreeId, Version};
use crate::proof::test_changes::{self, ChangedFile, Content, Project, TestChanges};
use crate::store::files;

use super::harness::Harness;

const LIMITS: BlobLimits = BlobLimits { each: 4 << 20, total: 128 << 20 };
const PLAIN_FILE: &str = "100644";
const SUBMODULE: &str = "160000";

pub(super) struct Change {
    pub parent: TreeId,
    pub tree: TreeId,
    pub tests: TestChanges,
    differences: Vec<Difference>,
    files: Vec<ChangedFile>,
    /// The new versions of these files were too large to read.
    too_large: Vec<String>,
}

impl Change {
    pub async fn read(workspace: &Workspace, tree: TreeId, harness: &Harness) -> Result<Self> {
        let git = &workspace.git;
        let parent = workspace.assignment.base.tree();
        let mut differences = git.differences(&parent, &tree).await?;
        differences.retain(|difference| !workspace.checkout.bookkeeping.holds(&difference.path));
        let versions = differences.iter().flat_map(|difference| [&difference.from, &difference.to]).flatten();
        let ids: Vec<&str> = versions.filter(|it| it.mode != SUBMODULE).map(|it| it.id.as_str()).collect();
        let texts = blobs::read(git, &ids, &LIMITS).await?;
        let text_of = |version: &Version| texts.get(&version.id).cloned().unwrap_or_default();
        let is_unread = |version: &Version| version.mode != SUBMODULE && !texts.contains_key(&version.id);

        let mut files = Vec::new();
        let mut too_large = Vec::new();
        for Difference { path, from, to } in &differences {
            let (before, after) = (from.as_ref().map(text_of), to.as_ref().map(text_of));
            files.push(ChangedFile { path: path.clone(), before, after });
            if to.as_ref().is_some_and(is_unread) {
                too_large.push(path.clone());
            }
        }
        let tests = read_tests(workspace, &files, harness);
        Ok(Self { parent, tree, tests, differences, files, too_large })
    }

    pub fn is_empty(&self) -> bool {
        self.differences.is_empty()
    }

    /// Whether a changed file had this text in it.
    pub fn edits_a_file_with(&self, text: &str) -> bool {
        self.files.iter().any(|file| file.before.as_ref().is_some_and(|before| before.contains(text)))
    }

    /// The files that the parent has, and that the run of the earlier tests gets back.
    pub fn restored_files(&self) -> Vec<&str> {
        let paths = self.tests.earlier_tests.iter().map(|(path, _)| path.as_str());
        paths.filter(|path| self.difference(path).is_some_and(|difference| difference.from.is_some())).collect()
    }

    pub fn unread(&self) -> Option<String> {
        (!self.too_large.is_empty()).then(|| format!("what is in {}: too large to read", listed(&self.too_large)))
    }

    /// The entries that give these paths these contents.
    pub async fn entries(&self, git: &Git, contents: &[(String, Content)]) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for (path, content) in contents {
            let Some(Difference { from, to, .. }) = self.difference(path) else { continue };
            let version = match content {
                Content::OfParent => from.clone(),
                Content::OfTask => to.clone(),
                Content::Text(text) => {
                    let mode = to.as_ref().or(from.as_ref()).map_or(PLAIN_FILE, |version| &version.mode);
                    Version::new(mode, &blobs::write(git, text).await?)
                }
            };
            entries.push((path.clone(), version));
        }
        Ok(entries)
    }

    fn difference(&self, path: &str) -> Option<&Difference> {
        self.differences.iter().find(|difference| difference.path == path)
    }
}

fn read_tests(workspace: &Workspace, files: &[ChangedFile], harness: &Harness) -> TestChanges {
    let without_text = |file: &ChangedFile| ChangedFile {
        path: file.path.clone(),
        before: file.before.as_ref().map(|_| String::new()),
        after: file.after.as_ref().map(|_| String::new()),
    };
    let fit_for_reading =
        |file: &ChangedFile| if test_changes::is_worth_reading(&file.path) { file.clone() } else { without_text(file) };
    let read = |path: &str| {
        let document = files::read_document(&workspace.git.file(path), LIMITS.each as u64).ok()??;
        Some(document.text)
    };
    let project = Project {
        test_commands: &harness.test_commands(),
        other_commands: &harness.other_commands(),
        more_tests: &workspace.session().settings.verify.tests,
        read: &read,
    };
    TestChanges::read(&files.iter().map(fit_for_reading).collect::<Vec<_>>(), &project)
}
