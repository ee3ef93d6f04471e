//! A task's title as people read it.

use crate::formats::pattern;
use crate::formats::plain_text::one_line;

/// Leaves out a size tag such as `(S)`, which is the planner's estimate and no part of what the task is.
pub(super) fn plain(title: &str) -> String {
    let size = pattern!(r"(?:^|\s)\**[(\[](?:(?i:size):? )?(?:XS|S|M|L|XL|XXL)[)\]]\**:?(?:\s|$)");
    let plain = one_line(&size.replace_all(title, " "));
    if plain.is_empty() { one_line(title) } else { plain }
}
