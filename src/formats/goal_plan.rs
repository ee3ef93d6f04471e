//! The plan that the goal planner replies with, and the checks that it must pass.

use serde::{Deserialize, Serialize};

use super::pattern;
use super::task_fields::is_none;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalPlan {
    pub criteria: Vec<String>,
    pub stop: String,
    pub steps: Vec<Step>,
    /// Stages take the place of steps in a goal that is too large for one commit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<ProposedStage>,
}

/// Only `authority` has a default, so a step that lacks any other field is refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub action: String,
    pub scope: Vec<String>,
    pub preconditions: String,
    pub expected: String,
    pub validation: String,
    pub rollback: String,
    pub risk: String,
    pub agent: String,
    pub optional: bool,
    /// The step needs this permission from the user. It should be one of `AUTHORITIES`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authority: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProposedStage {
    pub title: String,
    pub criteria: Vec<String>,
}

const DEPLOYMENT: &str = "deployment";
const CREDENTIALS: &str = "credentials";
const DESTRUCTION: &str = "destruction";
/// An authority is a permission that a step may need and that only the user can give.
pub const AUTHORITIES: [&str; 3] = [DEPLOYMENT, CREDENTIALS, DESTRUCTION];

impl GoalPlan {
    /// Says why the plan cannot be approved, if it cannot.
    pub fn flaw(&self, needs_criteria: bool) -> Option<String> {
        let is_blank = |text: &String| text.trim().is_empty();
        if self.stages.iter().any(|stage| is_blank(&stage.title) || stage.criteria.iter().all(is_blank)) {
            return Some("every stage needs a title and criteria".into());
        }
        if !self.stages.is_empty() {
            return None;
        }
        if needs_criteria && self.criteria.iter().all(is_blank) {
            return Some("it proposes no `criteria`".into());
        }
        if is_blank(&self.stop) {
            return Some("it has no `stop` condition".into());
        }
        if self.required().next().is_none() {
            return Some("it has no step that is not optional".into());
        }
        for (step, number) in self.steps.iter().zip(1..) {
            if let Some(field) = step.blank_field() {
                return Some(format!("step {number} leaves `{field}` empty"));
            }
        }
        None
    }

    /// Yields the steps that are approved for execution.
    pub fn required(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| !step.optional)
    }
}

impl Step {
    fn blank_field(&self) -> Option<&'static str> {
        let fields = [
            ("action", &self.action),
            ("preconditions", &self.preconditions),
            ("expected", &self.expected),
            ("validation", &self.validation),
            ("rollback", &self.rollback),
            ("risk", &self.risk),
            ("agent", &self.agent),
        ];
        fields.into_iter().find(|(_, text)| text.trim().is_empty()).map(|(name, _)| name)
    }

    /// Returns the authority that the planner declared, or else the one that the wording of the action implies.
    pub fn needed_authority(&self) -> Option<&'static str> {
        match &self.authority {
            Some(declared) if !is_none(declared) => Some(authority_named(declared)),
            _ => authority_implied_by(self.action.trim()),
        }
    }
}

/// The first six letters are enough, as in "deploy". An unknown name is taken for the gravest authority.
fn authority_named(name: &str) -> &'static str {
    let name = name.to_lowercase();
    AUTHORITIES.into_iter().find(|authority| name.contains(&authority[..6])).unwrap_or(DESTRUCTION)
}

fn authority_implied_by(action: &str) -> Option<&'static str> {
    let deploys =
        pattern!(r"(?i)^(?:deploy|roll out)\b|^(?:publish|release|push)\b.*\bto (?:prod|the registry|npm|pypi|crates)");
    let uses_credentials = pattern!(
        r"(?i)^(?:rotate|revoke|obtain|use)\b.*\b(?:prod\w*|live|real) (?:\w+ )?(?:credentials?|secrets?|keys?)\b"
    );
    let destroys = pattern!(
        r"(?i)^(?:drop|delete|destroy|wipe|truncate)\b.*\b(?:prod|production|live) (?:\w+ )?(?:data|table|bucket|cluster)"
    );
    if deploys.is_match(action) {
        Some(DEPLOYMENT)
    } else if uses_credentials.is_match(action) {
        Some(CREDENTIALS)
    } else if destroys.is_match(action) {
        Some(DESTRUCTION)
    } else {
        None
    }
}
