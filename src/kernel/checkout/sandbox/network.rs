//! Closes the sandbox's network, and works out what is to pass.
//!
//! Hosts are learned only from what a person stands behind. Otherwise one night's agent could name a host for the next.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::record;
use super::registries::{self, rules_in};
use super::trial::Trial;
use crate::config::sandbox::Hosts;
use crate::engines::hosts;
use crate::formats::document::{Document, readable};
use crate::git::{history, records};
use crate::host::sandbox::network::rules::{Origin, Rule};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::base::Base;
use crate::kernel::session::Session;
use crate::model::engine::EngineKind;
use crate::model::ids::CommitId;
use crate::model::role::Role;
use crate::store::{files, values};

/// It is beside the remembered passes, which spare the gates the run that it comes from.
fn lessons_file(session: &Session) -> PathBuf {
    session.store().state.join("hosts.json")
}

/// From here on, commands reach only what is listed or learned. Returns the commit that it was learned from.
pub async fn close(checkout: &UserCheckout) -> Result<Option<CommitId>> {
    let session = &checkout.session;
    let (repository, settings) = (&session.repository, &session.settings);
    let Some(mut sandbox) = session.host().sandbox().as_deref().cloned() else { return Ok(None) };
    let mut trial = Trial::new(&sandbox.prefix)?;
    if !sandbox.is_network_closed() {
        sandbox = trial.closed(&sandbox).await?;
    }
    let base = peoples_base(checkout).await?;
    let files = match &base {
        Some(base) => checkout.git().entries_of(&base.tree()).await?,
        None => Vec::new(),
    };
    let mut rules = registries::of_toolchains(&trial, &sandbox, &files).await?;
    rules.extend(registries::in_files(checkout.git(), &files).await?);
    if let Hosts::Listed(listed) = &settings.sandbox.hosts {
        rules.extend_from_slice(listed);
    }
    let mut of_engines = Vec::new();
    for engine in settings.agents.engines_for(&Role::ALL) {
        of_engines.push((engine, named_by_engine(checkout, engine, base.as_ref()).await?));
    }
    let lessons = values::load(&lessons_file(session))?.unwrap_or_default();
    {
        let mut policy = session.host().network.policy();
        policy.rules.extend(rules);
        policy.of_engines.extend(of_engines);
        policy.variables = registries::proxy_variables();
        policy.lessons = lessons;
    }
    record::adopt(repository, sandbox)?;
    session.update(|checkpoint| checkpoint.ledger.is_network_closed = true)?;
    Ok(base)
}

/// Whatever public host the set-up, a gate or a hook reaches during `work` is admitted from then on.
///
/// They must run on nothing but the commit that `close` has returned.
pub async fn learning_from<T>(session: &Session, work: impl Future<Output = Result<T>>) -> Result<T> {
    let network = &session.host().network;
    let earlier = network.policy().lessons.clone();
    network.policy().is_learning = true;
    let result = work.await;
    network.policy().is_learning = false;
    let lessons = network.policy().lessons.clone();
    let new = Vec::from_iter(lessons.reached.difference(&earlier.reached).cloned());
    if !new.is_empty() {
        session.info(format!("the untouched base reaches {}, which the sandbox admits from now on", new.join(", ")));
    }
    if lessons != earlier {
        values::save(&lessons_file(session), &lessons)?;
    }
    result
}

/// The tip of the base that a branch of the loop's own follows, or else the newest commit that the loop has not made.
async fn peoples_base(checkout: &UserCheckout) -> Result<Option<CommitId>> {
    let (git, session) = (checkout.git(), &checkout.session);
    if let Some(branch) = &session.settings.commits.branch
        && let Some(stored) = records::load(git, branch).await?.filter(|stored| stored.record.base.is_some())
        && let Some(base) = Base::find(&session.repository, &session.settings, &stored.record).await?
    {
        return Ok(Some(base.tip));
    }
    history::newest_by_a_person(git, "HEAD").await
}

/// The servers that an engine's variables, arguments and settings name.
async fn named_by_engine(checkout: &UserCheckout, engine: EngineKind, base: Option<&CommitId>) -> Result<Vec<Rule>> {
    let settings = &checkout.session.settings;
    let addresses = hosts::in_surroundings(engine, settings.agents.options(engine), &settings.root);
    let mut rules = rules_in(&addresses.join(" "), Origin::User);
    for file in hosts::settings_files(engine) {
        let (bytes, origin) = read_settings(checkout, &file, base).await?;
        let addresses = hosts::in_settings(&file, &readable(&Document::or_empty(bytes).text));
        rules.extend(rules_in(&addresses.join(" "), origin));
    }
    Ok(rules)
}

/// A file that git tracks is the project's, and counts as the base has it. Any other is the user's own.
async fn read_settings(
    checkout: &UserCheckout,
    file: &Path,
    base: Option<&CommitId>,
) -> Result<(Option<Vec<u8>>, Origin)> {
    let (git, path) = (checkout.git(), file.to_string_lossy());
    if file.is_relative() && git.version_in(&git.head().await?.tree(), &path).await?.is_some() {
        let Some(base) = base else { return Ok((None, Origin::Elsewhere)) };
        return Ok((git.file_at(base, &path).await?, Origin::Elsewhere));
    }
    Ok((files::read_optional(&checkout.session.settings.root.join(file)).unwrap_or_default(), Origin::User))
}
