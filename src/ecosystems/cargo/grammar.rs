//! Rust's functions.

use tree_sitter::Node;

use crate::ecosystems::description::{Grammar, Insertion};
use crate::formats::pattern;

pub(super) const RUST: Grammar = Grammar {
    extensions: &["rs"],
    language: || tree_sitter_rust::LANGUAGE.into(),
    functions: &["function_item"],
    early_return,
};

/// One function that does not compile would spoil the run for all, so only types with a known default are tried.
fn early_return(function: Node<'_>, body: Node<'_>, text: &str) -> Option<Insertion> {
    let has_default = pattern!(
        r"(?x) ^(?: [iu](?:8|16|32|64|128|size) | f32 | f64 | bool | char | String | PathBuf | Duration | \(\)
            | &(?:'\w+\ )?(?:str|\[[^;]*\]) | (?:Option|Vec|VecDeque|(?:Hash|BTree)(?:Map|Set))<.* ) (?:$|[,>])"
    );
    let returned = function.child_by_field_name("return_type").map_or(Some("()"), |it| text.get(it.byte_range()))?;
    let value = match pattern!(r"(?s)^(?:\w+::)*Result(?:<\s*(.*))?$").captures(returned) {
        Some(result) if result.get(1).is_none_or(|it| has_default.is_match(it.as_str())) => "Ok(Default::default())",
        None if has_default.is_match(returned) => "Default::default()",
        _ => return None,
    };
    let before_its_name = text.get(function.start_byte()..function.child_by_field_name("name")?.start_byte())?;
    (!before_its_name.contains("const ")).then(|| Insertion::first_in(body, &format!("if true {{ return {value}; }}")))
}
