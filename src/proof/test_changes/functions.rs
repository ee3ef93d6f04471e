//! Finds the functions that a change adds or alters, and empties them.
//!
//! An emptied function returns at once, with nothing or with its type's default value. The rest of its body stays, so
//! that what it imports is still in use and a generator is still one.

use tree_sitter::{Node, Parser};

use super::changed_file::{ChangedFile, Content, cancel_out};
use super::rust_source::RustSource;
use crate::ecosystems::description::{Grammar, Insertion};
use crate::ecosystems::each;
use crate::formats::plain_text::one_line;

/// A larger file is generated, and would take long to parse.
const LARGEST_PARSED: usize = 1 << 20;

#[derive(Debug)]
pub struct Function<'a> {
    file: &'a ChangedFile,
    pub name: String,
    /// All of it but its name, its comments and its layout.
    shape: String,
    early_return: Option<Insertion>,
}

impl Function<'_> {
    pub fn can_be_emptied(&self) -> bool {
        self.early_return.is_some()
    }
}

#[derive(Debug, Default)]
pub struct ChangedFunctions<'a> {
    /// The functions that are new, or do something else than they did.
    pub altered: Vec<Function<'a>>,
    /// Whether a function has another name or file, and is otherwise as it was.
    pub has_moves: bool,
    /// Whether any of the files is in a language that has a grammar.
    pub is_language_known: bool,
}

impl<'a> ChangedFunctions<'a> {
    pub fn of(code: impl IntoIterator<Item = &'a ChangedFile>) -> Self {
        let mut changed = Self::default();
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for file in code {
            let Some(grammar) = grammar_of(file) else { continue };
            changed.is_language_known = true;
            before.extend(functions_in(file, file.old(), grammar));
            after.extend(functions_in(file, file.new_text(), grammar));
        }
        cancel_out(&mut before, &mut after, |it| format!("{} {} {}", it.file.path, it.name, it.shape));
        let not_in_their_place = after.len();
        cancel_out(&mut before, &mut after, |it| it.shape.clone());
        Self { has_moves: after.len() < not_in_their_place, altered: after, ..changed }
    }
}

/// What the files of these functions hold once they are emptied.
pub fn emptied(functions: &[&Function<'_>]) -> Vec<(String, Content)> {
    let of_one_file = functions.chunk_by(|first, second| first.file.path == second.file.path);
    let empty = |functions: &[&Function<'_>]| {
        let file = functions.first()?.file;
        let (mut text, mut position) = (String::new(), 0);
        for insertion in functions.iter().filter_map(|function| function.early_return.as_ref()) {
            text += file.new_text().get(position..insertion.offset)?;
            text += &insertion.text;
            position = insertion.offset;
        }
        Some((file.path.clone(), Content::Text(text + file.new_text().get(position..)?)))
    };
    of_one_file.filter_map(empty).collect()
}

fn grammar_of(file: &ChangedFile) -> Option<&'static Grammar> {
    let (_, extension) = file.path.rsplit_once('.')?;
    let is_small = file.old().len().max(file.new_text().len()) <= LARGEST_PARSED;
    each(|it| it.tests.grammars).find(|grammar| is_small && grammar.extensions.contains(&extension))
}

/// The outermost functions that have a name, in the order of the text. Those of a Rust file's tests are left out.
fn functions_in<'a>(file: &'a ChangedFile, text: &str, grammar: &Grammar) -> Vec<Function<'a>> {
    let mut parser = Parser::new();
    let Some(tree) = parser.set_language(&(grammar.language)()).ok().and_then(|()| parser.parse(text, None)) else {
        return Vec::new();
    };
    let rust = file.path.ends_with(".rs").then(|| RustSource::parse(text));
    let mut functions = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        if rust.as_ref().is_some_and(|rust| node != tree.root_node() && rust.is_for_tests(node.start_byte())) {
            continue;
        }
        let body = node.child_by_field_name("body").filter(|_| grammar.functions.contains(&node.kind()));
        match body.and_then(|body| Some((body, name_of(node)?))) {
            Some((body, name)) => functions.push(Function {
                file,
                name: one_line(text.get(name.byte_range()).unwrap_or_default()),
                shape: shape_of(node, name, text),
                early_return: (grammar.early_return)(node, body, text),
            }),
            None => pending.extend(Vec::from_iter(node.named_children(&mut node.walk())).into_iter().rev()),
        }
    }
    functions
}

/// A function with no name of its own has that of the variable or the property to which it is given.
fn name_of(function: Node<'_>) -> Option<Node<'_>> {
    let given =
        |parent: Node<'_>| ["name", "left", "key"].into_iter().find(|it| parent.child_by_field_name(it).is_some());
    let name = function.child_by_field_name("name").or_else(|| {
        let parent = function.parent()?;
        parent.child_by_field_name(given(parent)?)
    })?;
    Some(name.child_by_field_name("property").unwrap_or(name))
}

fn shape_of(function: Node<'_>, name: Node<'_>, text: &str) -> String {
    let mut shape = String::new();
    let mut pending = vec![(function, 0_usize)];
    while let Some((node, depth)) = pending.pop() {
        // A move often makes a function public.
        if node == name || node.is_extra() || node.kind() == "visibility_modifier" {
            continue;
        }
        // Not all of a string's text is in its children.
        if node.child_count() == 0 || node.kind().contains("string") {
            shape += &format!("{depth}:{} ", text.get(node.byte_range()).unwrap_or_default());
        } else {
            pending.extend(node.children(&mut node.walk()).map(|child| (child, depth + 1)));
        }
    }
    shape
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str, before: &str, after: &str) -> ChangedFile {
        ChangedFile { path: path.into(), before: Some(before.into()), after: Some(after.into()) }
    }

    fn altered(files: &[ChangedFile]) -> Vec<String> {
        ChangedFunctions::of(files).altered.into_iter().map(|function| function.name).collect()
    }

    #[test]
    fn a_function_is_emptied_in_the_way_of_its_language() {
        for (path, code, expected) in [
            ("a.py", "def f(): return 1", "def f(): return; return 1"),
            ("a.py", "def f():\n\t'é'\n\tif a: b", "def f():\n\t'é'\n\treturn\n\tif a: b"),
            ("a.js", "exports.f = (n) => <b/>;", "exports.f = (n) => true ? undefined : <b/>;"),
            ("a.js", "class A { f() { a } }", "class A { f() { if (true) return undefined; a } }"),
            ("a.ts", "function f() { <T>a }", "function f() { if (true as boolean) return undefined as never; <T>a }"),
            ("a.go", "func f() (A, error) { a }", "func f() (A, error) { if true { return *new(A), *new(error) }; a }"),
            ("a.go", "func (a A) f() (n int) { a }", "func (a A) f() (n int) { if true { return }; a }"),
            ("a.go", "func f() []A { a }", "func f() []A { if true { return *new([]A) }; a }"),
            ("a.rs", "fn f() -> Vec<A> { a }", "fn f() -> Vec<A> { if true { return Default::default(); } a }"),
            (
                "a.rs",
                "fn f() -> Result<u8, E> { a }",
                "fn f() -> Result<u8, E> { if true { return Ok(Default::default()); } a }",
            ),
            ("a.rs", "fn f() -> A { a }", "fn f() -> A { a }"),
            ("a.rs", "const fn f() -> u8 { a }", "const fn f() -> u8 { a }"),
        ] {
            let files = [file(path, "", code)];
            let changed = ChangedFunctions::of(&files);
            assert_eq!(altered(&files), ["f"], "{code}");
            assert_eq!(emptied(&Vec::from_iter(&changed.altered)), [(path.into(), Content::Text(expected.into()))]);
        }
    }

    #[test]
    fn a_move_a_new_name_a_comment_and_a_test_alter_no_function() {
        let old = "def f(n):\n    return n * 2\n";
        assert_eq!(altered(&[file("a.py", old, "def f(n):\n    # Twice.\n    return n*2\n")]), [""; 0]);
        assert_eq!(altered(&[file("a.rs", "", "#[cfg(test)]\nmod tests { fn f() {} }\nfn g() {}")]), ["g"]);
        let moved = [file("a.py", old, ""), file("b.py", "", &old.replace("f(", "g("))];
        assert_eq!(altered(&moved), [""; 0]);
        assert!(ChangedFunctions::of(&moved).has_moves);
    }

    #[test]
    fn a_parameter_a_string_and_an_indent_do() {
        for (before, after) in [
            ("def f(n): pass", "def f(n=0): pass"),
            ("def f(): return 'a\\n'", "def f(): return 'b\\n'"),
            ("def f():\n if a:\n  b\n c", "def f():\n if a:\n  b\n  c"),
        ] {
            assert_eq!(altered(&[file("a.py", before, after)]), ["f"], "{after}");
        }
    }
}
