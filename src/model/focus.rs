//! Whether a run has met its focus.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FocusState {
    Met,
    #[default]
    Unmet,
}

/// How a focus stands, in a run whose planner judges it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FocusVerdict {
    /// The digest of the focus, since a resumed run may be given another.
    pub digest: String,
    pub state: FocusState,
    /// What the planner said after `MET:`.
    pub evidence: Option<String>,
}
