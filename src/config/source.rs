//! Reading the values of the config file, and wording what is wrong with one.

use super::reader;
use crate::model::halt::Halt;
use std::path::Path;
use std::time::Duration;

/// Where the values came from, for wording errors and warnings.
pub(super) struct Source<'a> {
    pub root: &'a Path,
    pub file: Option<&'a Path>,
    pub warnings: Vec<String>,
}

impl Source<'_> {
    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn name(&self) -> String {
        self.file.map_or(reader::FILE_NAME.into(), |path| path.display().to_string())
    }

    pub fn wrong(&self, key: &str, problem: &str, fix: &str) -> Halt {
        Halt::bad_input(format!("{}: `{key}` {problem}", self.name())).hint(fix)
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }
}

/// An empty string counts as absent.
pub(super) fn filled(text: &Option<String>) -> Option<String> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

pub(super) fn limit(seconds: Option<u32>) -> Option<Duration> {
    seconds.filter(|seconds| *seconds > 0).map(|seconds| Duration::from_secs(seconds.into()))
}

/// With forward slashes. JSON reads the lone backslash of `ci\build.sh` as an escape, and no path holds one.
pub(super) fn project_path(written: &str) -> String {
    let escapes = [('\\', "/"), ('\x08', "/b"), ('\x0c', "/f"), ('\n', "/n"), ('\r', "/r"), ('\t', "/t")];
    let path = escapes.iter().fold(written.to_owned(), |path, (escape, meant)| path.replace(*escape, meant));
    path.trim_start_matches("./").to_owned()
}
