//! Opens a private repository as warm as is safe: the one that an earlier run kept, or else a seeded one.
//!
//! Seeds come from a gate checkout that has passed on the branch, or from the user's tree, and never from a workspace.
//! Whatever goes wrong here costs only a cold build.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::{PrivateRepository, Purpose, registry};
use crate::ecosystems::description::Maker;
use crate::ecosystems::{self, each};
use crate::formats::digest::hex_digest;
use crate::host::{off_thread, os};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::sandbox::secret_files::Hidden;
use crate::model::halt::Halt;
use crate::model::ids::{CommitId, Treeish};
use crate::places::label::{self, Label};
use crate::places::seed::{Seed, Untracked};
use crate::places::warm_folders;

/// Returns a repository with HEAD at `commit`, in which `tree` is to be checked out next, and the label of the
/// files that it has been given, if any.
pub async fn open(
    checkout: &Rc<UserCheckout>,
    purpose: Purpose,
    commit: &CommitId,
    tree: &Treeish,
) -> Result<(PrivateRepository, Option<Label>)> {
    // Agents' code has run in a warm place, and what it left there must not teach the sandbox a host.
    let warm = if checkout.session.host().network.policy().is_learning {
        None
    } else if let Some(kept) = unless_it_fails(kept(checkout, purpose, commit, tree).await)?.flatten() {
        Some(kept)
    } else {
        unless_it_fails(seeded(checkout, purpose, commit).await)?.flatten()
    };
    let Some((mut repository, label)) = warm else {
        return Ok((PrivateRepository::create(checkout, purpose, commit).await?, None));
    };
    repository.installed.clone_from(&label.installed);
    Ok((repository, Some(label)))
}

/// Only what ends the run is an error here.
pub fn unless_it_fails<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if !error.is::<Halt>() => {
            tracing::debug!("going on without a warm place: {error:#}");
            Ok(None)
        }
        result => result.map(Some),
    }
}

async fn kept(
    checkout: &Rc<UserCheckout>,
    purpose: Purpose,
    commit: &CommitId,
    tree: &Treeish,
) -> Result<Option<(PrivateRepository, Label)>> {
    let (user, settings) = (&checkout.session.repository, &checkout.session.settings);
    let (cache, name, surroundings) = (registry::cache(user), purpose.name(), label::surroundings(settings));
    if !cache.has(&name, &surroundings) {
        return Ok(None);
    }
    let root = registry::register(user, &name).await?;
    let entries = user.git.entries_of(tree).await?;
    let in_root = |path: &String| root.join(os::path(path));
    let tracked: Vec<PathBuf> = entries.iter().map(|(path, _)| in_root(path)).collect();
    let named: Vec<PathBuf> = settings.cache.paths.iter().map(in_root).collect();
    let place = root.clone();
    let take = move || -> Result<Option<Label>> {
        let label = cache.take(&name, &place, &surroundings)?;
        warm_folders::sift(&place, &tracked, &named)?;
        Ok(label)
    };
    let Some(label) = off_thread(take).await? else { return Ok(None) };
    let repository = PrivateRepository::init(checkout, purpose, &root, commit).await?;
    // Git reads each file. One that is right keeps its time, so that nothing is built again for it.
    let git = repository.git.with_index(&repository.index());
    git.set_entries(&entries).await?;
    git.refresh_index().await?;
    Ok(Some((repository, label)))
}

async fn seeded(
    checkout: &Rc<UserCheckout>,
    purpose: Purpose,
    commit: &CommitId,
) -> Result<Option<(PrivateRepository, Label)>> {
    let surroundings = label::surroundings(&checkout.session.settings);
    let (seed, label) = match registry::cache(&checkout.session.repository).seed(&surroundings) {
        Some((place, label)) => (Some(Seed::of_whole(&place)), label),
        None => (users_seed(checkout).await?, Label::default()),
    };
    let Some(seed) = seed else { return Ok(None) };
    let repository = PrivateRepository::create(checkout, purpose, commit).await?;
    let place = repository.git.directory.clone();
    off_thread(move || seed.plant(&place)).await?;
    Ok(Some((repository, label)))
}

/// A build folder that has grown for months is passed over, if a copy in each place would not fit the cache.
async fn users_seed(checkout: &UserCheckout) -> Result<Option<Seed>> {
    let settings = &checkout.session.settings;
    let tree = untracked(checkout, &checkout.git().directory, checkout.git().ignored().await?);
    let hidden = Hidden::of(checkout).await?;
    let most_bytes = settings.cache.most_bytes / (settings.parallel.jobs + settings.parallel.slots + 1) as u64;
    let gather = move || {
        Some(Seed::of_the_user(&tree, &|path| hidden.covers(path)))
            .filter(|it| !it.is_empty() && it.bytes() <= most_bytes)
    };
    Ok(off_thread(gather).await)
}

/// What is copied from the user's tree anyway is no part of a seed.
fn untracked(checkout: &UserCheckout, root: &Path, mut entries: Vec<String>) -> Untracked {
    let copied = checkout.copied();
    let is_apart = |path: &String| {
        copied.iter().all(|copy| !Path::new(path).starts_with(copy) && !Path::new(copy).starts_with(path))
    };
    entries.retain(is_apart);
    let named = checkout.session.settings.cache.paths.iter().filter(|path| is_apart(path)).cloned().collect();
    Untracked { root: root.to_owned(), entries, named }
}

pub struct SeedWanted {
    /// A digest of the manifests.
    manifests: String,
    /// Whether the last seed had others, and so has each place that was kept.
    is_outdated: bool,
}

/// Whether there is no seed for the dependencies of `tree`, and some place of the run would have to build them.
pub async fn seed_wanted(checkout: &UserCheckout, tree: &Treeish) -> Result<Option<SeedWanted>> {
    let settings = &checkout.session.settings;
    let (cache, surroundings) = (registry::cache(&checkout.session.repository), label::surroundings(settings));
    let earlier = cache.manifests_of_seed(&surroundings);
    let workers = (1..=settings.parallel.jobs).map(|number| Purpose::Workspace { number, worker: number });
    let mut places = workers.chain((1..=settings.parallel.slots).map(Purpose::GateCheckout));
    if earlier.is_none() && places.all(|purpose| cache.has(&purpose.name(), &surroundings)) {
        return Ok(None);
    }
    let mut manifests = checkout.git().entries_of(tree).await?;
    manifests.retain(|(path, _)| ecosystems::is_a_manifest(path));
    let mut seedings = each(|it| it.warmth.folders).filter_map(|kind| kind.seeding.as_ref());
    let can_be_seeded = seedings.any(|it| manifests.iter().any(|(path, _)| Path::new(path).ends_with(it.manifest)));
    let digest = hex_digest(&serde_json::to_vec(&manifests)?);
    let is_wanted = (can_be_seeded || !settings.cache.paths.is_empty()) && earlier.as_ref() != Some(&digest);
    Ok(is_wanted.then_some(SeedWanted { manifests: digest, is_outdated: earlier.is_some() }))
}

/// Makes the seed from a gate checkout in which nothing is running.
pub async fn take_seed(repository: &PrivateRepository, label: Label, wanted: SeedWanted) -> Result<()> {
    let (git, user) = (repository.git.with_index(&repository.index()), &repository.checkout.session.repository);
    let tree = untracked(&repository.checkout, &git.directory, git.untracked_entries().await?);
    let (cache, sandbox) = (registry::cache(user), user.host.sandbox().as_deref().cloned());
    let renew = move || {
        // Each kept place would build the new dependencies for itself. That is the lesser cost only beside a build that
        // no seed can replace.
        let has_own_build = warm_folders::among(&tree.root, &tree.entries).iter().any(|it| it.1.maker == Maker::Build);
        if wanted.is_outdated && !has_own_build {
            cache.remove_offered()?;
        }
        let seed = Seed::of_checkout(&tree, label.installed.is_some(), sandbox.as_ref());
        cache.renew_seed(label, wanted.manifests, |place| seed.plant(place))
    };
    off_thread(renew).await
}
