//! Python's functions.

use tree_sitter::Node;

use crate::ecosystems::description::{Grammar, Insertion};

pub(super) const PYTHON: Grammar = Grammar {
    extensions: &["py"],
    language: || tree_sitter_python::LANGUAGE.into(),
    functions: &["function_definition"],
    early_return,
};

fn early_return(_: Node<'_>, body: Node<'_>, text: &str) -> Option<Insertion> {
    let statements: Vec<Node<'_>> = body.named_children(&mut body.walk()).filter(|it| !it.is_extra()).collect();
    let is_docstring = |statement: &Node<'_>| statement.child(0).is_some_and(|first| first.kind() == "string");
    let offset = statements.iter().find(|it| !is_docstring(it)).or(statements.first())?.start_byte();
    let before = text.get(..offset)?.rsplit('\n').next()?;
    let text = if before.trim().is_empty() { format!("return\n{before}") } else { "return; ".into() };
    Some(Insertion { offset, text })
}
