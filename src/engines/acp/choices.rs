//! Sets a session's model, effort and mode, from among those that the agent offers.

use agent_client_protocol::v1::schema::{
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigSelectOption,
    SessionConfigSelectOptions, SessionModeState,
};
use serde_json::Value;

use crate::engines::fields::items;
use crate::engines::request::Request;
use crate::formats::plain_text::listed;
use crate::model::outcome::{Failure, FailureKind};

/// In the mode of this name, gemini and qwen ask before each edit and command.
const ASKING_MODE: &str = "default";

#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The mode that the config names.
    pub mode: Option<String>,
    /// A mode that we have defined. An agent that offers it runs the guard by itself.
    pub guarded_mode: Option<String>,
}

impl Wishes {
    pub fn of(request: &Request<'_>) -> Self {
        Self {
            model: request.model.map(str::to_owned),
            effort: request.effort.map(str::to_owned),
            mode: request.options.permission_mode.clone(),
            guarded_mode: None,
        }
    }
}

/// The next thing to do before the prompt.
#[derive(Debug, PartialEq)]
pub(super) enum Step {
    SetOption {
        id: String,
        value: String,
    },
    /// This and `SetModel` are for agents that have no config options.
    SetMode(String),
    SetModel(String),
    Notice(String),
}

/// What the agent offers for one setting.
struct Menu {
    /// The id of the config option, if it is one.
    id: Option<String>,
    current: String,
    /// Each entry has a value, and a name for people.
    entries: Vec<(String, String)>,
}

impl Menu {
    fn find(&self, wanted: &str) -> Option<&str> {
        let by_value = self.entries.iter().find(|(value, _)| value == wanted);
        let by_name = || self.entries.iter().find(|(_, name)| name.eq_ignore_ascii_case(wanted));
        by_value.or_else(by_name).map(|(value, _)| value.as_str())
    }

    /// Returns the step that chooses `wanted`, unless it is chosen already.
    fn choose(&self, what: &str, wanted: &str, older_step: fn(String) -> Step) -> Result<Option<Step>, Failure> {
        let value = self.find(wanted).unwrap_or(wanted).to_owned();
        if value == self.current {
            return Ok(None);
        }
        if self.find(wanted).is_none() {
            let offered = listed(self.entries.iter().map(|(value, _)| value));
            return Err(misconfigured(format!("the agent has no {what} `{wanted}`; it offers {offered}")));
        }
        Ok(Some(match self.id.clone() {
            Some(id) => Step::SetOption { id, value },
            None => older_step(value),
        }))
    }
}

pub(super) struct Choices {
    /// Each wish is taken out when it has been dealt with.
    wishes: Wishes,
    is_mode_settled: bool,
    options: Vec<SessionConfigOption>,
    modes: Option<SessionModeState>,
    models: Value,
}

impl Choices {
    pub fn new(wishes: Wishes) -> Self {
        Self { wishes, is_mode_settled: false, options: Vec::new(), modes: None, models: Value::Null }
    }

    /// Takes in what a response says is on offer. One choice can change the others, as a model does the efforts.
    pub fn note(&mut self, response: &Value) {
        if response["configOptions"].is_array() {
            let options = items(&response["configOptions"]).cloned();
            self.options = options.filter_map(|option| serde_json::from_value(option).ok()).collect();
        }
        if let Ok(modes) = serde_json::from_value(response["modes"].clone()) {
            self.modes = Some(modes);
        }
        if response["models"].is_object() {
            self.models = response["models"].clone();
        }
    }

    pub fn runs_the_guard(&self) -> bool {
        self.wishes.guarded_mode.as_ref().is_some_and(|mode| self.has_mode(mode))
    }

    pub fn next_step(&mut self) -> Result<Option<Step>, Failure> {
        // The mode comes first, since a mode can bring a model of its own.
        for step_for in [Self::mode_step, Self::model_step, Self::effort_step] {
            if let Some(step) = step_for(self)? {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    fn mode_step(&mut self) -> Result<Option<Step>, Failure> {
        if std::mem::replace(&mut self.is_mode_settled, true) {
            return Ok(None);
        }
        let usual = [self.wishes.guarded_mode.as_deref(), Some(ASKING_MODE)];
        let usual = usual.into_iter().flatten().find(|mode| self.has_mode(mode));
        let Some(mode) = self.wishes.mode.as_deref().or(usual) else { return Ok(None) };
        let menu = self.mode_menu().ok_or_else(|| misconfigured("the agent has no modes; remove `permissionMode`"))?;
        menu.choose("mode", mode, Step::SetMode)
    }

    fn model_step(&mut self) -> Result<Option<Step>, Failure> {
        let Some(model) = self.wishes.model.take() else { return Ok(None) };
        let menu = self.option(&Category::Model, &["model"]).or_else(|| self.older_model_menu()).ok_or_else(|| {
            misconfigured(format!(
                "the agent offers no choice of model; remove `{model}` from the config, or pass it as an argument in `acp`"
            ))
        })?;
        menu.choose("model", &model, Step::SetModel)
    }

    fn effort_step(&mut self) -> Result<Option<Step>, Failure> {
        let Some(effort) = self.wishes.effort.take() else { return Ok(None) };
        match self.option(&Category::ThoughtLevel, &["thought_level", "effort", "reasoning_effort"]) {
            Some(menu) => menu.choose("effort", &effort, Step::Notice),
            None => Ok(Some(Step::Notice(format!("the agent offers no choice of effort, so `{effort}` is not used")))),
        }
    }

    fn has_mode(&self, mode: &str) -> bool {
        self.mode_menu().is_some_and(|menu| menu.find(mode).is_some())
    }

    /// An option need not have a category, and is then known by one of its `usual_ids`.
    fn option(&self, category: &Category, usual_ids: &[&str]) -> Option<Menu> {
        let by_category = self.options.iter().find(|option| option.category.as_ref() == Some(category));
        let by_id = || self.options.iter().find(|option| usual_ids.contains(&option.id.to_string().as_str()));
        let option = by_category.or_else(by_id)?;
        let SessionConfigKind::Select(select) = &option.kind else { return None };
        let entries: Vec<&SessionConfigSelectOption> = match &select.options {
            SessionConfigSelectOptions::Ungrouped(entries) => entries.iter().collect(),
            SessionConfigSelectOptions::Grouped(groups) => groups.iter().flat_map(|group| &group.options).collect(),
            _ => return None,
        };
        Some(Menu {
            id: Some(option.id.to_string()),
            current: select.current_value.to_string(),
            entries: entries.iter().map(|entry| (entry.value.to_string(), entry.name.clone())).collect(),
        })
    }

    fn mode_menu(&self) -> Option<Menu> {
        self.option(&Category::Mode, &["mode"]).or_else(|| {
            let modes = self.modes.as_ref()?;
            let entries = modes.available_modes.iter().map(|mode| (mode.id.to_string(), mode.name.clone())).collect();
            Some(Menu { id: None, current: modes.current_mode_id.to_string(), entries })
        })
    }

    /// The protocol has dropped this list, but agents still send it.
    fn older_model_menu(&self) -> Option<Menu> {
        let entry = |model: &Value| Some((model["modelId"].as_str()?.to_owned(), model["name"].as_str()?.to_owned()));
        let entries = items(&self.models["availableModels"]).filter_map(entry).collect();
        Some(Menu { id: None, current: self.models["currentModelId"].as_str()?.to_owned(), entries })
    }
}

fn misconfigured(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::Misconfigured, message)
}
