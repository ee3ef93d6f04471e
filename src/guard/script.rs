//! Turns shell text into a flat list of simple commands, with quotes removed and known variables filled in.
//!
//! tree-sitter's grammar for bash does the parsing. Where it and the shell may disagree, the text is also read line by
//! line, because seeing a command twice does no harm and missing one does.

use std::collections::HashMap;

use tree_sitter::{Node, Tree};

use super::arguments::program_name;
use crate::formats::pattern;
use crate::formats::shell::parse;

/// This character stands for text that only running the script would tell.
pub const UNKNOWN: char = '…';
/// This text either opens a line with an escaped quote, or ends a quotation with a backslash.
const AMBIGUOUS_OPENING: &str = "\n\\'";

pub enum Step {
    Run(Command),
    /// Output is redirected to this path.
    Redirect(String),
    EnterSubshell,
    LeaveSubshell,
}

#[derive(Default)]
pub struct Command {
    pub words: Vec<String>,
    /// The text that it gets on stdin, where the script spells that out.
    pub input: Option<String>,
}

impl Command {
    /// Returns what the command prints, for the few programs where that is plain from its words.
    fn output(&self) -> Option<String> {
        let words = match &self.words[..] {
            [first, rest @ ..] if first == "time" => rest,
            words => words,
        };
        let (program, arguments) = words.split_first()?;
        match program_name(program).as_str() {
            "echo" | "printf" => {
                let is_format = |word: &&str| matches!(*word, "-e" | "-n" | "%s" | "%s\\n");
                let printed: Vec<&str> = arguments.iter().map(String::as_str).skip_while(is_format).collect();
                Some(printed.join(" ").replace("\\n", "\n"))
            }
            "cat" | "tee" => self.input.clone(),
            _ => None,
        }
    }
}

pub struct Variables {
    values: HashMap<String, String>,
    /// The bytes that may still be parsed or filled in. `a=$a$a` and `eval` could otherwise grow without end.
    /// It is `None` once it has run out.
    allowance: Option<usize>,
}

impl Variables {
    pub fn new(mut values: HashMap<String, String>) -> Self {
        values.insert("PWD".into(), ".".into());
        Self { values, allowance: Some(64 << 10) }
    }

    pub fn raise_allowance(&mut self, script_bytes: usize) {
        self.allowance = self.allowance.map(|left| left + 8 * script_bytes);
    }

    /// Takes `bytes` from the allowance, and tells whether it had that many.
    fn spend(&mut self, bytes: usize) -> bool {
        self.allowance = self.allowance.and_then(|left| left.checked_sub(bytes));
        self.allowance.is_some()
    }

    fn get(&mut self, name: &str) -> Option<String> {
        let length = self.values.get(name)?.len();
        if self.spend(length) { self.values.get(name).cloned() } else { None }
    }

    /// Expands a `~` at the start of `word`.
    pub fn with_home(&mut self, word: &str) -> String {
        let Some(rest) = word.strip_prefix('~') else { return word.to_owned() };
        let home = self.get("HOME").or_else(|| self.get("USERPROFILE")).unwrap_or(UNKNOWN.into());
        if rest.is_empty() || rest.starts_with('/') {
            format!("{home}{rest}")
        } else {
            // `~name` is somebody else's home, which is taken to be beside ours.
            format!("{home}/../{rest}")
        }
    }
}

/// Returns `None` when the script grows beyond its allowance.
pub fn steps(text: &str, variables: &mut Variables) -> Option<Vec<Step>> {
    // A parser takes a while to set up, whatever the length of the text.
    const SETUP_COST: usize = 64;
    if !variables.spend(text.len() + SETUP_COST) {
        return None;
    }
    let Some(tree) = parse(text) else {
        variables.allowance = None;
        return None;
    };
    let mut reader = Reader {
        text,
        variables,
        steps: Vec::new(),
        latest: None,
        outer_latest: Vec::new(),
        piped: None,
        quoted_openings: 0,
    };
    reader.walk(&tree);
    reader.variables.allowance.is_some().then_some(reader.steps)
}

/// Walks a syntax tree and collects its steps.
struct Reader<'a> {
    text: &'a str,
    variables: &'a mut Variables,
    steps: Vec<Step>,
    /// The position in `steps` of the command that a redirection or a pipe belongs to.
    /// The tree does not tell, since it attaches those to a whole list of commands.
    latest: Option<usize>,
    /// The value of `latest` outside each subshell that is open.
    outer_latest: Vec<Option<usize>>,
    /// The text that a pipe carries to the next command.
    piped: Option<String>,
    /// How many ambiguous openings turned out to end a quotation.
    quoted_openings: usize,
}

fn is_subshell(node: Node<'_>) -> bool {
    matches!(node.kind(), "subshell" | "command_substitution" | "process_substitution")
}

/// Only the output of `$(pwd)` and of `$(which program)` is known without running anything.
fn known_output(substitution: &str) -> Option<String> {
    let found = pattern!(r"^(?:\$\(|`)(?:(?:which|command -v) ([a-z]+)|pwd)[)`]$").captures(substitution)?;
    Some(found.get(1).map_or(".", |program| program.as_str()).to_owned())
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

fn fields<'tree>(node: Node<'tree>, name: &str) -> Vec<Node<'tree>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

impl<'a> Reader<'a> {
    /// A chain of `&&` nests as deep as it is long, which rules out recursion.
    fn walk(&mut self, tree: &Tree) {
        let mut cursor = tree.walk();
        loop {
            self.enter(cursor.node());
            if cursor.goto_first_child() {
                continue;
            }
            self.leave(cursor.node());
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
                self.leave(cursor.node());
            }
        }
    }

    fn enter(&mut self, node: Node<'_>) {
        if node.is_error() {
            self.read_by_line(node);
        }
        match node.kind() {
            "raw_string" if self.source(node).ends_with(AMBIGUOUS_OPENING) => self.quoted_openings += 1,
            "command" => {
                let name = node.child_by_field_name("name").and_then(|name| name.named_child(0));
                let mut words = Vec::from_iter(name);
                words.extend(fields(node, "argument"));
                self.add_command(&words);
            }
            "ERROR" => self.add_commands_in_error(node),
            "|" | "|&" => self.pipe(),
            "file_redirect" => self.redirect(node),
            "heredoc_redirect" => {
                let body = children(node).into_iter().find(|child| child.kind() == "heredoc_body");
                let input = body.map(|body| self.source(body).to_owned());
                self.amend(&fields(node, "argument"), input);
            }
            "herestring_redirect" => {
                let input = children(node).pop().map(|word| self.word(word));
                self.amend(&[], input);
            }
            "variable_assignment" => self.assign(node, "name"),
            "for_statement" => self.assign(node, "variable"),
            _ if is_subshell(node) => {
                self.outer_latest.push(self.latest);
                self.steps.push(Step::EnterSubshell);
            }
            _ => {}
        }
    }

    /// Takes each unbroken row of words in a syntax error for a command.
    fn add_commands_in_error(&mut self, node: Node<'_>) {
        let is_word = |child: &Node<'_>| {
            matches!(child.kind(), "word" | "command_name" | "string" | "raw_string" | "concatenation")
        };
        for words in children(node).split(|child| !is_word(child)) {
            if !words.is_empty() {
                self.add_command(words);
            }
        }
    }

    fn pipe(&mut self) {
        let output = self.latest().and_then(|command| command.output());
        let is_affordable = self.variables.spend(output.as_ref().map_or(0, String::len));
        self.piped = if is_affordable { output } else { None };
    }

    /// What the grammar could not place may still be commands to the shell, which runs line by line.
    fn read_by_line(&mut self, node: Node<'_>) {
        if self.source(node).contains('\n') {
            for line in self.source(node).lines() {
                self.steps.extend(steps(line, self.variables).unwrap_or_default());
            }
        }
    }

    fn leave(&mut self, node: Node<'_>) {
        if node.kind() == "program" && self.text.matches(AMBIGUOUS_OPENING).count() > self.quoted_openings {
            self.read_by_line(node);
        }
        if is_subshell(node) {
            let outer = self.outer_latest.pop().flatten();
            // After `$(…)` or `<(…)`, the command that it is an argument of goes on.
            if node.kind() != "subshell" {
                self.latest = outer;
            }
            self.steps.push(Step::LeaveSubshell);
        }
    }

    fn add_command(&mut self, nodes: &[Node<'_>]) {
        let command = Command { words: self.words(nodes), input: self.piped.take() };
        self.latest = Some(self.steps.len());
        self.steps.push(Step::Run(command));
    }

    fn latest(&mut self) -> Option<&mut Command> {
        match self.steps.get_mut(self.latest?)? {
            Step::Run(command) => Some(command),
            _ => None,
        }
    }

    /// Adds to the latest command. Words after a redirection are still its arguments.
    fn amend(&mut self, arguments: &[Node<'_>], input: Option<String>) {
        let arguments = self.words(arguments);
        if let Some(command) = self.latest() {
            command.words.extend(arguments);
            command.input = input.or(command.input.take());
        }
    }

    fn redirect(&mut self, node: Node<'_>) {
        let destinations = fields(node, "destination");
        let Some((target, arguments)) = destinations.split_first() else { return };
        let operator = self.text.get(node.start_byte()..target.start_byte()).unwrap_or_default().trim();
        let path = self.word(*target);
        // `2>&1` and `>&-` name a descriptor and not a file.
        let is_descriptor =
            operator.ends_with('&') && path.chars().all(|character| character.is_ascii_digit() || character == '-');
        if operator.contains('>') && !is_descriptor {
            self.steps.push(Step::Redirect(path));
        }
        self.amend(arguments, None);
    }

    /// Records the value of a variable. A loop's variable takes its first value.
    fn assign(&mut self, node: Node<'_>, name_field: &str) {
        let value = node.child_by_field_name("value").map(|value| self.word(value)).unwrap_or_default();
        if let Some(name) = node.child_by_field_name(name_field) {
            self.variables.values.insert(self.source(name).to_owned(), value);
        }
    }

    fn source(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn words(&mut self, nodes: &[Node<'_>]) -> Vec<String> {
        let mut words = Vec::new();
        for node in nodes {
            let word = self.word(*node);
            match node.kind() {
                // The shell splits an expansion that is not in quotes.
                "simple_expansion" | "expansion" => words.extend(word.split_whitespace().map(str::to_owned)),
                _ => words.push(word),
            }
        }
        words
    }

    fn word(&mut self, node: Node<'_>) -> String {
        let word = self.part(node);
        if self.source(node).starts_with('~') { self.variables.with_home(&word) } else { word }
    }

    /// Returns the text that a word, or a part of one, stands for.
    fn part(&mut self, node: Node<'_>) -> String {
        let source = self.source(node);
        let inside = |opening: usize| source.get(opening..source.len().saturating_sub(1)).unwrap_or_default();
        match node.kind() {
            "raw_string" => inside(1).to_owned(),
            "ansi_c_string" => inside(2).replace("\\n", "\n").replace("\\t", "\t").replace("\\'", "'"),
            "concatenation" | "command_name" | "translated_string" => {
                children(node).into_iter().map(|child| self.part(child)).collect()
            }
            "string" => self.quoted(node),
            "simple_expansion" | "expansion" => self.expansion(source).unwrap_or(UNKNOWN.into()),
            "command_substitution" => known_output(source).unwrap_or(UNKNOWN.into()),
            "word" | "number" | "regex" => {
                pattern!(r"(?s)\\\n|\\(.)").replace_all(source.trim_start(), "$1").into_owned()
            }
            _ => UNKNOWN.into(),
        }
    }

    /// Returns the text of a string in double quotes.
    fn quoted(&mut self, node: Node<'_>) -> String {
        let text = self.text;
        let literal = |from: usize, to: usize| {
            pattern!(r#"\\\n|\\([\\"$`])"#).replace_all(text.get(from..to).unwrap_or_default(), "$1")
        };
        let mut word = String::new();
        let mut from = node.start_byte() + 1;
        for child in children(node).into_iter().filter(|child| child.kind() != "string_content") {
            // The grammar counts the spaces before an expansion as part of it.
            let source = self.source(child);
            word += &literal(from, child.start_byte() + source.len() - source.trim_start().len());
            word += &self.part(child);
            from = child.end_byte();
        }
        word + &literal(from, node.end_byte().saturating_sub(1))
    }

    /// Returns the value of `$name`, `${name}` or `${name:-default}`, if it is known.
    fn expansion(&mut self, source: &str) -> Option<String> {
        let found =
            pattern!(r"^\s*\$\{?([A-Za-z_][A-Za-z0-9_]*)(?::?(?:[-=]([^$`{}]*)|\?[^$`{}]*))?\}?$").captures(source)?;
        let default = found.get(2).map(|default| default.as_str().to_owned());
        self.variables.get(&found[1]).or(default)
    }
}
