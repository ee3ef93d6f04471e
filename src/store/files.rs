//! Reading with a size limit, and writing so that a crash or a full disk leaves the old content whole.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::formats::digest::hex_digest;
use crate::formats::document::Document;
use crate::host::os;
use crate::model::halt::Halt;

pub const CONFIG_LIMIT: u64 = 1 << 20;
/// The limit for backlogs, plans and goal files.
pub const TASK_FILE_LIMIT: u64 = 16 << 20;
pub const TEMPORARY_SUFFIX: &str = ".agentic-loop-tmp";

pub fn read_optional(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Reads a file that people write. It is `None` when the file does not exist.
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
    Replacement::write(path, bytes)?.put_in_place()
}

/// Writes over a file in place, for a copy that a crash may spoil.
pub fn overwrite(path: &Path, bytes: &[u8]) -> Result<()> {
    create(path, |path| fs::write(path, bytes)).with_context(|| format!("cannot write {}", path.display()))
}

/// What `replace_if_unchanged` found.
pub enum Swap {
    /// It holds the old file, if there was one: a writer that opened it just before may still add to it.
    Done(Option<File>),
    /// The file no longer had the expected content, and was left alone.
    Changed,
}

/// Like `replace`, for a file that someone else may be writing to. `None` expects it to be missing.
pub fn replace_if_unchanged(path: &Path, expected: Option<&[u8]>, bytes: &[u8]) -> Result<Swap> {
    // The slow part comes first, so that the check is made at the last moment.
    let replacement = Replacement::write(path, bytes)?;
    let mut old = File::open(path).ok();
    let mut present = Vec::new();
    if let Some(old) = &mut old {
        old.read_to_end(&mut present).with_context(|| format!("cannot read {}", path.display()))?;
    }
    if old.is_some().then_some(present.as_slice()) != expected {
        return Ok(Swap::Changed);
    }
    // Windows cannot always replace a file that is open.
    let old = old.filter(|_| cfg!(unix));
    replacement.put_in_place()?;
    Ok(Swap::Done(old))
}

/// The new content of a file, written beside it. It is deleted unless it is put in place.
struct Replacement<'a> {
    path: &'a Path,
    target: PathBuf,
    temporary: PathBuf,
}

impl<'a> Replacement<'a> {
    fn write(path: &'a Path, bytes: &[u8]) -> Result<Self> {
        let linked = if path.is_symlink() { fs::canonicalize(path).ok() } else { None };
        let target = linked.unwrap_or_else(|| path.to_owned());
        let mut temporary = target.clone().into_os_string();
        temporary.push(TEMPORARY_SUFFIX);
        let replacement = Self { path, target, temporary: temporary.into() };
        replacement.fill(bytes).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(replacement)
    }

    fn fill(&self, bytes: &[u8]) -> io::Result<()> {
        // Whatever has this name already may be a link that leads anywhere.
        let _ = fs::remove_file(&self.temporary);
        let mut file = create(&self.temporary, |path| File::create_new(path))?;
        file.write_all(bytes)?;
        if let Ok(metadata) = fs::metadata(&self.target) {
            file.set_permissions(metadata.permissions())?;
            // Without this, a power cut can leave the name on an empty file.
            file.sync_data()?;
        }
        Ok(())
    }

    fn put_in_place(self) -> Result<()> {
        fs::rename(&self.temporary, &self.target).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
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

/// Opens a file for appending. A new one is for its owner alone, since agents and gates print whatever they read.
pub fn open_private(path: &Path) -> io::Result<File> {
    create(path, |path| os::private_file().read(true).append(true).create(true).open(path))
}

/// Writes a file that holds a secret, for its owner alone.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    remove(path)?;
    open_private(path)
        .and_then(|mut file| file.write_all(bytes))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Removes a file, a link or a folder with all that is in it, read-only folders included.
pub fn remove(path: &Path) -> Result<()> {
    let is_folder = fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir());
    let removed = if is_folder { remove_folder(path) } else { fs::remove_file(path) };
    match removed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            open_folders(folder);
            fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}

/// Tools such as Go and Bazel leave folders that even their owner may not change.
pub fn open_folders(folder: &Path) {
    // A folder that stays closed fails whatever the caller does next, with a better message.
    let _ = os::open_to_owner(folder);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            open_folders(&entry.path());
        }
    }
}

/// Copies a file, a link or a folder over whatever is at `to`. Sockets and pipes are passed over.
///
/// Permissions and times are kept: an old build product must not look newer than its source.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let context = || format!("cannot copy {} to {}", from.display(), to.display());
    let metadata = fs::symlink_metadata(from).with_context(context)?;
    if metadata.is_dir() {
        if to.is_symlink() {
            remove(to)?;
        }
        fs::create_dir_all(to).with_context(context)?;
        for child in children(from) {
            copy(&child, &to.join(child.file_name().unwrap_or_default()))?;
        }
        return Ok(());
    }
    remove(to)?;
    fs::create_dir_all(to.parent().unwrap_or(to)).with_context(context)?;
    if metadata.is_symlink() {
        fs::read_link(from).and_then(|target| os::symlink(&target, to)).with_context(context)?;
    } else if metadata.is_file() {
        copy_file(from, to, &metadata).with_context(context)?;
    }
    Ok(())
}

fn copy_file(from: &Path, to: &Path, metadata: &fs::Metadata) -> io::Result<()> {
    reflink_copy::reflink_or_copy(from, to)?;
    os::open_to_owner(to)?;
    let file = File::options().write(true).open(to)?;
    file.set_modified(metadata.modified()?)?;
    file.set_permissions(metadata.permissions())
}

/// Stands for a file's content and mode. It is `None` when the file is missing.
pub fn fingerprint(path: &Path) -> Option<String> {
    const LARGEST_READ: u64 = 16 << 20;
    let metadata = fs::symlink_metadata(path).ok()?;
    let content = match fs::read_link(path) {
        Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
        Err(_) if metadata.is_file() && metadata.len() < LARGEST_READ => fs::read(path).ok(),
        Err(_) => None,
    };
    match content {
        Some(bytes) => Some(format!("{} {}", hex_digest(&bytes), os::mode(&metadata))),
        None => stamp(path),
    }
}

pub fn modified(path: &Path) -> Option<std::time::SystemTime> {
    fs::symlink_metadata(path).and_then(|metadata| metadata.modified()).ok()
}

/// Whether a file has a NUL byte near its start, which is git's own test.
pub fn is_binary(path: &Path) -> bool {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(8000).read_to_end(&mut start)).is_ok() && start.contains(&0)
}

/// What is in a folder, sorted by name. A folder that is missing holds nothing.
pub fn children(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

/// Text that differs once the file has changed. It is `None` when the file is missing.
pub fn stamp(path: &Path) -> Option<String> {
    fs::symlink_metadata(path).ok().map(|it| if it.is_dir() { "folder".into() } else { os::change_stamp(&it) })
}
