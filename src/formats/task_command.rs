//! Writes the commands that act on one task, so that a person can paste them into a shell.

use super::plain_text::one_line;
use crate::model::task::Task;

/// The start of a title finds its task as well as the whole.
const LONGEST_NAME: usize = 120;

/// A name by which `show`, `answer` and `drop` find the task. They ignore backticks, which would end a code span.
pub fn name_of(task: &Task) -> String {
    let name = task.id.as_deref().unwrap_or(&task.title);
    one_line(&name.replace('`', "")).chars().take(LONGEST_NAME).collect()
}

pub fn command(verb: &str, name: &str) -> String {
    let name = one_line(name);
    let end_of_options = if name.starts_with('-') { "-- " } else { "" };
    // Only a NUL cannot be quoted, and `one_line` leaves none.
    format!("agentic-loop {verb} {end_of_options}{}", shlex::try_quote(&name).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_stays_one_word_and_no_option() {
        let name = name_of(&Task::chore("--it's `$(touch x)`;\nmore"));
        let words = shlex::split(&command("answer", &name)).unwrap();
        assert_eq!(words, ["agentic-loop", "answer", "--", "--it's $(touch x); more"]);
    }
}
