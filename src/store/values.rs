//! Stored values: one line of JSON each, which says what format it is in.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{FORMAT, files};
use crate::host::random_tag;
use crate::model::halt::Halt;

/// The line that stores `value`.
pub fn to_line(value: &impl Serialize) -> Result<String> {
    Ok(format!("{{\"format\":{FORMAT},\"value\":{}}}\n", serde_json::to_string(value)?))
}

/// The value in a line of the file at `path`. It is `None` when the line is no JSON, as after a crash in mid-write.
pub fn from_line<T: DeserializeOwned>(line: &[u8], path: &Path) -> Result<Option<T>, Halt> {
    let Ok(record) = serde_json::from_slice::<Value>(line) else { return Ok(None) };
    if let Some(format) = record["format"].as_u64().filter(|format| *format > u64::from(FORMAT)) {
        let message = format!("{} has format {format}, and this release reads up to {FORMAT}", path.display());
        return Err(Halt::bad_input(message).hint("upgrade agentic-loop"));
    }
    decode(&record["value"], path).map(Some)
}

/// Reads a value that came from the file at `path`. A mismatch is an error: dropping it would lose work in silence.
pub fn decode<T: DeserializeOwned>(value: &Value, path: &Path) -> Result<T, Halt> {
    serde_path_to_error::deserialize(value).map_err(|error| undecodable(path, &error))
}

pub(super) fn undecodable(path: &Path, problem: &dyn std::fmt::Display) -> Halt {
    Halt::bad_input(format!("{} holds a record that cannot be read: {problem}", path.display()))
        .hint("undo any edit to that file, or move it away to go on without what it records")
}

pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace(path, to_line(value)?.as_bytes())
}

/// Like `save`, for a value that changes several times a task: appending costs far less than replacing.
pub fn save_latest(path: &Path, value: &impl Serialize) -> Result<()> {
    const COMPACT_AT: u64 = 256 << 10;
    // The leading newline closes a line that a crash cut short.
    let line = format!("\n{}", to_line(value)?);
    if fs::metadata(path).is_ok_and(|metadata| metadata.len() > COMPACT_AT) {
        return files::replace(path, line.as_bytes());
    }
    let appended = files::open_for_append(path).and_then(|mut file| file.write_all(line.as_bytes()));
    appended.with_context(|| format!("cannot write {}", path.display()))
}

/// Saves a value as a new JSON file of `folder`. The names of these files sort by age.
pub(super) fn save_in(folder: &Path, value: &impl Serialize, now: Timestamp) -> Result<()> {
    save(&folder.join(format!("{:020}-{}.json", now.as_microsecond(), random_tag())), value)
}

/// The value of each file in `folder` that has this extension, by name. Any other file may be half written.
pub(super) fn load_each<T: DeserializeOwned>(folder: &Path, extension: &str) -> Result<Vec<(PathBuf, T)>> {
    let paths = files::children(folder).into_iter().filter(|path| path.extension().is_some_and(|it| it == extension));
    paths.filter_map(|path| load(&path).map(|value| Some((path, value?))).transpose()).collect()
}

/// The last whole value that `save` or `save_latest` wrote.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = files::read_optional(path)?.unwrap_or_default();
    for line in bytes.rsplit(|byte| *byte == b'\n') {
        if let Some(value) = from_line(line, path)? {
            return Ok(Some(value));
        }
        // A crash leaves the start of a line, or zeros. Anything else was put there later.
        if let Err(error) = serde_json::from_slice::<Value>(line)
            && !error.is_eof()
            && !line.contains(&0)
        {
            return Err(undecodable(path, &error).into());
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::{load, to_line};

    fn load_from(bytes: &[u8]) -> anyhow::Result<Option<(String, f64)>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        load(file.path())
    }

    #[test]
    fn a_line_that_is_cut_short_anywhere_gives_way_to_the_one_before() {
        let whole = to_line(&("old", 1.0)).unwrap();
        let torn = to_line(&("né\u{1}w\"", -2.5e-9)).unwrap();
        for length in 0..torn.len() - 1 {
            let bytes = [whole.as_bytes(), &torn.as_bytes()[..length]].concat();
            assert_eq!(load_from(&bytes).unwrap(), Some(("old".into(), 1.0)), "{length}");
        }
    }

    #[test]
    fn a_whole_line_that_does_not_decode_is_an_error() {
        for line in [r#"{"format":1,"value":7}"#, r#"{"format":1}"#, "[]", "my notes"] {
            let error = load_from(line.as_bytes()).unwrap_err().to_string();
            assert!(error.contains("holds a record that cannot be read"), "{line}: {error}");
        }
    }
}
