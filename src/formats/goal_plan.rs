//! The goal planner's reply.

use serde::{Deserialize, Serialize};

use super::pattern;
use super::task_fields::is_none;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalPlan {
    pub criteria: Vec<String>,
    pub stop: String,
    pub steps: Vec<Step>,
    /// In place of steps, for a goal that is too large for one commit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<ProposedStage>,
}

/// No field has a default: a step that lacks one is refused.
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
    /// What only the user can permit: `deployment`, `credentials` or `destruction`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authority: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProposedStage {
    pub title: String,
    pub criteria: Vec<String>,
}

/// What a step may need that only the user can give.
pub const AUTHORITIES: [&str; 3] = ["deployment", "credentials", "destruction"];

impl GoalPlan {
    /// Why the plan cannot be approved, if it cannot.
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
        let mut blanks = self.steps.iter().zip(1..).filter_map(|(step, number)| Some((number, step.blank_field()?)));
        blanks.next().map(|(number, field)| format!("step {number} leaves `{field}` empty"))
    }

    /// The steps that are approved for execution.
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

    /// The authority that the planner declared, or that the step's own words give away.
    pub fn needed_authority(&self) -> Option<&'static str> {
        let signs = [
            pattern!(
                r"(?i)^(?:deploy|roll out)\b|^(?:publish|release|push)\b.*\bto (?:prod|the registry|npm|pypi|crates)"
            ),
            pattern!(
                r"(?i)^(?:rotate|revoke|obtain|use)\b.*\b(?:prod\w*|live|real) (?:\w+ )?(?:credentials?|secrets?|keys?)\b"
            ),
            pattern!(
                r"(?i)^(?:drop|delete|destroy|wipe|truncate)\b.*\b(?:prod|production|live) (?:\w+ )?(?:data|table|bucket|cluster)"
            ),
        ];
        let declared = self.authority.as_deref().filter(|text| !is_none(text)).map(str::to_lowercase);
        // An authority by another name is taken for the gravest.
        let named =
            |text: String| AUTHORITIES.into_iter().find(|name| text.contains(&name[..6])).unwrap_or(AUTHORITIES[2]);
        declared
            .map(named)
            .or(signs.iter().position(|sign| sign.is_match(self.action.trim())).map(|at| AUTHORITIES[at]))
    }
}
