//! Where links lead, and how the loop avoids those that an agent has left for it.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

/// Where a write to an absolute path would land: links are followed, also one whose target does not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        for _ in 0..MOST_LINKS {
            let Ok(target) = real.read_link() else { break };
            real.set_file_name(target);
        }
        let by_parent = || Some(dunce::canonicalize(real.parent()?).ok()?.join(real.file_name()?));
        real = dunce::canonicalize(&real).ok().or_else(by_parent).unwrap_or(real);
    }
    real
}

/// Whether opening `path` reaches nothing outside `root`, and no pipe or device on which it could hang.
pub fn stays_inside(root: &Path, path: &Path) -> bool {
    let Ok(inside) = path.strip_prefix(root) else { return false };
    let mut reached = root.to_owned();
    for part in inside.components() {
        if !matches!(part, Component::Normal(_)) {
            return false;
        }
        reached.push(part);
        if reached.is_symlink() && !dunce::canonicalize(&reached).is_ok_and(|real| real.starts_with(root)) {
            return false;
        }
    }
    fs::metadata(path).ok().is_none_or(|found| found.is_file() || found.is_dir())
}

/// Removes whatever is neither a file nor a folder on the way from `root` to `path`, so that a write there stays there.
pub fn clear_the_way(root: &Path, path: &Path) -> io::Result<()> {
    let steps: Vec<&Path> = path.ancestors().take_while(|step| *step != root && step.starts_with(root)).collect();
    for step in steps.into_iter().rev() {
        if fs::symlink_metadata(step).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            fs::remove_file(step)?;
        }
    }
    Ok(())
}

/// Opens a regular file whose path has no link in it, even while another process is swapping links in and out.
#[cfg(target_os = "linux")]
pub fn open_without_links(path: &Path) -> Option<File> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;

    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path).ok()?;
    let opened = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
    (opened == path && file.metadata().ok()?.is_file()).then_some(file)
}

/// Only bubblewrap's overlays are read this way, and there are none here.
#[cfg(not(target_os = "linux"))]
pub fn open_without_links(_path: &Path) -> Option<File> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_links_that_stay_inside_are_followed() {
        let folder = tempfile::tempdir().unwrap();
        let outside = folder.path().canonicalize().unwrap();
        let root = outside.join("root");
        fs::create_dir_all(root.join("docs")).unwrap();
        fs::write(root.join("docs/plan"), "").unwrap();
        fs::write(outside.join("secret"), "").unwrap();
        for (link, target) in [("near", "docs"), ("far", ".."), ("leaf", "../secret"), ("dangling", "../new")] {
            symlink(target, root.join(link)).unwrap();
        }
        for (path, stays) in [
            ("docs/plan", true),
            ("docs/new/file", true),
            ("near/plan", true),
            ("far/secret", false),
            ("leaf", false),
            ("dangling", false),
            ("docs/../../secret", false),
        ] {
            assert_eq!(stays_inside(&root, &root.join(path)), stays, "{path}");
        }
        assert!(open_without_links(&root.join("docs/plan")).is_some());
        assert!(open_without_links(&root.join("far/secret")).is_none());

        clear_the_way(&root, &root.join("far/secret")).unwrap();
        assert!(!root.join("far").is_symlink());
        assert!(outside.join("secret").exists());
    }
}
