//! Whether each agent CLI that the settings name is installed, starts and is logged in.

use std::collections::BTreeSet;

use anyhow::Result;

use super::acp;
use super::check::{Check, probe};
use super::reach::Reach;
use crate::config::Settings;
use crate::engines;
use crate::formats::plain_text::{clip, listed, one_line};
use crate::host::Host;
use crate::host::process::End;
use crate::kernel::agent::program::{ask_major_version, program_spec};
use crate::model::engine::EngineKind;
use crate::model::role::Role;

pub(super) async fn examine(host: &Host, settings: &Settings, reach: &Reach) -> Result<Vec<Check>> {
    let settings = &Settings { root: reach.folder(&settings.root).to_owned(), ..settings.clone() };
    let mut checks = Vec::new();
    for kind in settings.agents.engines_for(&Role::ALL) {
        let installation = installation(host, settings, kind).await?;
        let is_installed = installation.ok;
        checks.push(installation);
        if is_installed && kind.speaks_acp() {
            let options = settings.agents.options(kind);
            let is_the_configs_command = !options.argv.is_empty() || !options.extra_args.is_empty();
            checks.push(match reach.left_out(&format!("{kind} session")).filter(|_| is_the_configs_command) {
                Some(check) => check,
                None => reach.explained(acp::examine(host, settings, kind).await?),
            });
        } else if is_installed {
            checks.extend(login(host, settings, kind).await?.map(|check| reach.explained(check)));
            checks.extend(refusal_of_user(settings, kind));
        }
    }
    Ok(checks)
}

async fn installation(host: &Host, settings: &Settings, kind: EngineKind) -> Result<Check> {
    let name = kind.name();
    let advice = engines::engine(kind).install_advice();
    let mut spec = program_spec(settings, kind);
    let Ok(path) = spec.locate() else {
        return Ok(Check::failed(name, format!("`{}` is not on PATH", spec.program.display()), advice));
    };
    if !engines::engine(kind).has_version_flag(settings.agents.options(kind)) {
        return Ok(Check::passed(name, path.display().to_string()));
    }
    spec.args(["--version"]);
    let answer = probe(host, spec).await?;
    if !answer.end.succeeded() {
        let detail = format!("`{name} --version` {}: {}", answer.end.words(), clip(&one_line(&answer.output), 300));
        return Ok(Check::failed(name, detail, format!("install it again: {advice}")));
    }
    let version = engines::version_in(&answer.output).unwrap_or("unknown version");
    Ok(Check::passed(name, format!("{version} at {}", path.display())))
}

async fn login(host: &Host, settings: &Settings, kind: EngineKind) -> Result<Option<Check>> {
    let name = format!("{kind} login");
    let engine = engines::engine(kind);
    let major_version = if engine.needs_version() { ask_major_version(host, settings, kind).await? } else { None };
    let Some(question) = engine.login_probe(major_version) else { return Ok(None) };
    let mut spec = program_spec(settings, kind);
    spec.args(question.args);
    let asked = spec.display();
    let mut answer = probe(host, spec.clone()).await?;
    if question.needs_second_try && !(question.is_logged_in)(answer.end.succeeded(), &answer.output) {
        answer = probe(host, spec).await?;
    }
    if !matches!(answer.end, End::Exited(_)) {
        let detail = format!("`{asked}` {}", answer.end.words());
        return Ok(Some(Check::failed(&name, detail, "run it yourself to see why")));
    }
    if !(question.is_logged_in)(answer.end.succeeded(), &answer.output) {
        return Ok(Some(Check::failed(&name, format!("`{asked}` shows no login"), engine.login_advice())));
    }
    if question.lists_models {
        let missing = unlisted_models(settings, kind, &answer.output);
        if !missing.is_empty() {
            let advice = engine.login_advice();
            let fix = format!("{advice}, or choose a listed model or \"default\" under `engines.{kind}`");
            return Ok(Some(Check::failed(&name, format!("`{asked}` does not list {}", listed(missing)), fix)));
        }
    }
    Ok(Some(Check::passed(&name, format!("ready, according to `{asked}`"))))
}

/// Returns the models that the settings choose for this engine, and that are not among the lines of `listing`.
fn unlisted_models(settings: &Settings, kind: EngineKind, listing: &str) -> BTreeSet<String> {
    let mut missing = BTreeSet::new();
    for choice in Role::ALL.into_iter().flat_map(|role| settings.agents.chain(role)) {
        let Some(model) = choice.model else { continue };
        // What follows a `#` chooses a variant, and the listing has only the models.
        let name = model.split('#').next().unwrap_or_default();
        if choice.engine == kind && !listing.lines().any(|line| line.trim() == name) {
            missing.insert(model);
        }
    }
    missing
}

fn refusal_of_user(settings: &Settings, kind: EngineKind) -> Option<Check> {
    let refusal = engines::engine(kind).refusal_of_user(settings.agents.options(kind));
    let refusal = refusal.filter(|_| !settings.sandbox.is_on)?;
    Some(Check::failed(&format!("{kind} user"), refusal.reason, refusal.fix))
}
