//! The name that a task has in a command that acts on it.

use super::plain_text::one_line;
use crate::model::task::Task;

/// The start of a title finds its task as well as the whole.
const LONGEST_NAME: usize = 120;

/// A name by which `show`, `answer` and `drop` find the task. They ignore backticks, which would end a code span.
pub fn name_of(task: &Task) -> String {
    let name = task.id.as_deref().unwrap_or(&task.title);
    one_line(&name.replace('`', "")).chars().take(LONGEST_NAME).collect()
}
