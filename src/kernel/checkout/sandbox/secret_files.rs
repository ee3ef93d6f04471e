//! The files of the user's checkout that hold secrets, and the loop's copies of such files.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::Settings;
use crate::ecosystems::each;
use crate::git::secrets::text_on_disk;
use crate::kernel::checkout::{UserCheckout, ignored};
use crate::kernel::session::repository::Repository;
use crate::secrets::{env_file, secret_in};

const LARGEST_READ: usize = 1 << 20;

/// What the run's sandbox hides of the user's checkout, wholly or in part. No copy of it may get inside.
pub struct Hidden(Vec<PathBuf>);

impl Hidden {
    pub async fn of(checkout: &UserCheckout) -> Result<Self> {
        let (repository, settings) = (&checkout.session.repository, &checkout.session.settings);
        if !settings.sandbox.is_on {
            return Ok(Self(Vec::new()));
        }
        let (secret, mixed) = in_checkout(repository, settings).await?;
        Ok(Self([secret, mixed, settings.sandbox.hide.paths.clone()].concat()))
    }

    /// Whether the path is hidden, or holds something that is.
    pub fn covers(&self, path: &Path) -> bool {
        self.0.iter().any(|hidden| hidden.starts_with(path) || path.starts_with(hidden))
    }
}

/// Returns the places to hide, and the files from which only the credentials are to be taken.
pub async fn in_checkout(repository: &Repository, settings: &Settings) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let git = &repository.git;
    let (secrets, entries) = (git.secrets().await?, git.ignored().await?);
    let mut env_files = git.env_files(&entries);
    env_files.retain(|_, text| env_file::variables(text).any(|(name, value)| secret_in(name, value).is_some()));

    let (mut hidden, mut mixed) = (Vec::from_iter(env_files.into_keys()), Vec::new());
    for path in ignored::small_text_files(git, entries).await {
        let text = text_on_disk(&git.file(&path), LARGEST_READ).unwrap_or_default();
        let is_login = each(|it| it.home.credentials_in_tree).any(|name| Path::new(&path).ends_with(name));
        if is_login || !secrets.added("", &text).is_empty() {
            hidden.push(path);
        } else if each(|it| it.home.mixed_files_in_tree).any(|name| Path::new(&path.to_lowercase()).ends_with(name)) {
            mixed.push(path);
        }
    }
    let is_wanted = |file: &PathBuf| settings.parallel.copy.iter().any(|copied| file.starts_with(git.file(copied)));
    let [mut hidden, mixed]: [Vec<PathBuf>; 2] =
        [hidden, mixed].map(|paths| paths.iter().map(|path| git.file(path)).filter(|file| !is_wanted(file)).collect());
    hidden.push(repository.store.kept());
    Ok((hidden, mixed))
}
