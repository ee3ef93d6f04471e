//! Matches commands and paths against the patterns of `guard.allow`.

/// `*` stands for any text, except text that climbs out of a folder.
pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((opening, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, closing) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut inside) = text.strip_prefix(opening).and_then(|text| text.strip_suffix(closing)) else { return false };
    if inside.split(['/', '\\', ' ']).any(|part| part == "..") {
        return false;
    }
    for literal in middle.split('*') {
        let Some((_, after)) = inside.split_once(literal) else { return false };
        inside = after;
    }
    true
}
