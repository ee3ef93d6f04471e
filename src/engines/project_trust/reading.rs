//! Reads the records in which CLIs keep their user's decisions.

use std::path::{Path, PathBuf};

use crate::config::EngineOptions;
use crate::engines::fields::text_of;
use crate::engines::logins;
use crate::host::links::real_path;
use crate::model::engine::EngineKind;

/// The folder of the user's own settings.
pub(super) fn home_of(engine: EngineKind) -> PathBuf {
    logins::folder_of(engine).unwrap_or_default()
}

/// Of the decisions about the project and the folders above it, the nearest one holds. Distrust wins a tie.
pub(super) fn nearest_decision<'a>(project: &Path, decisions: impl Iterator<Item = (&'a Path, bool)>) -> Option<bool> {
    let folders = decisions.filter(|(folder, _)| folder.is_absolute()).map(|(folder, it)| (real_path(folder), it));
    let above = folders.filter(|(folder, _)| project.starts_with(folder));
    above.max_by_key(|(folder, is_trusted)| (folder.components().count(), !is_trusted)).map(|(_, it)| it)
}

/// The folders by which a CLI may know the project: its own, and for a linked worktree that of the main one.
pub(super) fn names_of(project: &Path) -> Vec<PathBuf> {
    let main = || {
        let own = project.join(text_of(&project.join(".git")).strip_prefix("gitdir:")?.trim());
        let common = real_path(&own.join(std::fs::read_to_string(own.join("commondir")).ok()?.trim()));
        common.parent().filter(|_| common.ends_with(".git")).map(PathBuf::from)
    };
    [Some(project.to_owned()), main()].into_iter().flatten().collect()
}

/// The value of a flag among the user's extra arguments.
pub(super) fn argument<'a>(options: &'a EngineOptions, flag: &str) -> Option<&'a str> {
    let mut words = options.extra_args.iter().flat_map(|word| word.splitn(2, '='));
    words.find(|word| *word == flag)?;
    words.next()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::store::files;

    #[test]
    fn the_nearest_decision_holds_and_distrust_wins_a_tie() {
        let decide = |decisions: &[(&str, bool)]| {
            nearest_decision(Path::new("/no/work/app"), decisions.iter().map(|(path, it)| (Path::new(path), *it)))
        };
        assert_eq!(decide(&[("/no", true), ("/no/work/", false)]), Some(false));
        assert_eq!(decide(&[("/no/work/app", true), ("/no", false)]), Some(true));
        assert_eq!(decide(&[("/no/work", false), ("/no/work", true)]), Some(false));
        assert_eq!(decide(&[("/no/work/ap", true), ("/no/work/app/src", true), ("", true)]), None);
    }

    #[test]
    fn a_linked_worktree_is_also_known_by_the_main_one() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| real_path(folder.path()).join(path);
        files::replace(&at("main/.git/worktrees/side/commondir"), b"../..\n").unwrap();
        files::replace(&at("side/.git"), b"gitdir: ../main/.git/worktrees/side\n").unwrap();
        assert_eq!(names_of(&at("side")), [at("side"), at("main")]);
        assert_eq!(names_of(&at("main")), [at("main")]);
    }
}
