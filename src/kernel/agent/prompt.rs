//! Builds a prompt. What never changes goes first, so that providers can cache it.

use crate::formats::plain_text::fenced;

#[derive(Clone, Debug)]
pub struct Prompt {
    body: String,
    /// The section that stays last, whatever is added later.
    ending: String,
}

impl Prompt {
    pub fn new(instructions: &str) -> Self {
        Self { body: instructions.trim().replace("\r\n", "\n"), ending: String::new() }
    }

    /// Adds a section, unless its body is empty.
    pub fn section(mut self, heading: &str, body: &str) -> Self {
        if !body.trim().is_empty() {
            self.body += &format!("\n\n## {heading}\n\n{}", body.trim_end());
        }
        self
    }

    /// Adds output of a command or another agent, which must not read as instructions.
    pub fn quoted(self, heading: &str, text: &str) -> Self {
        if text.trim().is_empty() { self } else { self.section(heading, &fenced(text)) }
    }

    pub fn list(self, heading: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let lines: String = items.into_iter().map(|item| format!("- {}\n", item.as_ref())).collect();
        self.section(heading, &lines)
    }

    pub fn with_project_rules(self) -> Self {
        self.section(
            "Project rules",
            "If the project has a `CLAUDE.md` or an `AGENTS.md`, read it first. Its rules bind you.",
        )
    }

    /// Says which form the reply must take. An agent reads that last.
    pub fn with_form(self, form: &str) -> Self {
        Self { ending: format!("\n\n## Your answer\n\n{form}"), ..self }
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.body, self.ending)
    }
}
