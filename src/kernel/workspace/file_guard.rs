//! Undoes what an agent in the user's tree does to bookkeeping that it may not edit, such as a tick in the plan.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::formats::document::{decode_lossless, encode_lossless};
use crate::kernel::session::Session;
use crate::store::files;

/// Each file's path, and its content unless it is missing. It can be stored, for a process that follows a crash.
#[derive(Default, Serialize, Deserialize)]
pub struct Copies(Vec<(String, Option<String>)>);

fn read(session: &Session, path: &str) -> Result<Option<String>> {
    Ok(files::read_optional(&session.repository.git.file(path))?.map(|bytes| decode_lossless(&bytes).into_owned()))
}

impl Copies {
    pub fn take<'a>(session: &Session, paths: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        paths.into_iter().map(|path| Ok((path.to_owned(), read(session, path)?))).collect::<Result<_>>().map(Self)
    }

    /// Puts back the files that have changed, and returns their paths. The edit may be the user's, so a copy is kept.
    ///
    /// `may_stand` is given a path, its earlier text and its present one.
    pub fn put_back(self, session: &Session, may_stand: impl Fn(&str, &str, &str) -> bool) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for (path, before) in self.0 {
            let now = read(session, &path)?;
            if now == before || may_stand(&path, before.as_deref().unwrap_or(""), now.as_deref().unwrap_or("")) {
                continue;
            }
            let copy = now.map(|_| session.repository.keep_copy(&path)).transpose()?;
            let file = session.repository.git.file(&path);
            before.map_or_else(|| files::remove(&file), |text| files::replace(&file, &encode_lossless(&text)))?;
            let copy = copy.map_or(String::new(), |copy| format!("; the changed version is {}", copy.display()));
            session.warn(format!("{path} changed while an agent was at work, and was put back{copy}"));
            changed.push(path);
        }
        Ok(changed)
    }
}
