//! The patterns of `guard.allow`.

/// `*` stands for any text, except text that climbs out of a folder.
pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((opening, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, closing) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(opening).and_then(|text| text.strip_suffix(closing));
    inside
        .filter(|inside| !inside.split(['/', '\\', ' ']).any(|part| part == ".."))
        .and_then(|inside| middle.split('*').try_fold(inside, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}
