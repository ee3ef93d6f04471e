//! Decides which engine, model and prompts each role gets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::{Regex, RegexBuilder};

use super::engine_names;
use super::file::{self, ConfigFile, RoleChoice};
use super::overrides::Overrides;
use super::source::{Source, filled, limit, project_path};
use crate::formats::document::readable_lines;
use crate::model::engine::EngineKind;
use crate::model::halt::Halt;
use crate::model::outcome::FailureKind;
use crate::model::role::{Role, Tier, Tiered};
use crate::store::files;

/// A model of this name is not passed on, so the engine uses its own default.
const CLI_DEFAULT: &str = "default";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub engine: EngineKind,
    pub model: Option<String>,
    /// Of a list, this is the first.
    pub effort: Option<String>,
}

/// The efforts that a role takes in turn. The last one stays.
#[derive(Clone, Debug)]
struct EffortList {
    /// The role that the config names them for. Roles that inherit them carry on where that one has left off.
    owner: Role,
    efforts: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    models: Tiered<Option<String>>,
    pub extra_args: Vec<String>,
    pub planner_fallback_model: Option<String>,
    pub planner_allowed_tools: Vec<String>,
    pub permission_mode: Option<String>,
    pub auth_method: Option<String>,
    pub plain_output: bool,
    /// The program and its arguments, where the config gives them.
    pub argv: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub enum RolePromptSource {
    #[default]
    BuiltIn,
    /// The project's text is added to the built-in prompt.
    Overlay { path: String, text: String },
    /// The project's text takes the place of the built-in prompt.
    Replacement(String),
}

#[derive(Clone, Debug)]
pub struct Agents {
    pub engine: EngineKind,
    options: BTreeMap<EngineKind, EngineOptions>,
    roles: BTreeMap<Role, Choice>,
    efforts: BTreeMap<Role, EffortList>,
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
        engine_names::check(file, overrides.engine, source)?;
        let kinds = file.engines.kinds().into_iter();
        let options = kinds.map(|kind| (kind, engine_options(file, kind, kind == engine, source))).collect();
        let intervals = &file.intervals;
        let timeout = |own: Option<u32>| limit(own).or(limit(intervals.timeout_seconds));
        let seconds = |value: Option<u32>, default: u32| Duration::from_secs(value.unwrap_or(default).into());
        let mut agents = Self {
            engine,
            options,
            roles: BTreeMap::new(),
            efforts: BTreeMap::new(),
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
        for role in Role::ALL {
            let (choice, efforts) = agents.choose(role, &file.roles, overrides);
            agents.roles.insert(role, choice);
            agents.efforts.insert(role, efforts);
        }
        let lacks_model = |choice: &Choice| choice.engine == EngineKind::Opencode && choice.model.is_none();
        if let Some((role, _)) = agents.roles.iter().find(|(_, choice)| choice.effort.is_some() && lacks_model(choice))
        {
            source.warn(format!("opencode 2 takes an effort only with a model, and the {role} has none"));
        }
        let lacks_program = agents.options(EngineKind::Command).argv.is_empty();
        if lacks_program && agents.engines_for(&Role::ALL).contains(&EngineKind::Command) {
            let fix = "name the program, as in \"argv\": [\"my-agent\"]";
            return Err(source.wrong("engines.command.argv", "is not set", fix));
        }
        Ok(agents)
    }

    /// Picks the engine, the model and the efforts of a role. The roles that mend the executor's work inherit its choice.
    fn choose(&self, role: Role, roles: &file::Roles, overrides: &Overrides) -> (Choice, EffortList) {
        let unset = RoleChoice::default();
        let own = roles.get(role);
        let mends = matches!(role, Role::Fixer | Role::Repairer | Role::Watcher);
        let inherited = if mends { &roles.executor } else { &unset };
        let engine = own.engine.or(inherited.engine).unwrap_or(self.engine);
        // A model belongs to one engine, so it carries over only to a role on that engine.
        let from_environment = overrides.models.get(role.tier()).clone().filter(|_| engine == self.engine);
        let inherits = inherited.engine.unwrap_or(self.engine) == engine;
        let inherited_model = filled(&inherited.model).filter(|_| inherits);
        // The environment names the planner's and the executor's model. For other roles it is only a fallback.
        let stated = match role {
            Role::Planner | Role::Executor => from_environment.or(filled(&own.model)),
            _ => filled(&own.model).or(from_environment).or(inherited_model),
        };
        let list = |owner: Role, choice: &RoleChoice| {
            let efforts = choice.effort.0.iter().map(|effort| effort.trim().to_owned());
            EffortList { owner, efforts: efforts.filter(|effort| !effort.is_empty()).collect() }
        };
        let mut efforts = list(role, own);
        if efforts.efforts.is_empty() && mends && inherits {
            efforts = list(Role::Executor, inherited);
        }
        (Choice { effort: efforts.efforts.first().cloned(), ..self.with_model(engine, role.tier(), stated) }, efforts)
    }

    /// The effort of a call by `role` with the model of `model_of`, after `failures` of that call itself.
    /// `earlier_calls` counts the turns that each role has had at the same work.
    pub fn effort(
        &self,
        role: Role,
        model_of: Role,
        earlier_calls: &BTreeMap<Role, usize>,
        failures: usize,
    ) -> Option<String> {
        let EffortList { owner, efforts } = &self.efforts[&role];
        let keeps_own_list = efforts.len() > 1 && self.choice(role).engine == self.choice(model_of).engine;
        if role != model_of && !keeps_own_list {
            // Another role's model is borrowed as a last resort.
            return self.efforts[&model_of].efforts.last().cloned();
        }
        let from_this_list = earlier_calls.iter().filter(|(role, _)| self.efforts[*role].owner == *owner);
        let step = from_this_list.map(|(_, calls)| calls).sum::<usize>() + failures;
        efforts.get(step).or(efforts.last()).cloned()
    }

    fn with_model(&self, engine: EngineKind, tier: Tier, stated: Option<String>) -> Choice {
        let model = stated.or_else(|| self.options(engine).models.get(tier).clone());
        Choice { engine, model: model.filter(|model| model != CLI_DEFAULT), effort: None }
    }

    pub fn options(&self, engine: EngineKind) -> &EngineOptions {
        &self.options[&engine]
    }

    pub fn choice(&self, role: Role) -> &Choice {
        &self.roles[&role]
    }

    /// Lists the role's own engine, then those that take over from it.
    pub fn chain(&self, role: Role) -> Vec<Choice> {
        let mut chain = vec![self.choice(role).clone()];
        for engine in &self.failover {
            if chain.iter().all(|choice| choice.engine != *engine) {
                chain.push(self.with_model(*engine, role.tier(), None));
            }
        }
        chain
    }

    /// Like `chain`, with the role's own engine once for each of its efforts.
    pub fn every_choice(&self, role: Role) -> Vec<Choice> {
        let with = |effort: &String| Choice { effort: Some(effort.clone()), ..self.choice(role).clone() };
        self.chain(role).into_iter().chain(self.efforts[&role].efforts.iter().skip(1).map(with)).collect()
    }

    /// Lists every engine that these roles may use, failover included.
    pub fn engines_for(&self, roles: &[Role]) -> Vec<EngineKind> {
        let choices: Vec<Choice> = roles.iter().flat_map(|role| self.chain(*role)).collect();
        self.options.keys().copied().filter(|kind| choices.iter().any(|choice| choice.engine == *kind)).collect()
    }
}

fn engine_options(file: &ConfigFile, kind: EngineKind, is_selected: bool, source: &Source<'_>) -> EngineOptions {
    let engine = file.engines.get(kind);
    // The older `models` section applies to the selected engine. Only opencode has default models, and only when
    // there is a config file.
    let model = |own: &Option<String>, legacy: &Option<String>, default: &str| {
        let legacy = if is_selected { filled(legacy) } else { None };
        let default = (kind == EngineKind::Opencode && source.file.is_some()).then(|| default.to_owned());
        filled(own).or(legacy).or(default)
    };
    let mut argv = if kind == EngineKind::Command { engine.argv.clone() } else { engine.acp.clone() };
    // A relative path starts at the project's root, since a private repository lacks an uncommitted script.
    if let Some(program) = argv.first_mut()
        && program.contains(['/', '\\'])
        && Path::new(program).is_relative()
    {
        let path: PathBuf = source.root.join(project_path(program)).components().collect();
        *program = path.display().to_string();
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
        auth_method: filled(&engine.auth_method),
        plain_output: engine.stream_output == Some(false),
        argv,
    }
}

fn words(text: &Option<String>) -> Vec<String> {
    text.as_deref().unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

/// Of a pair of paths from the config, this returns the one for `tier`.
fn path_for(tier: Tier, planner: &Option<String>, executor: &Option<String>) -> Option<String> {
    let written = if tier == Tier::Planner { planner } else { executor };
    filled(written).map(|path| project_path(&path))
}

/// An overlay suits any engine, so one in another engine's section is used if there is no better one.
fn overlay_path(file: &ConfigFile, selected: EngineKind, tier: Tier) -> Option<String> {
    let shared = &file.prompt_overlays;
    if let Some(path) = path_for(tier, &shared.planner_prompt_overlay_file, &shared.executor_prompt_overlay_file) {
        return Some(path);
    }
    std::iter::once(selected).chain(file.engines.kinds()).find_map(|kind| {
        let engine = file.engines.get(kind);
        path_for(tier, &engine.planner_prompt_overlay_file, &engine.executor_prompt_overlay_file)
    })
}

fn role_prompt(
    file: &ConfigFile,
    engine: EngineKind,
    tier: Tier,
    source: &mut Source<'_>,
) -> Result<RolePromptSource, Halt> {
    let overlay = overlay_path(file, engine, tier);
    let selected = file.engines.get(engine);
    let replacement = path_for(tier, &selected.planner_prompt_file, &selected.executor_prompt_file);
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
    let mut patterns = Vec::new();
    for (index, entry) in file.error_patterns.iter().enumerate() {
        let regex = RegexBuilder::new(&entry.pattern).case_insensitive(true).build().map_err(|error| {
            let key = format!("errorPatterns[{index}].pattern");
            source.wrong(&key, &format!("is wrong: {error}"), "correct the regular expression")
        })?;
        patterns.push((regex, entry.kind));
    }
    Ok(patterns)
}
