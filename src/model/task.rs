//! One unit of work, wherever it was written down.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub title: String,
    pub id: Option<String>,
    /// The whole entry, as its author wrote it.
    pub text: String,
    pub depends_on: Vec<String>,
    pub scope: Vec<String>,
    /// How many open entries had this title, so that finishing it twice cannot take a namesake.
    pub namesakes: usize,
}

impl Task {
    /// Work that the loop sets itself and that no file lists.
    pub fn chore(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn is_chore(&self) -> bool {
        self.text.is_empty()
    }

    /// Whether both are the same task, even if its text has been edited since.
    pub fn is_same(&self, other: &Self) -> bool {
        self.title == other.title && self.id == other.id && self.is_chore() == other.is_chore()
    }

    /// Whether both name a path that is, or contains, one of the other's.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.scope.iter().any(|ours| other.scope.iter().any(|theirs| paths_overlap(ours, theirs)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    Open,
    Blocked,
    Done,
    /// Its box has another mark, such as `[~]` or `[-]`. Tools disagree on what those mean, but none means done.
    OtherMark,
}

fn paths_overlap(left: &str, right: &str) -> bool {
    // A glob stands for the folder above its first wildcard.
    fn fixed_parts(path: &str) -> impl Iterator<Item = &str> {
        path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).take_while(|part| !part.contains(['*', '?']))
    }
    fixed_parts(left).zip(fixed_parts(right)).all(|(ours, theirs)| ours == theirs)
}

#[cfg(test)]
mod tests {
    use super::paths_overlap;

    #[test]
    fn scopes_overlap_by_whole_path_parts() {
        assert!(paths_overlap("src/", "./src/a.rs"));
        assert!(paths_overlap("src/**/*.rs", "src/tags"));
        assert!(paths_overlap(".", "docs"));
        assert!(!paths_overlap("src/tag", "src/tags"));
        assert!(!paths_overlap("src/*.rs", "docs/"));
    }
}
