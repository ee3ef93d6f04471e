//! Parses shell text with tree-sitter's grammar for bash, in bounded time and whatever the text holds.

use tree_sitter::{Parser, Tree};

/// Returns `None` when parsing takes too long.
pub fn parse(text: &str) -> Option<Tree> {
    const PIECE_LENGTH: usize = 64;
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let ascii = safe_for_grammar(text);
    // The grammar reads some nonsense again and again, so it gets the text in a limited number of pieces.
    let mut pieces_left = 1000 + 2 * text.len();
    let mut read_piece = |at: usize, _| -> &[u8] {
        pieces_left = pieces_left.saturating_sub(1);
        if pieces_left == 0 {
            return &[];
        }
        ascii.get(at..ascii.len().min(at + PIECE_LENGTH)).unwrap_or_default()
    };
    let tree = parser.parse_with_options(&mut read_piece, None, None)?;
    (pieces_left > 0).then_some(tree)
}

/// Replaces what the grammar gets wrong. The length stays the same, so the tree's offsets fit the real text.
fn safe_for_grammar(text: &str) -> Vec<u8> {
    // Its scanner hands whole code points to C's `isdigit`, which crashes on large ones.
    let mut ascii: Vec<u8> = text.bytes().map(|byte| if matches!(byte, 1..128) { byte } else { b'.' }).collect();
    // It takes a line that opens with a backslash, as in `\rm`, for more arguments of the line before.
    for (at, _) in text.match_indices("\n\\") {
        match ascii.get(at + 2) {
            Some(b'\n') | None => ascii[at + 1] = b' ',
            // This may be the end of a quotation, so it is left for the caller to weigh.
            Some(b'\'') => {}
            Some(_) => ascii[at + 1..at + 3].fill(b'.'),
        }
    }
    ascii
}
