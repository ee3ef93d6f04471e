//! Prepares a private repository with `parallel.copy` and `parallel.setup`, and again when its manifests change.
//!
//! A command that only installs is spared in a place that is kept or seeded with all that it made. Any other runs once in
//! each place of each run, since it may start a server or fill a database.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;

use super::PrivateRepository;
use crate::ecosystems;
use crate::ecosystems::description::Maker;
use crate::formats::digest::hex_digest;
use crate::formats::plain_text::clip_start;
use crate::host::off_thread;
use crate::host::process::Spec;
use crate::kernel::session::command::{self, CommandRun, Label};
use crate::model::event::{Event, EventScope, GateSubject};
use crate::model::halt::Halt;
use crate::places::label::Installed;
use crate::places::relocate::Relocation;
use crate::places::sifting::{self, CLOCK_LAG};
use crate::places::warm_folders::is_filled_by;
use crate::store::files;

/// What the set-up is called among the gates.
pub const NAME: &str = "setup";

/// The state of the manifests for which a set-up is due.
pub struct Due(String);

/// Whether the tree in the index needs a set-up that has not been run here.
pub async fn due(repository: &PrivateRepository) -> Result<Option<Due>> {
    let parallel = &repository.checkout.session.settings.parallel;
    if parallel.copy.is_empty() && parallel.setup.is_none() {
        return Ok(None);
    }
    let mut pathspecs: Vec<String> =
        ecosystems::each(|it| it.builds.manifests).map(|name| format!(":(glob)**/{name}")).collect();
    // A script or a list that the command names is as good as a manifest.
    let words = parallel
        .setup
        .iter()
        .flat_map(|command| command.split(|it: char| it.is_whitespace() || ";&|<>\"'".contains(it)));
    for word in words.map(|word| word.trim_start_matches("./")) {
        let is_inside = !word.contains("..") && Path::new(word).is_relative();
        if is_inside && repository.git.file(word).is_file() {
            pathspecs.push(format!(":(literal){word}"));
        }
    }
    let manifests = repository.git.staged_entries(&pathspecs).await?;
    let digest = hex_digest(&serde_json::to_vec(&manifests)?);
    Ok((repository.prepared_for.as_ref() != Some(&digest)).then_some(Due(digest)))
}

/// Copies and runs what the settings name. Returns the command's run if it failed.
pub async fn run(
    repository: &mut PrivateRepository,
    due: &Due,
    scope: &EventScope,
    subject: GateSubject,
) -> Result<Option<CommandRun>> {
    let session = repository.checkout.session.clone();
    repository.prepared_for = None;
    for path in &session.settings.parallel.copy {
        if files::stamp(&session.repository.git.file(path)).is_none() {
            session.emit(scope, Event::Warning { text: format!("`parallel.copy` names {path}, which does not exist") });
            continue;
        }
        copy(repository, path).await?;
    }
    repository.isolate().await?;
    let inputs = inputs(repository, due);
    let is_whole = |it: &Installed| it.folders.iter().all(|folder| repository.git.file(folder).is_dir());
    repository.installed =
        repository.installed.clone().filter(|it| Some(&it.inputs) == inputs.as_ref() && is_whole(it));
    if let Some(text) = session.settings.parallel.setup.as_ref().filter(|_| repository.installed.is_none()) {
        let inputs = inputs.filter(|_| ecosystems::only_installs(text));
        let began = SystemTime::now();
        if inputs.is_some() {
            // From here on, the time of a file tells whether the command wrote it.
            tokio::time::sleep(2 * CLOCK_LAG).await;
        }
        repository.turn_hooks_off()?;
        let mut spec = Spec::shell(text, &repository.git.directory);
        for (name, value) in repository.environment() {
            spec.env(&name, value);
        }
        let label =
            Label { name: NAME, entry: None, command: text.clone(), is_advisory: false, subject, runs_tests: false };
        let run = command::run(&session, scope, label, spec).await?;
        if !run.passed {
            return Ok(Some(run));
        }
        session.caches.borrow_mut().has_setup_passed = true;
        if let Some(inputs) = inputs {
            repository.installed =
                installed_since(repository, began).await?.map(|folders| Installed { inputs, folders });
        }
        // The command may have made a folder that is on the user's PATH, such as `.venv/bin`.
        repository.isolate().await?;
    }
    repository.prepared_for = Some(due.0.clone());
    Ok(None)
}

/// A digest of what a set-up can read. There is none if it gets a copied folder, which it may install into.
fn inputs(repository: &PrivateRepository, due: &Due) -> Option<String> {
    let copies: Vec<_> = repository.checkout.copied().iter().map(|path| repository.checkout.git().file(path)).collect();
    let contents: Vec<_> = copies.iter().map(|file| (file, files::fingerprint(file))).collect();
    copies.iter().all(|path| !path.is_dir()).then(|| hex_digest(format!("{} {contents:?}", due.0).as_bytes()))
}

/// The installed folders, unless something else that a gate could need has been written since then.
async fn installed_since(repository: &PrivateRepository, since: SystemTime) -> Result<Option<Vec<String>>> {
    let git = &repository.git;
    let untracked = git.untracked_entries().await?;
    let paths = untracked.iter().map(|entry| entry.trim_end_matches('/'));
    let (folders, others): (Vec<&str>, Vec<&str>) = paths.partition(|it| is_filled_by(Maker::Installer, &git.file(it)));
    let is_needless =
        |path: &&str| ecosystems::each(|it| it.warmth.by_products).any(|end| Path::new(path).ends_with(end));
    let others: Vec<_> = others.into_iter().filter(|path| !is_needless(path)).map(|path| git.entry(path)).collect();
    let is_all = move || others.iter().all(|path| sifting::written_since(path, since, &|_| false).is_empty());
    Ok(off_thread(is_all).await.then(|| folders.into_iter().map(str::to_owned).collect()))
}

async fn copy(repository: &PrivateRepository, path: &str) -> Result<()> {
    let user = &repository.checkout.session.repository;
    let (source, target) = (user.git.file(path), repository.git.entry(path));
    let roots = (user.layout.root.clone(), repository.layout.root.clone());
    off_thread(move || Relocation::new(&roots.0, &roots.1)?.copy(&source, &target)).await
}

/// Makes the repository hold exactly those of the user's files that the rehearsal has chosen.
pub async fn bring_files(repository: &mut PrivateRepository) -> Result<()> {
    let wanted = repository.checkout.brought.borrow().clone();
    let is_lost = |path: &String| {
        files::stamp(&repository.git.entry(path)).is_none()
            && files::stamp(&repository.checkout.git().file(path)).is_some()
    };
    if wanted == repository.brought && !wanted.iter().any(is_lost) {
        return Ok(());
    }
    repository.has_had_more |= repository.brought.iter().any(|path| !wanted.contains(path));
    for path in std::mem::take(&mut repository.brought) {
        files::remove(&repository.git.entry(&path))?;
    }
    for path in wanted.iter().filter(|path| files::stamp(&repository.checkout.git().file(path)).is_some()) {
        copy(repository, path).await?;
    }
    repository.brought = wanted;
    repository.isolate().await
}

/// Ends the run, when the set-up fails without any task's work.
pub fn failed(output: &str) -> Halt {
    Halt::needs_person(format!("`parallel.setup` failed in a new checkout:\n{}", clip_start(output, 1500)))
        .hint("correct the command; it runs at the root of a fresh checkout")
}
