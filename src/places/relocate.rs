//! Copies an untracked folder, such as `.venv` or `node_modules`, so that the copy does not lead back to the original.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use regex::bytes::{Captures, Regex};

use crate::ecosystems::any_of;
use crate::formats::pattern;
use crate::host::os;
use crate::store::files;

const LARGEST_REWRITTEN: u64 = 1 << 20;

/// The move from the tree at `from` to the tree at `to`.
pub struct Relocation<'a> {
    from: &'a Path,
    to: &'a Path,
    mention: Regex,
}

impl<'a> Relocation<'a> {
    pub fn new(from: &'a Path, to: &'a Path) -> Result<Self> {
        // `/work/app` must not match the start of `/work/app-2`.
        let mention = Regex::new(&format!(r#"(?m){}([/\\"':;\s]|$)"#, regex::escape(&from.to_string_lossy())))?;
        Ok(Self { from, to, mention })
    }

    pub fn copy(&self, source: &Path, target: &Path) -> Result<()> {
        files::copy(source, target)?;
        self.visit(target)
    }

    fn visit(&self, path: &Path) -> Result<()> {
        let context = || format!("cannot adapt {}", path.display());
        let metadata = fs::symlink_metadata(path).with_context(context)?;
        if metadata.is_dir() {
            for child in files::children(path) {
                self.visit(&child)?;
            }
        } else if metadata.is_symlink() {
            if let Ok(inside) = fs::read_link(path).with_context(context)?.strip_prefix(self.from) {
                files::remove(path)?;
                os::symlink(&self.to.join(inside), path).with_context(context)?;
            }
        } else if metadata.is_file()
            && may_name_the_tree(path)
            && metadata.len() <= LARGEST_REWRITTEN
            && !files::is_binary(path)
        {
            self.rewrite(path)?;
        }
        Ok(())
    }

    fn rewrite(&self, path: &Path) -> Result<()> {
        let content = files::read_optional(path)?.unwrap_or_default();
        let moved = |found: &Captures<'_>| [self.to.as_os_str().as_encoded_bytes(), &found[1]].concat();
        let rewritten = self.mention.replace_all(&content, moved);
        if *rewritten == *content { Ok(()) } else { files::replace(path, &rewritten) }
    }
}

fn may_name_the_tree(path: &Path) -> bool {
    pattern!(&any_of(|it| it.builds.name_their_tree)).is_match(&path.to_string_lossy().replace('\\', "/"))
}
