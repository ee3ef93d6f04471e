//! The names of commits and trees, as types that cannot be mixed up.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// Declares a name that is stored, shown and passed to git as plain text.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

id! {
    /// The full id of a commit.
    CommitId
}

id! {
    /// A name by which git finds a tree: its own id, or that of a commit which holds it.
    ///
    /// Equal names mean equal files, but not the other way round. `Git::tree_of` gives the tree's own id.
    Treeish
}

id! {
    /// A digest of a tree without its bookkeeping files. Every verdict is bound to one.
    TreeKey
}

impl CommitId {
    pub fn tree(&self) -> Treeish {
        Treeish(self.0.clone())
    }
}

/// The id of a tree itself, so two are equal exactly when their files are. It serves wherever a `Treeish` is wanted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TreeId(Treeish);

impl TreeId {
    /// `id` is what git has printed for a tree. Only `git/` reads that.
    pub fn from_git(id: impl Into<String>) -> Self {
        Self(Treeish::new(id))
    }
}

impl Deref for TreeId {
    type Target = Treeish;

    fn deref(&self) -> &Treeish {
        &self.0
    }
}

impl From<TreeId> for Treeish {
    fn from(id: TreeId) -> Self {
        id.0
    }
}

impl fmt::Display for TreeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A path's mode and content, as git records them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub mode: String,
    pub id: String,
}

impl Version {
    /// Git gives a path that is absent a mode of zeros, which is `None` here.
    pub fn new(mode: &str, id: &str) -> Option<Self> {
        (mode != "000000").then(|| Self { mode: mode.to_owned(), id: id.to_owned() })
    }

    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }

    pub fn is_gitlink(&self) -> bool {
        self.mode == "160000"
    }
}

/// A path and its version, which is `None` where the path is absent.
pub type Entry = (String, Option<Version>);
