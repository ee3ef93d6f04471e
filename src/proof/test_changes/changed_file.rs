//! The two versions of a file, pairing off what both hold, and quoting its code in a finding.

use std::collections::HashMap;
use std::hash::Hash;

use crate::formats::plain_text::{clip, one_line};

/// A file that the task changed. A version is `None` where the file is absent, and empty where it was not read.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl ChangedFile {
    pub(super) fn old(&self) -> &str {
        self.before.as_deref().unwrap_or_default()
    }

    pub(super) fn new_text(&self) -> &str {
        self.after.as_deref().unwrap_or_default()
    }
}

/// What a path holds in one of the two trees.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    OfParent,
    OfTask,
    Text(String),
}

/// Takes the items that have the same key off both lists, in pairs. The first of `other` go, and the last of `one`.
pub(super) fn cancel_out<T, K: Eq + Hash>(one: &mut Vec<T>, other: &mut Vec<T>, key: fn(&T) -> K) {
    let mut unpaired: HashMap<K, usize> = HashMap::new();
    for item in one.iter() {
        *unpaired.entry(key(item)).or_default() += 1;
    }
    let mut take =
        |item: &T| unpaired.get_mut(&key(item)).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    other.retain(|item| !take(item));
    one.retain(take);
}

/// A line of someone's code, fit for a finding.
pub(super) fn quoted(code: &str) -> String {
    format!("`{}`", clip(&one_line(code), 160))
}
