//! Keeps the user's GitHub login from the processes that the loop starts.

use std::ffi::OsString;
use std::path::Path;

pub const TOKEN_VARIABLES: [&str; 4] = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
/// A shorter value is a placeholder, which another variable may hold by chance.
const SHORTEST_TOKEN: usize = 12;

/// The changes to the environment that leave `gh` logged out. `None` removes a variable.
///
/// `empty_folder` stands in for the folder in which `gh` stores its login.
pub fn withheld(empty_folder: &Path) -> Vec<(String, Option<OsString>)> {
    let tokens = TOKEN_VARIABLES.iter().filter_map(|name| std::env::var(name).ok());
    let tokens: Vec<String> = tokens.filter(|token| token.len() >= SHORTEST_TOKEN).collect();
    let mut changes: Vec<(String, Option<OsString>)> = TOKEN_VARIABLES.map(|name| (name.to_owned(), None)).into();
    for (name, value) in std::env::vars_os() {
        if tokens.iter().any(|token| value.to_string_lossy().contains(token)) {
            changes.push((name.to_string_lossy().into_owned(), None));
        }
    }
    changes.push(("GH_CONFIG_DIR".into(), Some(empty_folder.into())));
    changes
}
