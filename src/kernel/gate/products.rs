//! What earlier builds have left in a gate checkout.
//!
//! `make` keeps using an object whose source has been deleted, so such a tree would pass here and fail in a fresh clone.

use std::path::Path;

use anyhow::Result;

use super::Gate;
use crate::formats::pattern;
use crate::git::Git;
use crate::host::off_thread;
use crate::store::files;

/// Whether each of the gates runs only tools that never use the product of a file that is gone.
pub(super) fn notice_deletions(gates: &[Gate]) -> bool {
    let known = pattern!(
        r"^(cd|cargo|go|gofmt|((uv|poetry) run( --\S+)* )?((\S*/)?python3? -m )?(pytest|unittest|ruff|mypy))( |$)"
    );
    let commands = gates.iter().map(|gate| gate.display(Path::new(".")));
    commands.into_iter().all(|command| {
        command.split(['&', '|', ';', '\n']).map(str::trim).all(|it| it.is_empty() || known.is_match(it))
    })
}

/// Deletes what git does not track, apart from installed dependencies and the `copied` paths. Says whether there was any.
pub(super) async fn remove(git: &Git, copied: &[String]) -> Result<bool> {
    let is_kept = |entry: &str| {
        let folder = git.entry(entry);
        folder.ends_with("node_modules")
            || folder.join("pyvenv.cfg").exists()
            || copied.iter().any(|path| git.entry(path) == folder)
    };
    let untracked = git.untracked_entries().await?;
    let products = untracked.iter().map(|entry| entry.trim_end_matches('/')).filter(|entry| !is_kept(entry));
    let products: Vec<_> = products.map(|entry| git.entry(entry)).collect();
    let has_any = !products.is_empty();
    off_thread(move || products.iter().try_for_each(|product| files::remove(product))).await?;
    Ok(has_any)
}

#[cfg(test)]
mod tests {
    use super::{Gate, notice_deletions};

    #[test]
    fn a_gate_is_trusted_only_if_all_its_commands_are_known_to_notice() {
        for (command, expected) in [
            ("cargo test --locked", true),
            ("cd api && uv run --frozen pytest -q", true),
            (".venv/bin/python -m pytest", true),
            ("make && cargo test", false),
            ("npm test", false),
            ("./go.sh", false),
        ] {
            assert_eq!(notice_deletions(&[Gate::shell("test", command)]), expected, "{command}");
        }
    }
}
