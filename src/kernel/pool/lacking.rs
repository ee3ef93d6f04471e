//! Finds out whether the gates are red only because a new checkout lacks something that the user's tree has.
//!
//! Small ignored text files, such as `.env` or a generated `_version.py`, are brought along from then on. Anything else
//! only the user can supply, so the run ends with the cure. No command ever runs in the user's tree for this.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::ecosystems;
use crate::ecosystems::description::Contents;
use crate::formats::pattern;
use crate::formats::plain_text::{clip_start, listed};
use crate::git::secrets::text_on_disk;
use crate::host::{off_thread, os};
use crate::kernel::checkout::sandbox::secret_files::Hidden;
use crate::kernel::checkout::{UserCheckout, ignored};
use crate::kernel::gate::runner::{Candidate, GateRunner};
use crate::kernel::gate::{Gate, GateFailure};
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::store::{files, values};

/// With the two red runs before them and the one with all the files, that makes eight.
const MOST_NARROWING_RUNS: usize = 5;
/// The trial with all that the user's tree has copies no more than this.
const MOST_BYTES_TRIED: u64 = 2 << 30;
const SETUP_ADVICE: &str = "a new checkout has no ignored or uncommitted files: prepare it with `parallel.setup` and \
                            `parallel.copy`, or commit what is missing";

fn record(checkout: &UserCheckout) -> PathBuf {
    checkout.session.store().tree.join("brought.json")
}

/// Brings the files that an earlier rehearsal found, as long as they are still the user's to bring.
pub(super) async fn recall(checkout: &UserCheckout) -> Result<()> {
    let mut names: Vec<String> = values::load(&record(checkout))?.unwrap_or_default();
    if !names.is_empty() {
        let (offered, hidden) = (small_files(checkout).await?, Hidden::of(checkout).await?);
        names.retain(|name| offered.contains(name) && !hidden.covers(&checkout.git().file(name)));
    }
    checkout.brought.replace(names);
    Ok(())
}

/// The user's small ignored text files, the likeliest first.
async fn small_files(checkout: &UserCheckout) -> Result<Vec<String>> {
    let mut paths = ignored::small_text_files(checkout.git(), checkout.git().ignored().await?).await;
    // A copy of what a build makes would let the gates pass on yesterday's code.
    paths.retain(|path| is_the_users(checkout, path) && !ecosystems::is_a_product(path));
    paths.sort_by_key(|path| !pattern!(r"(^|/)\.env|version|local|config|settings").is_match(path));
    Ok(paths)
}

/// Whether an untracked path is neither the loop's own nor copied already.
fn is_the_users(checkout: &UserCheckout, path: &str) -> bool {
    let ownership = checkout.ownership.borrow();
    let is_copied = checkout.session.settings.parallel.copy.iter().any(|copied| Path::new(path).starts_with(copied));
    let holds_logs = ownership.generated.iter().any(|prefix| prefix.starts_with(&format!("{path}/")));
    !is_copied && !holds_logs && !ownership.is_the_loops(path)
}

/// What the user's tree has and a new checkout has not.
struct Offer {
    small_files: Vec<String>,
    /// All of it, but for what the sandbox hides.
    entries: Vec<String>,
    /// The small files that the sandbox hides.
    hidden: Vec<String>,
}

/// Gates that fail on a tree, and may pass with more of the user's files.
pub(super) struct RedGates<'a> {
    pub runner: &'a GateRunner,
    pub candidate: Candidate,
    pub gates: &'a [Gate],
}

impl RedGates<'_> {
    async fn passes_with(&self, more: &[String]) -> Result<bool> {
        let checkout = &self.runner.checkout;
        checkout.brought.borrow_mut().extend_from_slice(more);
        // With other files it is another question, and a pass does not make the gate flaky.
        checkout.coordinator.forget_failures();
        let is_green = self.runner.is_green(&self.candidate, self.gates).await;
        checkout.brought.borrow_mut().retain(|path| !more.contains(path));
        checkout.coordinator.forget_failures();
        is_green
    }

    /// What the set-up or the gates have made in the checkout is a product, and never brought.
    async fn offer(&self) -> Result<Offer> {
        let checkout = &self.runner.checkout;
        let (git, hidden) = (checkout.git(), Hidden::of(checkout).await?);
        let (mut small_files, untracked) = (small_files(checkout).await?, git.untracked_entries().await?);
        let is_hidden = |path: &String| hidden.covers(&git.file(path));
        let is_new = |path: &String| !checkout.brought.borrow().contains(path) && !self.runner.has_made(path);
        let config = checkout.session.settings.config_in_tree();
        let mut entries: Vec<String> = untracked.iter().map(|entry| entry.trim_end_matches('/').to_owned()).collect();
        entries.retain(|it| is_the_users(checkout, it) && is_new(it) && !is_hidden(it) && Some(it) != config.as_ref());
        let hidden = small_files.extract_if(.., |path| is_hidden(path)).collect();
        small_files.retain(is_new);
        Ok(Offer { small_files, entries, hidden })
    }

    /// Says whether the gates pass with small files, which are brought along from here on. `what` names the gate.
    pub async fn bring_small_files(&self, what: &str) -> Result<bool> {
        self.bring_some_of(&self.offer().await?.small_files, what).await
    }

    async fn bring_some_of(&self, files: &[String], what: &str) -> Result<bool> {
        if files.is_empty() || !self.passes_with(files).await? {
            return Ok(false);
        }
        let checkout = &self.runner.checkout;
        let needed = narrow(files.to_vec(), async |files: &[String]| self.passes_with(files).await).await?;
        checkout.session.info(format!("{what} needs your ignored {}, so each checkout gets a copy", listed(&needed)));
        checkout.brought.borrow_mut().extend(needed);
        values::save(&record(checkout), &*checkout.brought.borrow())?;
        Ok(true)
    }
}

/// Says whether `gates`, which fail on the base, pass with files that are brought along from here on.
///
/// It fails if they need something that cannot be brought.
pub(super) async fn bring_what_helps(
    runner: &GateRunner,
    base: &CommitId,
    gates: &[Gate],
    failure: &GateFailure,
) -> Result<bool> {
    let checkout = &runner.checkout;
    let red = RedGates { runner, candidate: Candidate::of_commit(base), gates };
    let offer = red.offer().await?;
    if red.bring_some_of(&offer.small_files, &failure.name()).await? {
        return Ok(true);
    }
    let once_needed: Vec<String> = values::load(&record(checkout))?.unwrap_or_default();
    let words = format!("{}\n{}", failure.command, failure.output);
    let is_needed = |path: &&String| once_needed.contains(path) || is_missed(&checkout.git().file(path), &words);
    let cure = if let Some(file) = offer.hidden.iter().find(is_needed) {
        format!("the sandbox hides your {file}; if agents and gates may read it, name it in `parallel.copy`")
    } else if checkout.session.settings.sandbox.is_on && runner.have_passed_unconfined(gates, &base.tree()).await? {
        "it passes outside the sandbox; list what it needs in `sandbox.write`, `sandbox.keep` or `parallel.copy`"
            .to_owned()
            + if checkout.session.host().is_network_closed() { ", and its servers in `sandbox.hosts`" } else { "" }
    } else {
        let root = checkout.git().directory.clone();
        let entries = off_thread(move || those_that_fit(&root, offer.entries)).await;
        if entries.iter().all(|entry| offer.small_files.contains(entry)) || !red.passes_with(&entries).await? {
            return Ok(false);
        }
        // A flaky gate may have passed by chance.
        if red.passes_with(&[]).await? {
            return Ok(true);
        }
        format!("it passes with your {}; {SETUP_ADVICE}", listed(entries))
    };
    let output = clip_start(failure.output.trim(), 1500);
    Err(Halt::needs_person(format!("{} fails in a new checkout:\n{output}", failure.name())).hint(cure).into())
}

/// Leaves out as many of the files, with all of which the gates pass, as a few runs allow.
async fn narrow(mut needed: Vec<String>, passes_with: impl AsyncFn(&[String]) -> Result<bool>) -> Result<Vec<String>> {
    let halves = |files: &[String]| {
        let (likely, unlikely) = files.split_at(files.len() / 2);
        if likely.is_empty() { Vec::new() } else { vec![unlikely.to_vec(), likely.to_vec()] }
    };
    // Most projects need just the likeliest file, so all others are left out first.
    let mut groups = VecDeque::from_iter(needed.get(1..).filter(|rest| !rest.is_empty()).map(<[String]>::to_vec));
    groups.extend(needed.get(..1).map(<[String]>::to_vec));
    let mut runs = 0;
    while let Some(group) = groups.pop_front().filter(|_| runs < MOST_NARROWING_RUNS) {
        let rest: Vec<String> = needed.iter().filter(|path| !group.contains(path)).cloned().collect();
        runs += usize::from(!rest.is_empty());
        if !rest.is_empty() && passes_with(&rest).await? {
            needed = rest;
        } else {
            halves(&group).into_iter().rev().for_each(|half| groups.push_front(half));
        }
    }
    Ok(needed)
}

/// Whether the text names the file, or a variable that it sets.
fn is_missed(file: &Path, words: &str) -> bool {
    let text = text_on_disk(file, 1 << 20).unwrap_or_default();
    let mut variables = pattern!(r"(?m)^\s*(?:export )?([A-Z][A-Z0-9_]{3,})\s*=").captures_iter(&text);
    file.file_name().is_some_and(|name| words.contains(&*name.to_string_lossy()))
        || variables.any(|found| words.contains(&found[1]))
}

/// Leaves out caches, which a build makes again, and whatever would take too much room.
fn those_that_fit(root: &Path, mut entries: Vec<String>) -> Vec<String> {
    fn size(path: &Path, most: u64) -> u64 {
        let Ok(metadata) = path.symlink_metadata() else { return 0 };
        let children = if metadata.is_dir() { files::children(path) } else { Vec::new() };
        children.iter().fold(metadata.len(), |sum, child| if sum > most { sum } else { sum + size(child, most - sum) })
    }
    let mut room = MOST_BYTES_TRIED;
    entries.retain(|entry| {
        let path = root.join(os::path(entry));
        let is_a_cache = ecosystems::tool_folder(&path) == Some(Contents::Cache);
        let left = if is_a_cache { None } else { room.checked_sub(size(&path, room)) };
        room = left.unwrap_or(room);
        left.is_some()
    });
    entries
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::narrow;

    #[tokio::test]
    async fn a_few_runs_find_the_files_that_are_needed() {
        for (count, wanted, most_kept) in
            [(1, vec![0], 1), (200, vec![0], 1), (3, vec![2], 1), (3, vec![0, 2], 2), (40, vec![17], 20)]
        {
            let runs = Cell::new(0);
            let has_all = |files: &[String]| wanted.iter().all(|number: &u32| files.contains(&number.to_string()));
            let passes_with = async |files: &[String]| {
                runs.update(|count| count + 1);
                Ok(has_all(files))
            };
            let kept = narrow((0..count).map(|number| number.to_string()).collect(), passes_with).await.unwrap();
            assert!(has_all(&kept) && kept.len() <= most_kept && runs.get() <= 5, "{wanted:?}: {kept:?}");
        }
    }
}
