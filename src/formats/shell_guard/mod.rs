//! What a tool call would destroy or write, as far as its text tells.

mod allow;
mod arguments;
mod rules;
mod script;
mod sql;
#[cfg(test)]
mod tests;
mod wrappers;

use std::collections::HashMap;

use serde_json::Value;

pub use self::allow::matches;
use self::script::{Step, UNKNOWN, Variables};
use self::wrappers::Inner;
use super::pattern;

/// How many `sh -c`, `eval`, `sudo` and the like may stand inside each other.
const DEEPEST: usize = 16;
const TOO_INTRICATE: &str = "a command too intricate to check";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub effect: Effect,
    /// The simple command that has the effect, without its quotes and wrappers; or the tool's name.
    pub command: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// With words for what it is, such as "a force push".
    Destroys(&'static str),
    /// Relative to where the call starts, unless it is absolute.
    Writes(String),
    /// The same for a name that is removed or replaced, so a link there is not followed.
    Unlinks(String),
}

/// Tools are told apart by name and input, since every engine spells them differently.
pub fn inspect(tool: &str, input: &Value, environment: HashMap<String, String>) -> Vec<Finding> {
    let field = |names: &[&str]| names.iter().find_map(|name| input[name].as_str());
    let name = tool.to_ascii_lowercase();
    let mut inspection = Inspection { findings: Vec::new(), variables: Variables::new(environment) };
    let mut place = Place { directory: String::new(), depth: 0, is_remote: false };
    place.directory = field(&["workdir", "cwd"]).unwrap_or_default().to_owned();
    let script = match &input["command"] {
        Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
        _ => field(&["command", "cmd", "chars"]).map(str::to_owned),
    };
    if name.ends_with("patch") {
        let patch = field(&["patchText", "patch", "input", "command"]).or(input.as_str()).unwrap_or_default();
        patched_paths(patch).for_each(|path| inspection.note(Effect::Writes(path.to_owned()), tool, &place));
    } else if pattern!("write|edit|create|move|delete").is_match(&name)
        && let Some(path) = field(&["file_path", "filePath", "notebook_path", "path"])
        // Other tools take a `path` too, which need not be a file's.
        && (!name.starts_with("mcp") || name.contains("file"))
    {
        let path = inspection.variables.with_home(path.trim_start_matches('@'));
        inspection.note(Effect::Writes(path), tool, &place);
    } else if let Some(script) = script {
        inspection.variables.afford(script.len());
        inspection.script(&script, &mut place);
    }
    let is_database = pattern!("sql|postgres|database|supabase|db(?:_|$)").is_match(&name);
    if let Some(what) = field(if is_database { &["sql", "query", "statement"] } else { &["sql"] }).and_then(sql::danger)
    {
        inspection.note(Effect::Destroys(what), tool, &place);
    }
    inspection.findings
}

/// The files that a patch in codex's format names.
fn patched_paths(patch: &str) -> impl Iterator<Item = &str> {
    let header = pattern!(r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)");
    header.captures_iter(patch).filter_map(|found| Some(found.get(1)?.as_str().trim()))
}

struct Inspection {
    findings: Vec<Finding>,
    variables: Variables,
}

#[derive(Clone)]
struct Place {
    directory: String,
    depth: usize,
    /// On another machine or in a container, where paths mean something else.
    is_remote: bool,
}

impl Place {
    fn join(&self, path: &str) -> String {
        const LONGEST_PATH: usize = 4096;
        if path.starts_with(['/', '\\', UNKNOWN]) || path.get(1..2) == Some(":") || self.directory.is_empty() {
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
            return self.note(Effect::Destroys(TOO_INTRICATE), text, place);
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
            return self.note(Effect::Destroys(TOO_INTRICATE), &shown, place);
        }
        if matches!(program.as_str(), "cd" | "pushd" | "popd") {
            place.directory = match arguments.iter().find(|word| *word == "-" || !word.starts_with('-')) {
                None if program == "cd" => self.variables.with_home("~"),
                Some(directory) if directory != "-" => place.join(directory),
                _ => UNKNOWN.to_string(),
            };
        }
        for effect in rules::effects(&program, arguments, input) {
            self.note(effect, &shown, place);
        }
        for wrapped in wrappers::unwrap(&program, arguments, input) {
            let mut inside = Place {
                directory: wrapped.directory.map_or_else(|| place.directory.clone(), |it| place.join(it)),
                depth: place.depth + 1,
                is_remote: place.is_remote || wrapped.is_remote,
            };
            match wrapped.inner {
                Inner::Script(text) => self.script(&text, &mut inside),
                Inner::Words(words) => self.command(&words, input, &mut inside),
            }
        }
    }

    fn note(&mut self, mut effect: Effect, command: &str, place: &Place) {
        if let Effect::Writes(path) | Effect::Unlinks(path) = &mut effect {
            *path = place.join(path);
            if place.is_remote || path.starts_with(UNKNOWN) || is_stream(path) {
                return;
            }
        }
        // Clipped, or a command with many paths would be copied once for each.
        self.findings.push(Finding { effect, command: super::plain_text::clip(command, 1000).into_owned() });
    }
}

fn is_stream(path: &str) -> bool {
    pattern!(r"^(?:/dev/(?:null|zero|std(?:in|out|err)|tty|fd/[0-9]+|(?:tcp|udp)/.*)|/proc/self/fd/[0-9]+)$")
        .is_match(path)
}
