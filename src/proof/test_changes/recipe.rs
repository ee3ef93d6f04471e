//! Follows a gate's command through `package.json`, Makefiles and scripts, to what it really runs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::changed_file::quoted;
use super::commands::{Command, commands_in, without_make_syntax};
use crate::formats::pattern;
use crate::model::proof::Finding;

const DEEPEST: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Recipe {
    /// The files that are run as programs.
    scripts: BTreeSet<String>,
    /// The entries under `scripts` in a `package.json` that are run, or would be if they were there.
    pub package_scripts: BTreeSet<String>,
    /// The task runners that are used, such as `make`.
    tools: BTreeSet<String>,
    /// The make targets that have been followed, each with its Makefile.
    targets: BTreeSet<(String, String)>,
    /// The paths of the make targets whose commands are run.
    made: BTreeSet<String>,
    /// Each line that is run, with the file that it stands in.
    lines: Vec<(String, String)>,
}

type Read<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Recipe {
    pub fn follow(commands: &[String], read: Read<'_>) -> Self {
        let mut recipe = Self::default();
        for command in commands {
            recipe.follow_line(command, "", read, 0);
        }
        recipe
    }

    pub fn runs_script(&self, path: &str) -> bool {
        self.scripts.contains(path)
    }

    pub fn into_lines(self) -> Vec<String> {
        self.lines.into_iter().map(|(_, line)| line).collect()
    }

    pub fn makes(&self, path: &str) -> bool {
        self.made.contains(path)
    }

    /// Whether a task runner that is used reads files of this name.
    pub fn is_task_file(&self, name: &str) -> bool {
        let tool = match name.to_lowercase().as_str() {
            "makefile" | "gnumakefile" => "make",
            "justfile" | ".justfile" => "just",
            "taskfile.yml" | "taskfile.yaml" => "task",
            "rakefile" => "rake",
            _ if name.ends_with(".mk") => "make",
            _ => return false,
        };
        self.tools.contains(tool)
    }

    /// The words of each command that is run, with the file that it stands in.
    fn commands(&self) -> BTreeSet<(&str, Vec<String>)> {
        let mut all = BTreeSet::new();
        for (path, line) in &self.lines {
            for Command { words, .. } in commands_in(&without_make_syntax(line)) {
                all.insert((path.as_str(), words.into_iter().map(str::to_owned).collect()));
            }
        }
        all
    }

    fn follow_line(&mut self, line: &str, folder: &str, read: Read<'_>, depth: usize) {
        if depth > DEEPEST {
            return;
        }
        let mut folder = folder.to_owned();
        for Command { words, is_examined } in commands_in(line) {
            let is_prefix = |word: &&str| pattern!(r"^(?:\w+=.*|env|exec|time|npx|uv|poetry|run)$").is_match(word);
            let words: Vec<&str> = words.into_iter().skip_while(is_prefix).collect();
            let Some((program, arguments)) = words.split_first() else { continue };
            match *program {
                "cd" => folder = joined(&folder, arguments.first().unwrap_or(&"")),
                "make" | "gmake" => self.follow_make(arguments, &folder, read, depth),
                "npm" | "pnpm" | "yarn" | "bun" => self.follow_package_script(arguments, &folder, read, depth),
                tool @ ("just" | "task" | "rake") => _ = self.tools.insert(tool.to_owned()),
                _ if is_examined => {}
                "sh" | "bash" | "zsh" if arguments.len() > 1 && arguments[0] == "-c" => {
                    self.follow_line(arguments[1], &folder, read, depth + 1);
                }
                "sh" | "bash" | "zsh" | "pwsh" | "python" | "python3" | "node" | "perl" | "ruby" | "." | "source" => {
                    let script = arguments.iter().take_while(|word| !matches!(**word, "-m" | "-c" | "--check"));
                    if let Some(script) = script.into_iter().find(|word| !word.starts_with('-')) {
                        self.note_script(joined(&folder, script), read);
                    }
                }
                script if script.contains('/') => self.note_script(joined(&folder, script), read),
                _ => {}
            }
        }
    }

    /// What a script runs in its turn is not followed, since that is most likely the code under test.
    fn note_script(&mut self, path: String, read: Read<'_>) {
        let Some(text) = read(&path) else { return };
        let is_shell = path.ends_with(".sh") || pattern!(r"^#!.*sh\b").is_match(&text);
        if self.scripts.insert(path.clone()) && is_shell {
            self.lines.extend(text.lines().map(|line| (path.clone(), line.to_owned())));
        }
    }

    fn follow_package_script(&mut self, arguments: &[&str], folder: &str, read: Read<'_>, depth: usize) {
        let path = joined(folder, "package.json");
        let manifest: Value = read(&path).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let is_name = |word: &&&str| !word.starts_with('-') && !matches!(**word, "run" | "run-script");
        let Some(name) = arguments.iter().find(is_name) else { return };
        for name in [format!("pre{name}"), (*name).to_owned(), format!("post{name}")] {
            let script = manifest["scripts"][&name].as_str();
            let is_new = self.targets.insert((path.clone(), name.clone()));
            self.package_scripts.insert(name);
            if let Some(script) = script.filter(|_| is_new) {
                self.lines.push((path.clone(), script.to_owned()));
                self.follow_line(script, folder, read, depth + 1);
            }
        }
    }

    fn follow_make(&mut self, arguments: &[&str], folder: &str, read: Read<'_>, depth: usize) {
        self.tools.insert("make".into());
        let value_of = |flag: &str| arguments.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
        let folder = joined(folder, value_of("-C").unwrap_or_default());
        let names = value_of("-f").map_or(vec!["GNUmakefile", "makefile", "Makefile"], |name| vec![name]);
        let mut paths = names.iter().map(|name| joined(&folder, name));
        let Some((path, text)) = paths.find_map(|path| read(&path).map(|text| (path, text))) else { return };
        self.scripts.insert(path.clone());
        let text = text.replace("\r\n", "\n").replace("\\\n", " ");
        let rules = rules_of(&text);
        let is_target = |word: &&str| rules.iter().any(|rule| rule.targets.contains(word));
        let mut wanted: Vec<&str> = arguments.iter().copied().filter(is_target).collect();
        if wanted.is_empty() {
            wanted.extend(rules.iter().flat_map(|rule| &rule.targets).find(|target| !target.starts_with('.')));
        }
        // These settings decide which tests run, and whether a failure counts.
        let settings = pattern!(r"(?m)^(?:\w*(?:TEST|CHECK)\w*|SHELL|MAKEFLAGS) *[:+?]?=.*|^\.IGNORE\b.*");
        self.lines.extend(settings.find_iter(&text).map(|line| (path.clone(), line.as_str().to_owned())));
        while let Some(target) = wanted.pop() {
            if !self.targets.insert((path.clone(), target.to_owned())) {
                continue;
            }
            for rule in rules.iter().filter(|rule| rule.targets.contains(&target)) {
                wanted.extend(&rule.prerequisites);
                if rule.lines.iter().any(|line| !line.trim().is_empty()) {
                    self.made.insert(joined(&folder, target));
                }
                for line in &rule.lines {
                    self.lines.push((path.clone(), (*line).to_owned()));
                    self.follow_line(&without_make_syntax(line), &folder, read, depth + 1);
                }
            }
        }
    }
}

struct Rule<'a> {
    targets: Vec<&'a str>,
    prerequisites: Vec<&'a str>,
    lines: Vec<&'a str>,
}

fn rules_of(makefile: &str) -> Vec<Rule<'_>> {
    let mut rules: Vec<Rule<'_>> = Vec::new();
    for line in makefile.lines() {
        if let Some(command) = line.strip_prefix('\t') {
            rules.last_mut().into_iter().for_each(|rule| rule.lines.push(command));
        } else if let Some((targets, rest)) = line.split_once(':')
            && !targets.contains(['=', '#'])
            && !rest.starts_with('=')
        {
            let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
            rules.push(Rule {
                targets: targets.split_whitespace().collect(),
                prerequisites: prerequisites.split_whitespace().collect(),
                lines: vec![command],
            });
        }
    }
    rules
}

/// The path as git spells it.
fn joined(folder: &str, path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// Whether `command` runs all that `other` does through its scripts and recipes, and fails when that fails.
pub fn includes(command: &str, other: &str, read: Read<'_>) -> bool {
    let [outer, inner] = [command, other].map(|text| Recipe::follow(&[text.to_owned()], read));
    let may_ignore_a_failure = |(_, line): &(String, String)| {
        pattern!(r"[|;]|(?:^|[^&>])&(?:[^&]|$)|^[\s@]*-|^\.IGNORE|^SHELL|^MAKEFLAGS").is_match(line)
    };
    let (run, wanted) = (outer.commands(), inner.commands());
    !wanted.is_empty() && wanted.is_subset(&run) && !outer.lines.iter().any(may_ignore_a_failure)
}

pub(super) fn ignores_a_failure(line: &str) -> bool {
    let ignoring = pattern!(
        r"(?x) (?:\|\||;)\s*(?:true|:|exit\ 0|echo\b[^;&]*)\s*(?:$|[;)}]) | ^\s*@?-[@\w./$] | ^\s*set\ \+e | ^\.IGNORE\b
            | ^SHELL\b.*\btrue\b | ^MAKEFLAGS\b.*\ -\w*[in]\b"
    );
    // Tidying up may fail without harm.
    let is_tidying = pattern!(r"^[\s@-]*(?:#|rm|rmdir|mkdir|kill|pkill|trap|docker)\b");
    ignoring.is_match(line) && !is_tidying.is_match(line)
}

/// The lines by which a failure of the tests no longer fails the gate.
pub(super) fn ignored_failures(before: &Recipe, after: &Recipe) -> Vec<Finding> {
    let ignores = |(_, line): &&(String, String)| ignores_a_failure(line);
    if after.lines.iter().filter(ignores).count() <= before.lines.iter().filter(ignores).count() {
        return Vec::new();
    }
    let new_lines = after.lines.iter().filter(ignores).filter(|line| !before.lines.contains(line));
    new_lines.map(|(path, line)| Finding::in_file(path, format!("{} ignores a failure", quoted(line)))).collect()
}

/// The earlier lines of which no later one has every word. A line may follow a file that has moved.
pub(super) fn lost_commands(before: &Recipe, after: &Recipe, moves: &[(&str, &str)]) -> Vec<Finding> {
    let words = |line: &str| -> BTreeSet<String> {
        line.split(|character: char| character.is_whitespace() || "@;\"'".contains(character)).map(Into::into).collect()
    };
    let later: Vec<BTreeSet<String>> = after.lines.iter().map(|(_, line)| words(&format!("{line} "))).collect();
    let says_nothing = pattern!(r"^[\s@]*(?:#|$|(?:echo|printf)\b[^|&;]*$)");
    let is_lost = |(_, line): &&(String, String)| {
        let is_kept = |line: &str| {
            let earlier = words(line);
            later.iter().any(|later| earlier.is_subset(later))
        };
        let after_moves = || moves.iter().fold(line.clone(), |line, (old, new)| line.replace(old, new));
        !says_nothing.is_match(line) && !is_kept(line) && !is_kept(&after_moves())
    };
    let lost = before.lines.iter().filter(is_lost);
    lost.map(|(path, line)| Finding::in_file(path, format!("{} is no longer run", quoted(line)))).collect()
}
