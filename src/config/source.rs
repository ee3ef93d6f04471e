//! Helpers that read the values of the config file, and word what is wrong with one.

use std::path::Path;
use std::time::Duration;

use super::reader;
use crate::model::halt::Halt;

/// A source knows where the values came from, so that errors can name the file. It also collects the warnings.
pub(super) struct Source<'a> {
    pub root: &'a Path,
    /// The config file, or `None` when the values were detected.
    pub file: Option<&'a Path>,
    pub warnings: Vec<String>,
}

impl Source<'_> {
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

/// Returns the trimmed text. A blank string counts as absent.
pub(super) fn filled(text: &Option<String>) -> Option<String> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Zero seconds means that there is no limit.
pub(super) fn limit(seconds: Option<u32>) -> Option<Duration> {
    seconds.filter(|seconds| *seconds > 0).map(|seconds| Duration::from_secs(seconds.into()))
}

/// Spells a path from the config with forward slashes.
///
/// JSON reads the `\b` of `ci\build.sh` as a backspace. No path holds such a character, so it is turned back.
pub(super) fn project_path(written: &str) -> String {
    let mut path = written.to_owned();
    for (read, meant) in [('\\', "/"), ('\x08', "/b"), ('\x0c', "/f"), ('\n', "/n"), ('\r', "/r"), ('\t', "/t")] {
        path = path.replace(read, meant);
    }
    path.trim_start_matches("./").to_owned()
}
