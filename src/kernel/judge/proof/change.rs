//! The work as the proof reads it: each changed file in both versions.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::formats::document::{Document, encode_lossless};
use crate::formats::plain_text::listed;
use crate::git::blobs::{self, BlobLimits};
use crate::git::{Difference, Git};
use crate::kernel::checkout::UserCheckout;
use crate::model::ids::{Entry, TreeId, Treeish, Version};
use crate::proof::test_changes::{self, ChangedFile, ChangedFunctions, Content, Project, TestChanges};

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
    pub async fn read(checkout: &UserCheckout, parent: TreeId, tree: TreeId, harness: &Harness) -> Result<Self> {
        let git = checkout.git();
        let mut differences = git.differences(&parent, &tree).await?;
        differences.retain(|difference| !checkout.bookkeeping.holds(&difference.path));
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
        let tests = read_tests(checkout, &tree, &files, harness).await?;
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

    pub fn new_text(&self, path: &str) -> &str {
        self.files.iter().find(|file| file.path == path).and_then(|file| file.after.as_deref()).unwrap_or_default()
    }

    pub fn functions(&self) -> ChangedFunctions<'_> {
        ChangedFunctions::of(self.files.iter().filter(|file| self.tests.code.contains(&file.path)))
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

async fn read_tests(
    checkout: &UserCheckout,
    tree: &Treeish,
    files: &[ChangedFile],
    harness: &Harness,
) -> Result<TestChanges> {
    let without_text = |file: &ChangedFile| ChangedFile {
        path: file.path.clone(),
        before: file.before.as_ref().map(|_| String::new()),
        after: file.after.as_ref().map(|_| String::new()),
    };
    let fit_for_reading =
        |file: &ChangedFile| if test_changes::is_worth_reading(&file.path) { file.clone() } else { without_text(file) };
    let files: Vec<ChangedFile> = files.iter().map(fit_for_reading).collect();
    // The reading asks for the scripts that the gates run, which may name others. It is repeated until it has them all.
    let mut texts: HashMap<String, Option<String>> = HashMap::new();
    loop {
        let missing = RefCell::new(HashSet::new());
        let read = |path: &str| {
            missing.borrow_mut().extend((!texts.contains_key(path)).then(|| path.to_owned()));
            texts.get(path).cloned().flatten()
        };
        let project = Project {
            test_commands: &harness.test_commands(),
            other_commands: &harness.other_commands(),
            more_tests: &checkout.session.settings.verify.tests,
            read: &read,
        };
        let tests = TestChanges::read(&files, &project);
        let mut has_found_any = false;
        for path in missing.take() {
            let text = text_in(checkout.git(), tree, &path).await?;
            has_found_any |= text.is_some();
            texts.insert(path, text);
        }
        if !has_found_any {
            return Ok(tests);
        }
    }
}

async fn text_in(git: &Git, tree: &Treeish, path: &str) -> Result<Option<String>> {
    let Some(version) = git.version_in(tree, path.trim_start_matches("./")).await? else { return Ok(None) };
    let text = blobs::read(git, &[&version.id], &LIMITS).await?.into_values().next();
    Ok(text.and_then(|text| Document::decode(encode_lossless(&text).into_owned()).ok()).map(|document| document.text))
}
