//! Where there are no overlays, a folder in the box stands in for an engine's, and shows what the user has there.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::host::os;

/// Returns the entries of `original` to mount in `stand_in`: all but the links, and those named in `own`.
pub(super) fn entries_to_show(original: &Path, own: &[String], stand_in: &Path) -> io::Result<Vec<PathBuf>> {
    let mut shown = Vec::new();
    for entry in fs::read_dir(original)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        // A lock that is held outside would stay for the whole call.
        if own.iter().any(|own| name == **own) || name.to_string_lossy().contains(".lock") {
            continue;
        }
        let place = stand_in.join(&name);
        // An earlier command may have left a link there, which a mount would follow.
        let left = fs::symlink_metadata(&place).map(|left| left.file_type());
        match left {
            Ok(left) if left == kind && !left.is_symlink() => {}
            Ok(left) if left.is_dir() => fs::remove_dir_all(&place)?,
            Ok(_) => fs::remove_file(&place)?,
            Err(_) => {}
        }
        if kind.is_symlink() {
            // Mounted, it would show its target even where that is hidden.
            os::symlink(&fs::read_link(entry.path())?, &place)?;
        } else {
            shown.push(entry.path());
        }
    }
    Ok(shown)
}
