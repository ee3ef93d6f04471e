//! The functions of JavaScript and TypeScript. The grammar of TSX reads JavaScript too.

use tree_sitter::Node;

use crate::ecosystems::description::{Grammar, Insertion};

pub(super) const JAVASCRIPT: Grammar = Grammar {
    extensions: &["js", "cjs", "mjs", "jsx"],
    language: || tree_sitter_typescript::LANGUAGE_TSX.into(),
    functions: &[
        "function_declaration",
        "function_expression",
        "generator_function_declaration",
        "generator_function",
        "arrow_function",
        "method_definition",
    ],
    early_return: |_, body, _| Some(returning(body, "true", "undefined")),
};

/// The casts keep the compiler from objecting to the value, and to code that is out of reach.
pub(super) const TSX: Grammar = Grammar {
    extensions: &["tsx"],
    early_return: |_, body, _| Some(returning(body, "true as boolean", "undefined as never")),
    ..JAVASCRIPT
};

pub(super) const TYPESCRIPT: Grammar = Grammar {
    extensions: &["ts", "cts", "mts"],
    language: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
    ..TSX
};

fn returning(body: Node<'_>, always: &str, nothing: &str) -> Insertion {
    if body.kind() == "statement_block" {
        return Insertion::first_in(body, &format!("if ({always}) return {nothing};"));
    }
    Insertion { offset: body.start_byte(), text: format!("{always} ? {nothing} : ") }
}
