//! Keeps the words of a task or an agent from acting when they stand in a commit message.

use crate::formats::pattern;

/// Takes the power out of what GitHub or the loop would act on: `#12`, `[skip ci]` and trailers.
pub(super) fn harmless(text: &str) -> String {
    // Longer numbers are more often colours, so they count only after a word that closes an issue.
    let text = pattern!(r"(\S?)#([1-9][0-9]{0,4})\b").replace_all(text, |found: &regex::Captures<'_>| {
        let gap = if found[1].chars().all(|before| "([{\"'`".contains(before)) { "" } else { " " };
        format!("{}{gap}no. {}", &found[1], &found[2])
    });
    // An issue can also be closed by its address, or as `GH-12`.
    let closing = pattern!(
        r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+([\w./-]*#[0-9]|GH-[0-9]|https?://\S+/(?:issues|pull)/)"
    );
    let text = closing.replace_all(&text, "$1 issue $2");
    let text = pattern!(r"(?i)\[((?:skip|no) (?:ci|actions)|(?:ci|actions) skip)\]").replace_all(&text, "($1)");
    pattern!(r"(?i)\b(Agentic|Co|skip|Signed)-([a-z-]+):").replace_all(&text, "$1 $2:").into_owned()
}

#[cfg(test)]
mod tests {
    use super::harmless;

    #[test]
    fn nothing_closes_an_issue_skips_ci_or_signs() {
        for (text, inert) in [
            ("closes #2 [skip ci]", "closes no. 2 (skip ci)"),
            ("Fixes o/r#123456, in #123456", "Fixes issue o/r#123456, in #123456"),
            ("Signed-off-by: A <a@b>", "Signed off-by: A <a@b>"),
        ] {
            assert_eq!(harmless(text), inert);
            assert_eq!(harmless(inert), inert);
        }
    }
}
