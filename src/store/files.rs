//! Reading with a size limit, and writing so that a crash or a full disk leaves the old content whole.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::formats::document::Document;
use crate::host::os;
use crate::model::halt::Halt;

pub const CONFIG_LIMIT: u64 = 1 << 20;
/// For backlogs, plans and goal files.
pub const TASK_FILE_LIMIT: u64 = 16 << 20;
pub const TEMPORARY_SUFFIX: &str = ".agentic-loop-tmp";

pub fn read_optional(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// A file that people write. `None` when it does not exist.
pub fn read_document(path: &Path, limit: u64) -> Result<Option<Document>, Halt> {
    let refuse = |problem: String, fix: &str| Halt::bad_input(format!("{}: {problem}", path.display())).hint(fix);
    let unreadable = |error: io::Error| refuse(format!("cannot be read: {error}"), "check its permissions");
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        metadata => metadata.map_err(unreadable)?,
    };
    if !metadata.is_file() {
        return Err(refuse("is not a regular file".into(), "name a text file"));
    }
    if metadata.len() > limit {
        return Err(refuse(
            format!("is larger than the limit of {} MiB", limit >> 20),
            "move what is not needed to another file",
        ));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)).map_err(unreadable)?;
    Document::decode(bytes).map(Some).map_err(|problem| refuse(problem, "save it as UTF-8"))
}

/// Replaces a file by rename, keeping its permissions and any link to it.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let target =
        if path.is_symlink() { fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()) } else { path.to_owned() };
    let mut temporary = target.clone().into_os_string();
    temporary.push(TEMPORARY_SUFFIX);
    let temporary = PathBuf::from(temporary);
    let write = || -> io::Result<()> {
        let mut file = create(&temporary, |path| File::create(path))?;
        file.write_all(bytes)?;
        if let Ok(metadata) = fs::metadata(&target) {
            file.set_permissions(metadata.permissions())?;
            // Without this, a power cut can leave the name on an empty file.
            file.sync_data()?;
        }
        fs::rename(&temporary, &target)
    };
    write().inspect_err(|_| _ = fs::remove_file(&temporary)).with_context(|| format!("cannot write {}", path.display()))
}

/// Runs `open`, and again after making the folder if that is missing.
pub fn create<T>(path: &Path, open: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    match open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            open(path)
        }
        opened => opened,
    }
}

pub fn open_for_append(path: &Path) -> io::Result<File> {
    create(path, |path| File::options().read(true).append(true).create(true).open(path))
}

pub fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() && !path.is_symlink() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match removed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Copies a file, a link or a folder, with permissions, over whatever is at `to`.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let context = || format!("cannot copy {} to {}", from.display(), to.display());
    let metadata = fs::symlink_metadata(from).with_context(context)?;
    if metadata.is_dir() {
        fs::create_dir_all(to).with_context(context)?;
        return children(from)
            .iter()
            .try_for_each(|child| copy(child, &to.join(child.file_name().unwrap_or_default())));
    }
    remove(to)?;
    if metadata.is_symlink() {
        return create(to, |to| os::symlink(&fs::read_link(from)?, to)).with_context(context);
    }
    create(to, |to| fs::copy(from, to)).map(drop).with_context(context)
}

/// Sorted by name; none when the folder is missing.
pub fn children(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

/// Differs once the file has changed; `None` when it is missing.
pub fn stamp(path: &Path) -> Option<String> {
    fs::symlink_metadata(path).ok().map(|it| if it.is_dir() { "folder".into() } else { os::change_stamp(&it) })
}
