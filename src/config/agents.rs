//! Which engine, model and prompts each role gets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::{Regex, RegexBuilder};

use super::Overrides;
use super::file::{self, ConfigFile, RoleChoice};
use super::source::{Source, filled, limit, project_path};
use crate::formats::document::readable_lines;
use crate::model::engine::EngineKind;
use crate::model::halt::Halt;
use crate::model::outcome::FailureKind;
use crate::model::role::{Role, Tier, Tiered};
use crate::store::files;

/// As a model's name, this passes no model at all.
const CLI_DEFAULT: &str = "default";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub engine: EngineKind,
    pub model: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    models: Tiered<Option<String>>,
    pub extra_args: Vec<String>,
    pub planner_fallback_model: Option<String>,
    pub planner_allowed_tools: Vec<String>,
    pub permission_mode: Option<String>,
    pub plain_output: bool,
    pub argv: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub enum RolePromptSource {
    #[default]
    BuiltIn,
    Overlay {
        path: String,
        text: String,
    },
    Replacement(String),
}

#[derive(Clone, Debug)]
pub struct Agents {
    pub engine: EngineKind,
    options: BTreeMap<EngineKind, EngineOptions>,
    roles: BTreeMap<Role, Choice>,
    pub failover: Vec<EngineKind>,
    pub role_prompts: Tiered<RolePromptSource>,
    pub timeouts: Tiered<Option<Duration>>,
    pub idle_timeout: Option<Duration>,
    /// A `command` engine may be silent by nature, so only a stated idle timeout applies to it.
    pub idle_timeout_is_stated: bool,
    pub retries: u32,
    pub retry_delay: Duration,
    pub waits_for_limits: bool,
    pub limit_margin: Duration,
    pub error_patterns: Vec<(Regex, FailureKind)>,
}

impl Agents {
    pub(super) fn resolve(file: &ConfigFile, overrides: &Overrides, source: &mut Source<'_>) -> Result<Self, Halt> {
        let engine = overrides.engine.or(file.engine).unwrap_or(EngineKind::Opencode);
        let options = EngineKind::ALL.map(|kind| (kind, engine_options(file, kind, kind == engine, source)));
        let intervals = &file.intervals;
        let timeout = |own: Option<u32>| limit(own).or(limit(intervals.timeout_seconds));
        let seconds = |value: Option<u32>, default: u32| Duration::from_secs(value.unwrap_or(default).into());
        let mut agents = Self {
            engine,
            options: options.into(),
            roles: BTreeMap::new(),
            failover: file.failover.clone(),
            role_prompts: Tiered {
                planner: role_prompt(file, engine, Tier::Planner, source)?,
                executor: role_prompt(file, engine, Tier::Executor, source)?,
            },
            timeouts: Tiered {
                planner: timeout(intervals.planner_timeout_seconds),
                executor: timeout(intervals.executor_timeout_seconds),
            },
            idle_timeout: limit(intervals.idle_timeout_seconds.or(Some(1800))),
            idle_timeout_is_stated: intervals.idle_timeout_seconds.is_some(),
            retries: intervals.agent_retries.unwrap_or(2),
            retry_delay: seconds(intervals.agent_retry_delay_seconds, 20),
            waits_for_limits: intervals.wait_for_usage_limit_reset.unwrap_or(true),
            limit_margin: seconds(intervals.usage_limit_margin_seconds, 120),
            error_patterns: error_patterns(file, source)?,
        };
        agents.roles = Role::ALL.map(|role| (role, agents.choose(role, &file.roles, overrides))).into();
        if agents.engines_for(&Role::ALL).contains(&EngineKind::Command) && file.engines.command.argv.is_empty() {
            return Err(source.wrong(
                "engines.command.argv",
                "is not set",
                "name the program, as in \"argv\": [\"my-agent\"]",
            ));
        }
        Ok(agents)
    }

    fn choose(&self, role: Role, roles: &file::Roles, overrides: &Overrides) -> Choice {
        let unset = RoleChoice::default();
        let (own, inherited) = match role {
            Role::Planner => (&roles.planner, &unset),
            Role::Executor => (&roles.executor, &unset),
            Role::Fixer => (&roles.fixer, &roles.executor),
            Role::Repairer => (&roles.repairer, &roles.executor),
            Role::Watcher => (&roles.watcher, &roles.executor),
            Role::Discoverer => (&roles.discoverer, &unset),
            Role::Verifier => (&roles.verifier, &unset),
            Role::Reviewer => (&roles.reviewer, &unset),
            Role::Evaluator => (&roles.evaluator, &unset),
        };
        let engine = own.engine.or(inherited.engine).unwrap_or(self.engine);
        let from_environment = overrides.models.get(role.tier()).clone().filter(|_| engine == self.engine);
        let inherited_model = filled(&inherited.model).filter(|_| inherited.engine.unwrap_or(self.engine) == engine);
        let stated = match role {
            Role::Planner | Role::Executor => from_environment.or(filled(&own.model)),
            _ => filled(&own.model).or(from_environment).or(inherited_model),
        };
        self.with_model(engine, role.tier(), stated)
    }

    fn with_model(&self, engine: EngineKind, tier: Tier, stated: Option<String>) -> Choice {
        let model = stated.or_else(|| self.options(engine).models.get(tier).clone());
        Choice { engine, model: model.filter(|model| model != CLI_DEFAULT) }
    }

    pub fn options(&self, engine: EngineKind) -> &EngineOptions {
        &self.options[&engine]
    }

    pub fn choice(&self, role: Role) -> &Choice {
        &self.roles[&role]
    }

    /// The role's own engine, then those that take over from it.
    pub fn chain(&self, role: Role) -> Vec<Choice> {
        let mut chain = vec![self.choice(role).clone()];
        for engine in &self.failover {
            if chain.iter().all(|choice| choice.engine != *engine) {
                chain.push(self.with_model(*engine, role.tier(), None));
            }
        }
        chain
    }

    pub fn engines_for(&self, roles: &[Role]) -> Vec<EngineKind> {
        let used = |kind: &EngineKind| roles.iter().any(|role| self.chain(*role).iter().any(|it| it.engine == *kind));
        EngineKind::ALL.into_iter().filter(used).collect()
    }
}

fn engine_options(file: &ConfigFile, kind: EngineKind, is_selected: bool, source: &Source<'_>) -> EngineOptions {
    let engine = file.engines.get(kind);
    let words =
        |text: &Option<String>| text.iter().flat_map(|text| text.split_whitespace()).map(str::to_owned).collect();
    let model = |own: &Option<String>, legacy: &Option<String>, default: &str| {
        let default = (kind == EngineKind::Opencode && source.has_file()).then(|| default.to_owned());
        filled(own).or(filled(legacy).filter(|_| is_selected)).or(default)
    };
    let mut argv = engine.argv.clone();
    // From the root, since a worktree lacks a script that is not committed.
    if let Some(program) = argv.first_mut().filter(|it| it.contains(['/', '\\']) && Path::new(it).is_relative()) {
        *program = source.root.join(project_path(program)).components().collect::<PathBuf>().display().to_string();
    }
    EngineOptions {
        models: Tiered {
            planner: model(&engine.planner_model, &file.models.planner, "opencode-go/glm-5.2"),
            executor: model(&engine.executor_model, &file.models.executor, "opencode-go/deepseek-v4-flash"),
        },
        extra_args: words(&engine.extra_args),
        planner_fallback_model: filled(&engine.planner_fallback_model),
        planner_allowed_tools: words(&engine.planner_allowed_tools),
        permission_mode: filled(&engine.permission_mode).filter(|mode| !mode.eq_ignore_ascii_case("bypassPermissions")),
        plain_output: engine.stream_output == Some(false),
        argv,
    }
}

fn role_prompt(
    file: &ConfigFile,
    engine: EngineKind,
    tier: Tier,
    source: &mut Source<'_>,
) -> Result<RolePromptSource, Halt> {
    let pick = |planner: &Option<String>, executor: &Option<String>| {
        filled(if tier == Tier::Planner { planner } else { executor }).map(|path| project_path(&path))
    };
    let mut engines = [engine].into_iter().chain(EngineKind::ALL).map(|kind| file.engines.get(kind));
    let overlay =
        pick(&file.prompt_overlays.planner_prompt_overlay_file, &file.prompt_overlays.executor_prompt_overlay_file)
            .or_else(|| engines.find_map(|it| pick(&it.planner_prompt_overlay_file, &it.executor_prompt_overlay_file)));
    let selected = file.engines.get(engine);
    let replacement = pick(&selected.planner_prompt_file, &selected.executor_prompt_file);
    if let (Some(overlay), Some(replacement)) = (&overlay, &replacement) {
        source.warn(format!("the prompt file {replacement} is ignored, because the overlay {overlay} is set too"));
    }
    let Some(path) = overlay.clone().or(replacement) else { return Ok(RolePromptSource::BuiltIn) };
    Ok(match read_prompt(source.root, &path)? {
        Some(text) if overlay.is_some() => RolePromptSource::Overlay { path, text },
        Some(text) => RolePromptSource::Replacement(text),
        None => {
            source.warn(format!("the prompt file {path} does not exist; using the built-in role prompt"));
            RolePromptSource::BuiltIn
        }
    })
}

pub(super) fn read_prompt(root: &Path, path: &str) -> Result<Option<String>, Halt> {
    let document = files::read_document(&root.join(path), files::TASK_FILE_LIMIT)?;
    Ok(document.map(|document| readable_lines(&document.text).trim().to_owned()))
}

fn error_patterns(file: &ConfigFile, source: &Source<'_>) -> Result<Vec<(Regex, FailureKind)>, Halt> {
    let compile = |(at, entry): (usize, &file::ErrorPattern)| {
        let regex = RegexBuilder::new(&entry.pattern).case_insensitive(true).build();
        let wrong = |error| {
            source.wrong(
                &format!("errorPatterns[{at}].pattern"),
                &format!("is wrong: {error}"),
                "correct the regular expression",
            )
        };
        Ok((regex.map_err(wrong)?, entry.kind))
    };
    file.error_patterns.iter().enumerate().map(compile).collect()
}
