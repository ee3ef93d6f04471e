//! Parts a Rust file into its code and the tests that it holds, so that either can be put beside another version's.

use std::ops::Range;

use tree_sitter::{Node, Parser};

use crate::formats::pattern;

/// Modules that are nested deeper are taken for code.
const DEEPEST: usize = 16;

#[derive(Default)]
pub(super) struct RustSource<'a> {
    text: &'a str,
    /// The items at the top level that only tests compile, each with its attributes.
    top_items: Vec<Range<usize>>,
    /// The items inside a module of code that only tests compile. They are compared, but cannot be put elsewhere.
    nested_items: Vec<Range<usize>>,
    /// The declarations of modules that have files of their own.
    modules: Vec<Range<usize>>,
    /// Each test function with its attributes, and without any space.
    pub tests: Vec<String>,
    /// All else that only tests compile, without any space: imports, helpers and the attributes of their modules.
    helpers: Vec<String>,
}

/// Where an item is.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Top,
    InCode,
    InTests,
}

impl<'a> RustSource<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut source = Self { text, ..Self::default() };
        let mut parser = Parser::new();
        let is_worth_parsing = text.contains("test") || text.contains("mod ");
        if is_worth_parsing
            && parser.set_language(&tree_sitter_rust::LANGUAGE.into()).is_ok()
            && let Some(tree) = parser.parse(text, None)
        {
            source.read_items(tree.root_node(), Scope::Top, 0);
        }
        source
    }

    fn read_items(&mut self, parent: Node<'_>, scope: Scope, depth: usize) {
        let mut start = None;
        for node in parent.named_children(&mut parent.walk()) {
            let is_outer_doc = self.slice(node.byte_range()).starts_with("///");
            match node.kind() {
                "attribute_item" => _ = start.get_or_insert(node.start_byte()),
                "line_comment" if is_outer_doc => _ = start.get_or_insert(node.start_byte()),
                "line_comment" | "block_comment" => {}
                _ => self.read_item(node, start.take().unwrap_or(node.start_byte()), scope, depth),
            }
        }
    }

    /// `start` is where the item's attributes begin.
    fn read_item(&mut self, node: Node<'_>, start: usize, scope: Scope, depth: usize) {
        let whole = start..node.end_byte();
        let attributes = self.slice(start..node.start_byte());
        let is_test = pattern!(r"(?m)^\s*(?:#\[.*\] *)*#\[(?:\w+::)*(?:test|rstest|test_case)\b").is_match(attributes);
        let is_for_tests = is_test || pattern!(r"(?m)^\s*#\[cfg\((?:all\((?:.*, *)?)?test\b").is_match(attributes);
        let body = node.child_by_field_name("body").filter(|_| node.kind() == "mod_item" && depth < DEEPEST);
        match scope {
            Scope::Top if is_for_tests => self.top_items.push(whole.clone()),
            Scope::InCode if is_for_tests => self.nested_items.push(whole.clone()),
            Scope::Top if node.kind() == "mod_item" && body.is_none() => self.modules.push(whole.clone()),
            _ => {}
        }
        let is_in_tests = is_for_tests || scope == Scope::InTests;
        match body {
            Some(body) if is_in_tests => {
                self.helpers.push(compact(self.slice(start..body.start_byte())));
                self.read_items(body, Scope::InTests, depth + 1);
            }
            Some(body) => self.read_items(body, Scope::InCode, depth + 1),
            None if is_test => self.tests.push(compact(self.slice(whole))),
            None if is_in_tests => self.helpers.push(compact(self.slice(whole))),
            None => {}
        }
    }

    fn slice(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    pub fn has_same_tests(&self, earlier: &Self) -> bool {
        self.tests == earlier.tests && self.helpers == earlier.helpers
    }

    /// Whether the earlier tests are here word for word, with nothing new beside them that could change their meaning.
    pub fn only_adds_tests_to(&self, earlier: &Self) -> bool {
        let had_none = earlier.tests.is_empty() && earlier.helpers.is_empty() && !self.has_code_for_tests_only();
        had_none || (self.helpers == earlier.helpers && earlier.tests.iter().all(|test| self.tests.contains(test)))
    }

    /// An item that only tests compile can then stand in for the real code while the tests of other files run.
    fn has_code_for_tests_only(&self) -> bool {
        self.text.contains("not(test)")
    }

    /// The file with the characters blanked out that `is_kept` does not pick by their offset. Lines keep their numbers.
    fn blanked(&self, is_kept: impl Fn(usize) -> bool) -> String {
        let kept = self.text.char_indices().filter(|(offset, character)| *character == '\n' || is_kept(*offset));
        kept.map(|(_, character)| character).collect()
    }

    pub fn code(&self) -> String {
        self.blanked(|offset| !covers(&self.top_items, offset))
    }

    pub fn is_for_tests(&self, offset: usize) -> bool {
        covers(&self.top_items, offset) || covers(&self.nested_items, offset)
    }

    pub fn test_lines(&self) -> String {
        self.blanked(|offset| self.is_for_tests(offset))
    }

    /// The lines of the examples in doc comments that must run to their end. Lines keep their numbers.
    pub fn doc_examples(&self) -> String {
        let mut examples = String::new();
        let mut is_in_example = false;
        let mut is_run = false;
        for line in self.text.lines().map(str::trim_start) {
            match line.strip_prefix("///").or(line.strip_prefix("//!")).map(str::trim_start) {
                Some(doc) if doc.starts_with("```") => {
                    is_in_example = !is_in_example;
                    is_run = !pattern!(r"\b(?:no_run|ignore|should_panic|compile_fail|text)(?:$|[, ])").is_match(doc);
                }
                Some(doc) if is_in_example && is_run => examples += doc.trim_start_matches("# "),
                Some(_) => {}
                None => is_in_example = false,
            }
            examples.push('\n');
        }
        examples
    }

    /// The code of `other`, with these tests in place of its own.
    pub fn tests_in_place_of(&self, other: &Self) -> String {
        let tests: Vec<&str> = self.top_items.iter().map(|item| self.slice(item.clone())).collect();
        format!("{}\n\n{}\n", other.code().trim_end(), tests.join("\n\n"))
    }

    /// The code of `earlier` with these tests, and with the modules that are new here, so that their tests compile too.
    pub fn tests_on_code_of(&self, earlier: &Self) -> String {
        self.tests_in_place_of(earlier) + &self.modules_not_in(earlier)
    }

    /// The earlier file with the modules that are new here, if there are any.
    pub fn new_modules_on(&self, earlier: &Self) -> Option<String> {
        let modules = self.modules_not_in(earlier);
        (!modules.is_empty()).then(|| format!("{}\n{modules}", earlier.text))
    }

    fn modules_not_in(&self, earlier: &Self) -> String {
        let name = |declaration: &'a str| declaration.rsplit("mod ").next();
        let known: Vec<Option<&str>> =
            earlier.modules.iter().map(|module| name(earlier.slice(module.clone()))).collect();
        let declarations = self.modules.iter().map(|module| self.slice(module.clone()));
        declarations.filter(|module| !known.contains(&name(module))).map(|module| format!("{module}\n")).collect()
    }
}

/// The ranges are in order.
fn covers(ranges: &[Range<usize>], offset: usize) -> bool {
    let next = ranges.partition_point(|range| range.end <= offset);
    ranges.get(next).is_some_and(|range| range.contains(&offset))
}

fn compact(item: &str) -> String {
    let code = item.lines().filter(|line| !line.trim_start().starts_with("//"));
    code.flat_map(str::split_whitespace).collect()
}
