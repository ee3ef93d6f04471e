//! A key that a CLI adds to the project's settings by itself, which is no work of the agent's.

use std::path::PathBuf;

use jsonc_parser::ParseOptions;
use serde_json::Value;

pub struct OwnEdit {
    pub file: PathBuf,
    key: &'static str,
    /// The file's text before the call.
    before: String,
}

impl OwnEdit {
    /// It is `None` unless the file holds settings. `key` is the one that the CLI adds or renews.
    pub(super) fn expected(file: PathBuf, key: &'static str) -> Option<Self> {
        let before = file.is_file().then(|| std::fs::read_to_string(&file).ok())??;
        Some(Self { file, key, before })
    }

    /// Returns the text to put back, if `after` has the CLI's edit. What an agent has changed beside it stays.
    pub fn undone(&self, after: &str) -> Option<String> {
        if after == self.before {
            return None;
        }
        let (mut old, mut new) = (settings_in(&self.before)?, settings_in(after)?);
        let (old_value, new_value) = (old.remove(self.key), new.remove(self.key));
        if old_value == new_value {
            None
        } else if old == new {
            Some(self.before.clone())
        } else {
            // A first line can be cut out cleanly, since it ends with its own comma.
            let line = format!("\n  \"{}\": {},", self.key, new_value?);
            (old_value.is_none() && after.contains(&line)).then(|| after.replacen(&line, "", 1))
        }
    }
}

fn settings_in(text: &str) -> Option<serde_json::Map<String, Value>> {
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &ParseOptions::default()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_clis_own_key_is_undone() {
        let before = "{ // mine\n\"a\": 1}";
        let edit = OwnEdit { file: PathBuf::new(), key: "$v", before: before.into() };
        assert_eq!(edit.undone("{\n  \"a\": 1,\n  \"$v\": 4\n}").as_deref(), Some(before));
        assert_eq!(edit.undone("{\n  \"$v\": 4,\"a\": 2}").as_deref(), Some("{\"a\": 2}"));
        assert_eq!([before, "{\"a\": 1}", "{\"a\": 2}", "{"].map(|after| edit.undone(after)), [None, None, None, None]);
    }
}
