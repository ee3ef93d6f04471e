//! Shell text as a flat list of simple commands, with quotes removed and known variables filled in.

use std::collections::HashMap;

use tree_sitter::{Node, Parser};

use super::arguments::program_name;
use crate::formats::pattern;

/// Stands for text that only running the script would tell.
pub const UNKNOWN: char = '…';
/// A line that opens with an escaped quote, or that ends a quotation with a backslash.
const AMBIGUOUS_OPENING: &str = "\n\\'";

pub enum Step {
    Run(Command),
    Redirect(String),
    EnterSubshell,
    LeaveSubshell,
}

#[derive(Default)]
pub struct Command {
    pub words: Vec<String>,
    /// What it gets on stdin, where the script spells that out.
    pub input: Option<String>,
}

impl Command {
    fn output(&self) -> Option<String> {
        let is_timed = self.words.first()? == "time";
        let (program, arguments) = self.words[usize::from(is_timed)..].split_first()?;
        let printed =
            arguments.iter().map(String::as_str).skip_while(|word| matches!(*word, "-e" | "-n" | "%s" | "%s\\n"));
        match program_name(program).as_str() {
            "echo" | "printf" => Some(printed.collect::<Vec<_>>().join(" ").replace("\\n", "\n")),
            "cat" | "tee" => self.input.clone(),
            _ => None,
        }
    }
}

pub struct Variables {
    values: HashMap<String, String>,
    /// The bytes that may still be parsed or filled in. `a=$a$a` and `eval` could otherwise grow without end.
    allowance: Option<usize>,
}

impl Variables {
    pub fn new(mut values: HashMap<String, String>) -> Self {
        values.insert("PWD".into(), ".".into());
        Self { values, allowance: Some(64 << 10) }
    }

    pub fn afford(&mut self, script_bytes: usize) {
        self.allowance = self.allowance.map(|left| left + 8 * script_bytes);
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.allowance = self.allowance?.checked_sub(bytes);
        self.allowance.map(drop)
    }

    fn get(&mut self, name: &str) -> Option<String> {
        self.spend(self.values.get(name)?.len())?;
        self.values.get(name).cloned()
    }

    pub fn with_home(&mut self, word: &str) -> String {
        let Some(rest) = word.strip_prefix('~') else { return word.to_owned() };
        let home = self.get("HOME").or_else(|| self.get("USERPROFILE")).unwrap_or(UNKNOWN.into());
        // `~name` is somebody else's home, which is taken to be beside ours.
        format!("{home}{}{rest}", if rest.is_empty() || rest.starts_with('/') { "" } else { "/../" })
    }
}

/// `None` when the script grows beyond its allowance.
pub fn steps(text: &str, variables: &mut Variables) -> Option<Vec<Step>> {
    // A parser takes a while to set up, whatever the length of the text.
    variables.spend(text.len() + 64)?;
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let ascii = stand_in(text);
    // The grammar reads some nonsense again and again, so it is fed in pieces that run out.
    let mut pieces_left = 1000 + 2 * text.len();
    let mut read = |at: usize, _| {
        pieces_left = pieces_left.saturating_sub(1);
        ascii.get(at..ascii.len().min(at + 64)).filter(|_| pieces_left > 0).unwrap_or_default()
    };
    let Some(tree) = parser.parse_with_options(&mut read, None, None).filter(|_| pieces_left > 0) else {
        variables.allowance = None;
        return None;
    };
    let mut reader =
        Reader { text, variables, steps: Vec::new(), latest: None, outer: Vec::new(), piped: None, quoted_openings: 0 };
    // A chain of `&&` nests as deep as it is long, which rules out recursion.
    let mut cursor = tree.walk();
    loop {
        reader.enter(cursor.node());
        if cursor.goto_first_child() {
            continue;
        }
        reader.leave(cursor.node());
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return reader.variables.allowance.map(|_| reader.steps);
            }
            reader.leave(cursor.node());
        }
    }
}

/// Text of the same length and structure, without what the grammar trips over.
fn stand_in(text: &str) -> Vec<u8> {
    // Its scanner hands whole code points to C's `isdigit`, which crashes on large ones.
    let mut ascii: Vec<u8> = text.bytes().map(|byte| if matches!(byte, 1..128) { byte } else { b'.' }).collect();
    // It takes a line that opens with a backslash, as in `\rm`, for more arguments of the line before.
    for (at, _) in text.match_indices("\n\\") {
        match ascii.get(at + 2) {
            Some(b'\n') | None => ascii[at + 1] = b' ',
            // Unless this proves to be the end of a quotation, the text is also read line by line.
            Some(b'\'') => {}
            Some(_) => ascii[at + 1..at + 3].fill(b'.'),
        }
    }
    ascii
}

struct Reader<'a> {
    text: &'a str,
    variables: &'a mut Variables,
    steps: Vec<Step>,
    /// The command that a redirection or a pipe belongs to. The grammar hangs those on a whole list.
    latest: Option<usize>,
    outer: Vec<Option<usize>>,
    piped: Option<String>,
    /// How many ambiguous openings turned out to end a quotation.
    quoted_openings: usize,
}

fn is_subshell(node: Node<'_>) -> bool {
    matches!(node.kind(), "subshell" | "command_substitution" | "process_substitution")
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

fn fields<'tree>(node: Node<'tree>, name: &str) -> Vec<Node<'tree>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

impl<'a> Reader<'a> {
    fn enter(&mut self, node: Node<'_>) {
        if node.is_error() {
            self.read_by_line(node);
        }
        match node.kind() {
            "raw_string" => self.quoted_openings += usize::from(self.source(node).ends_with(AMBIGUOUS_OPENING)),
            "command" => {
                let name = node.child_by_field_name("name").and_then(|name| name.named_child(0));
                self.run(&name.into_iter().chain(fields(node, "argument")).collect::<Vec<_>>());
            }
            "ERROR" => {
                let is_word = |child: &Node<'_>| {
                    matches!(child.kind(), "word" | "command_name" | "string" | "raw_string" | "concatenation")
                };
                children(node).split(|child| !is_word(child)).filter(|it| !it.is_empty()).for_each(|it| self.run(it));
            }
            "|" | "|&" => {
                self.piped = self.latest().and_then(|command| command.output());
                self.variables.spend(self.piped.as_ref().map_or(0, String::len)).unwrap_or_else(|| self.piped = None);
            }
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
                self.outer.push(self.latest);
                self.steps.push(Step::EnterSubshell);
            }
            _ => {}
        }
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
            let outer = self.outer.pop().flatten();
            self.latest = if node.kind() == "subshell" { self.latest } else { outer };
            self.steps.push(Step::LeaveSubshell);
        }
    }

    fn run(&mut self, nodes: &[Node<'_>]) {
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

    /// Words after a redirection are still arguments of the command.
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
        let is_descriptor = operator.ends_with('&') && path.chars().all(|it| it.is_ascii_digit() || it == '-');
        self.steps.extend((operator.contains('>') && !is_descriptor).then_some(Step::Redirect(path)));
        self.amend(arguments, None);
    }

    /// A loop's variable takes its first value.
    fn assign(&mut self, node: Node<'_>, name: &str) {
        let value = node.child_by_field_name("value").map(|value| self.word(value)).unwrap_or_default();
        if let Some(name) = node.child_by_field_name(name) {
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

    fn part(&mut self, node: Node<'_>) -> String {
        let source = self.source(node);
        let inside = |opening: usize| source.get(opening..source.len().saturating_sub(1)).unwrap_or_default();
        match node.kind() {
            "raw_string" => inside(1).to_owned(),
            "ansi_c_string" => inside(2).replace("\\n", "\n").replace("\\t", "\t").replace("\\'", "'"),
            "concatenation" | "command_name" | "translated_string" => {
                children(node).into_iter().map(|it| self.part(it)).collect()
            }
            "string" => self.quoted(node),
            "simple_expansion" | "expansion" => self.expansion(source).unwrap_or(UNKNOWN.into()),
            "command_substitution" => {
                match pattern!(r"^(?:\$\(|`)(?:(?:which|command -v) ([a-z]+)|pwd)[)`]$").captures(source) {
                    Some(found) => found.get(1).map_or(".", |program| program.as_str()).to_owned(),
                    None => UNKNOWN.into(),
                }
            }
            "word" | "number" | "regex" => {
                pattern!(r"(?s)\\\n|\\(.)").replace_all(source.trim_start(), "$1").into_owned()
            }
            _ => UNKNOWN.into(),
        }
    }

    fn quoted(&mut self, node: Node<'_>) -> String {
        let text = self.text;
        let literal = |from: usize, to: usize| {
            pattern!(r#"\\\n|\\([\\"$`])"#).replace_all(text.get(from..to).unwrap_or_default(), "$1")
        };
        let (mut word, mut from) = (String::new(), node.start_byte() + 1);
        for child in children(node).into_iter().filter(|child| child.kind() != "string_content") {
            // The grammar counts the spaces before an expansion as part of it.
            let source = self.source(child);
            word += &literal(from, child.start_byte() + source.len() - source.trim_start().len());
            word += &self.part(child);
            from = child.end_byte();
        }
        word + &literal(from, node.end_byte().saturating_sub(1))
    }

    fn expansion(&mut self, source: &str) -> Option<String> {
        let found =
            pattern!(r"^\s*\$\{?([A-Za-z_][A-Za-z0-9_]*)(?::?(?:[-=]([^$`{}]*)|\?[^$`{}]*))?\}?$").captures(source)?;
        self.variables.get(&found[1]).or_else(|| Some(found.get(2)?.as_str().to_owned()))
    }
}
