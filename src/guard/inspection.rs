//! Follows one tool call through its scripts and wrappers, and collects its effects.

use std::collections::HashMap;

use serde_json::Value;

use super::effect::{CommandEffect, Effect, patched_paths};
use super::script::{self, Step, UNKNOWN, Variables};
use super::wrappers::{self, Inner};
use super::{arguments, rules};
use crate::formats::pattern;

/// How many `sh -c`, `eval`, `sudo` and the like may stand inside each other.
const DEEPEST: usize = 16;

const TOO_INTRICATE: &str = "a command too intricate to check";

/// Finds the effects of one tool call. Tools are told apart by name and input, since each engine spells them its way.
pub fn inspect(tool: &str, input: &Value, environment: HashMap<String, String>) -> Vec<CommandEffect> {
    let name = tool.to_ascii_lowercase();
    let mut inspection = Inspection { findings: Vec::new(), variables: Variables::new(environment) };
    let directory = first_field(input, &["workdir", "cwd"]).unwrap_or_default().to_owned();
    let mut place = Place { directory, depth: 0, is_remote: false };

    if name.ends_with("patch") {
        let patch = first_field(input, &["patchText", "patch", "input", "command"]).or(input.as_str());
        for path in patched_paths(patch.unwrap_or_default()) {
            inspection.note(Effect::Writes(path.to_owned()), tool, &place);
        }
    } else if let Some(path) = edited_path(&name, input) {
        let path = inspection.variables.with_home(path.trim_start_matches('@'));
        inspection.note(Effect::Writes(path), tool, &place);
    } else if let Some(script) = shell_text(input) {
        inspection.variables.raise_allowance(script.len());
        inspection.script(&script, &mut place);
    }
    if let Some(what) = sql_text(&name, input).and_then(rules::sql_danger) {
        inspection.note(Effect::Destroys(what), tool, &place);
    }
    inspection.findings
}

fn first_field<'a>(input: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| input[name].as_str())
}

/// Returns the path that a tool changes, if its name says that it changes files.
fn edited_path<'a>(tool: &str, input: &'a Value) -> Option<&'a str> {
    // The tools of an MCP server can take a `path` that is not a file's.
    let is_about_files = !tool.starts_with("mcp") || tool.contains("file");
    if !is_about_files || !pattern!("write|edit|create|move|delete").is_match(tool) {
        return None;
    }
    first_field(input, &["file_path", "filePath", "notebook_path", "path"])
}

fn shell_text(input: &Value) -> Option<String> {
    match &input["command"] {
        Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
        _ => first_field(input, &["command", "cmd", "chars"]).map(str::to_owned),
    }
}

/// A `query` is SQL only for a database tool. A web search has one too.
fn sql_text<'a>(tool: &str, input: &'a Value) -> Option<&'a str> {
    if pattern!("sql|postgres|database|supabase|db(?:_|$)").is_match(tool) {
        first_field(input, &["sql", "query", "statement"])
    } else {
        input["sql"].as_str()
    }
}

struct Inspection {
    findings: Vec<CommandEffect>,
    variables: Variables,
}

/// A place says where a command runs.
#[derive(Clone)]
struct Place {
    /// The working directory. It is empty while it is still the one where the call starts.
    directory: String,
    /// How many wrappers stand around the command.
    depth: usize,
    /// The command runs on another machine or in a container, where paths mean something else.
    is_remote: bool,
}

impl Place {
    fn join(&self, path: &str) -> String {
        const LONGEST_PATH: usize = 4096;
        let has_drive_letter = path.get(1..2) == Some(":");
        if path.starts_with(['/', '\\', UNKNOWN]) || has_drive_letter || self.directory.is_empty() {
            path.to_owned()
        } else if self.directory.len() > LONGEST_PATH {
            UNKNOWN.to_string()
        } else {
            format!("{}/{path}", self.directory)
        }
    }
}

impl Inspection {
    fn script(&mut self, text: &str, place: &mut Place) {
        let Some(steps) = script::steps(text, &mut self.variables) else {
            self.note(Effect::Destroys(TOO_INTRICATE), text, place);
            return;
        };
        let mut outer_directories = Vec::new();
        for step in steps {
            match step {
                Step::Run(command) => self.command(&command.words, command.input.as_deref(), place),
                Step::Redirect(path) => self.note(Effect::Writes(path.clone()), &format!("> {path}"), place),
                Step::EnterSubshell => outer_directories.push(place.directory.clone()),
                Step::LeaveSubshell => place.directory = outer_directories.pop().unwrap_or_default(),
            }
        }
    }

    fn command(&mut self, words: &[String], input: Option<&str>, place: &mut Place) {
        let Some((program, arguments)) = words.split_first() else { return };
        let program = arguments::program_name(program);
        let shown = words.join(" ");
        if place.depth > DEEPEST {
            self.note(Effect::Destroys(TOO_INTRICATE), &shown, place);
            return;
        }
        if matches!(program.as_str(), "cd" | "pushd" | "popd") {
            place.directory = match arguments.iter().find(|word| *word == "-" || !word.starts_with('-')) {
                None if program == "cd" => self.variables.with_home("~"),
                Some(directory) if directory != "-" => place.join(directory),
                // `cd -` and `popd` go back to a directory that is not tracked here.
                _ => UNKNOWN.to_string(),
            };
        }
        for effect in rules::effects(&program, arguments, input) {
            self.note(effect, &shown, place);
        }
        for wrapped in wrappers::unwrap(&program, arguments, input) {
            let mut inside = Place {
                directory: wrapped.directory.map_or_else(|| place.directory.clone(), |path| place.join(path)),
                depth: place.depth + 1,
                is_remote: place.is_remote || wrapped.is_remote,
            };
            match wrapped.inner {
                Inner::Script(text) => self.script(&text, &mut inside),
                Inner::Words(words) => self.command(&words, input, &mut inside),
            }
        }
    }

    /// Records a finding, unless it is a write to something that is not a known file on this machine.
    fn note(&mut self, mut effect: Effect, command: &str, place: &Place) {
        if let Effect::Writes(path) | Effect::Unlinks(path) = &mut effect {
            *path = place.join(path);
            if place.is_remote || path.starts_with(UNKNOWN) || is_stream(path) {
                return;
            }
        }
        // The command is clipped, because one with many paths is copied once for each.
        self.findings
            .push(CommandEffect { effect, command: crate::formats::plain_text::clip(command, 1000).into_owned() });
    }
}

fn is_stream(path: &str) -> bool {
    pattern!(r"^(?:/dev/(?:null|zero|std(?:in|out|err)|tty|fd/[0-9]+|(?:tcp|udp)/.*)|/proc/self/fd/[0-9]+)$")
        .is_match(path)
}
