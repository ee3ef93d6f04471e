//! What task-master keeps beside its plan.

use std::path::Path;

use serde_json::Value;

use super::files::{self, TASK_FILE_LIMIT};
use crate::formats::plain_text::one_line;

/// The tag in use, if `plan` is in `.taskmaster/tasks`. task-master too goes on without a state that it cannot read.
pub fn current_tag(plan: &Path) -> Option<String> {
    let plan = dunce::canonicalize(plan).ok()?;
    let folder = plan.parent()?.parent().filter(|folder| folder.ends_with(".taskmaster"))?;
    let state = files::read_document(&folder.join("state.json"), TASK_FILE_LIMIT).ok()??;
    serde_json::from_str::<Value>(&state.text).ok()?["currentTag"].as_str().map(one_line)
}
