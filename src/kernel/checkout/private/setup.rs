//! Prepares a private repository with `parallel.copy` and `parallel.setup`, and again when its manifests change.

use anyhow::Result;

use super::PrivateRepository;
use crate::ecosystems;
use crate::formats::digest::hex_digest;
use crate::formats::plain_text::clip_start;
use crate::host::off_thread;
use crate::host::process::Spec;
use crate::kernel::session::command::{self, CommandRun, Label};
use crate::model::event::{Event, EventScope, GateSubject};
use crate::model::halt::Halt;
use crate::places::relocate;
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
        let is_inside = !word.contains("..") && std::path::Path::new(word).is_relative();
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
    if let Some(text) = &session.settings.parallel.setup {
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
        // The command may have made a folder that is on the user's PATH, such as `.venv/bin`.
        repository.isolate().await?;
    }
    repository.prepared_for = Some(due.0.clone());
    Ok(None)
}

async fn copy(repository: &PrivateRepository, path: &str) -> Result<()> {
    let user = &repository.checkout.session.repository;
    let (source, target) = (user.git.file(path), repository.git.entry(path));
    let roots = (user.layout.root.clone(), repository.layout.root.clone());
    off_thread(move || relocate::copy(&source, &target, &roots.0, &roots.1)).await
}

/// Makes the repository hold exactly those of the user's files that the rehearsal has chosen.
pub async fn bring_files(repository: &mut PrivateRepository) -> Result<()> {
    let wanted = repository.checkout.brought.borrow().clone();
    if wanted == repository.brought {
        return Ok(());
    }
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
