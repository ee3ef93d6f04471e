//! Go's functions.

use tree_sitter::Node;

use crate::ecosystems::description::{Grammar, Insertion};

pub(super) const GO: Grammar = Grammar {
    extensions: &["go"],
    language: || tree_sitter_go::LANGUAGE.into(),
    functions: &["function_declaration", "method_declaration"],
    early_return,
};

fn early_return(function: Node<'_>, body: Node<'_>, text: &str) -> Option<Insertion> {
    let types: Vec<Node<'_>> = match function.child_by_field_name("result") {
        // Results that have names start at their zero values.
        Some(list) if list.kind() == "parameter_list" => list
            .named_children(&mut list.walk())
            .filter(|result| result.child_by_field_name("name").is_none())
            .filter_map(|result| result.child_by_field_name("type"))
            .collect(),
        single => Vec::from_iter(single),
    };
    let zero = |kind: &Node<'_>| Some(format!(" *new({})", text.get(kind.byte_range())?));
    let values = types.iter().map(zero).collect::<Option<Vec<String>>>()?.join(",");
    Some(Insertion::first_in(body, &format!("if true {{ return{values} }};")))
}
