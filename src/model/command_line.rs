//! Writes every `agentic-loop` command that is printed for the user to type.
//!
//! A printed command must act where the run did, and be as confined. So it is built from the run's own flags, which
//! the ledger keeps for the report and the morning's commands.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::workflow::Workflow;

const PROGRAM: &str = "agentic-loop";

/// The flags of a run that a later command has to repeat.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CommandLine {
    /// The three paths are absolute, and there only if the user gave them.
    pub repo_root: Option<String>,
    pub config: Option<String>,
    pub state_dir: Option<String>,
    pub engine: Option<String>,
    /// The loop's own branch, by the name that the run settled on.
    pub branch: Option<String>,
    pub opens_pull_request: bool,
    /// This is true whatever turned the sandbox on, and false only for `--no-sandbox`.
    pub sandbox: Option<bool>,
    /// The text, or `@` and an absolute path.
    pub focus: Option<String>,
    /// The other flags that the workflow was given, such as its caps. Each is a name and perhaps a value.
    pub others: Vec<(String, Option<String>)>,
}

impl CommandLine {
    /// A command that only has to find the repository and its runs, such as `status` or `report ID`.
    pub fn command(&self, verb: &str, arguments: &[&str]) -> String {
        self.written(Words::new(verb).arguments(arguments))
    }

    pub fn doctor(&self) -> String {
        self.written(Words::new("doctor").value("engine", &self.engine))
    }

    /// `show`, `answer` or `drop` for the task of this name, which comes last so that an answer can be typed after it.
    pub fn on_task(&self, verb: &str, name: &str) -> String {
        let words = Words::new(verb).value("branch", &self.branch);
        // Of the three, only `drop` runs the project's code.
        let words = if verb == "drop" { self.with_sandbox(words) } else { words };
        let end_of_options: &[&str] = if name.starts_with('-') { &["--"] } else { &[] };
        self.with_paths(words).arguments(end_of_options).arguments(&[name]).0
    }

    /// `merge` for the run's branch.
    pub fn merge(&self) -> String {
        self.written(self.with_sandbox(Words::new("merge").arguments(&Vec::from_iter(self.branch.as_deref()))))
    }

    /// Starts the run's own workflow again, with these arguments added.
    pub fn again(&self, workflow: Workflow, arguments: &[&str]) -> String {
        let mut words = Words::new(&workflow.to_string()).arguments(arguments);
        words = words.value("branch", &self.branch).switch("pr", self.opens_pull_request && self.branch.is_some());
        words = self.with_sandbox(words).value("focus", &self.focus).value("engine", &self.engine);
        for (name, value) in &self.others {
            words = if value.is_some() { words.value(name, value) } else { words.switch(name, true) };
        }
        self.written(words)
    }

    /// Starts another workflow in the run's place. The flags that only the run's own workflow takes are left out.
    pub fn instead(&self, workflow: Workflow, arguments: &[&str]) -> String {
        Self { others: Vec::new(), ..self.clone() }.again(workflow, arguments)
    }

    /// A stored run's flags, for a reader who has found that run with the flags `now`.
    pub fn found_with(self, now: &Self) -> Self {
        let config = now.config.clone().or(self.config);
        Self { repo_root: now.repo_root.clone(), state_dir: now.state_dir.clone(), config, ..self }
    }

    /// The flags for a reader at the root of another clone, such as that of a pull request.
    pub fn for_another_clone(self, root: &Path) -> Self {
        let in_clone = |path: String| match PathBuf::from(&path).strip_prefix(root) {
            Ok(relative) => relative.display().to_string(),
            Err(_) => path,
        };
        let focus = self.focus.map(|focus| match focus.strip_prefix('@') {
            Some(path) => format!("@{}", in_clone(path.to_owned())),
            None => focus,
        });
        Self { repo_root: None, state_dir: None, config: self.config.map(in_clone), focus, ..self }
    }

    fn with_sandbox(&self, words: Words) -> Words {
        words.switch("sandbox", self.sandbox == Some(true)).switch("no-sandbox", self.sandbox == Some(false))
    }

    fn with_paths(&self, words: Words) -> Words {
        words.value("config", &self.config).value("state-dir", &self.state_dir).value("repo-root", &self.repo_root)
    }

    fn written(&self, words: Words) -> String {
        self.with_paths(words).0
    }
}

/// Returns the first command of ours or of git that `text` has between backticks. A quoted word may hold one too.
pub fn first_in(text: &str) -> Option<&str> {
    let start = [PROGRAM, "git"].iter().filter_map(|program| text.find(&format!("`{program} "))).min()?;
    let rest = &text[start + 1..];
    rest.match_indices('`').map(|(end, _)| &rest[..end]).find(|command| shlex::split(command).is_some())
}

/// A command as far as it has been written.
struct Words(String);

impl Words {
    fn new(verb: &str) -> Self {
        Self(format!("{PROGRAM} {verb}"))
    }

    fn arguments(self, arguments: &[&str]) -> Self {
        Self(arguments.iter().fold(self.0, |text, argument| format!("{text} {}", quoted(argument))))
    }

    fn switch(self, name: &str, is_on: bool) -> Self {
        if is_on { Self(format!("{} --{name}", self.0)) } else { self }
    }

    fn value(self, name: &str, value: &Option<String>) -> Self {
        let Some(value) = value else { return self };
        // Standing alone, a value that begins with a hyphen would be read as a flag.
        let joint = if value.starts_with('-') { '=' } else { ' ' };
        Self(format!("{} --{name}{joint}{}", self.0, quoted(value)))
    }
}

/// One word for the user's shell, on one line.
fn quoted(word: &str) -> String {
    let word = word.replace(char::is_control, " ");
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_./:".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        word
    } else if cfg!(windows) {
        // PowerShell takes typographic quotes for plain ones, and reads two in a row as one.
        let is_quote = |character| matches!(character, '\'' | '\u{2018}'..='\u{201b}');
        let doubled = word.chars().flat_map(|character| vec![character; 1 + usize::from(is_quote(character))]);
        format!("'{}'", String::from_iter(doubled))
    } else {
        // Only a NUL cannot be quoted, and none is left.
        shlex::try_quote(&word).unwrap_or_default().into_owned()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_title_stays_one_word_and_no_option() {
        let line = CommandLine { state_dir: Some("/my state".into()), ..CommandLine::default() };
        let words = shlex::split(&line.on_task("answer", "--it's $(touch x);\nmore")).unwrap();
        assert_eq!(words, ["agentic-loop", "answer", "--state-dir", "/my state", "--", "--it's $(touch x); more"]);
    }

    #[test]
    fn a_command_is_found_whole_although_its_focus_has_backticks() {
        let line = CommandLine { focus: Some("-x in `main`".into()), ..CommandLine::default() };
        let command = line.again(Workflow::Goal, &[]);
        assert_eq!(first_in(&format!("see `goal.delegate`; `{command}` goes on, as `x` does")), Some(&*command));
        assert_eq!(shlex::split(&command).unwrap(), ["agentic-loop", "goal", "--focus=-x in `main`"]);
    }

    #[test]
    fn another_clone_gets_no_path_of_this_one() {
        let path = |path: &str| Some(path.to_owned());
        let (repo_root, config, state_dir) = (path("/repo"), path("/repo/ci/loop.json"), path("/state"));
        let line = CommandLine { repo_root, config, state_dir, ..CommandLine::default() };
        let command = line.for_another_clone(Path::new("/repo")).on_task("answer", "GH-3");
        assert_eq!(command, "agentic-loop answer --config ci/loop.json GH-3");
    }
}
