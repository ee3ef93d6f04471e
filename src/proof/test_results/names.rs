//! Cuts a test's name down to the part that stays the same when the test moves.

use std::borrow::Cow;

use crate::formats::pattern;

/// Drops the path from `a::b::name`. A parameter in brackets may hold `::` too, and is kept whole.
pub(super) fn last_segment(name: &str) -> &str {
    let path_end = name.find('[').unwrap_or(name.len());
    match name[..path_end].rfind("::") {
        Some(separator) => &name[separator + 2..],
        None => name,
    }
}

/// Node reports a file as one test, under its path, when the file registers no test or exits early.
pub(super) fn file_or_test(name: &str) -> Cow<'_, str> {
    if !pattern!(r"^(?:(?:/|[A-Za-z]:\\).*|\S+)\.[cm]?[jt]sx?$").is_match(name) {
        return Cow::Borrowed(name);
    }
    let file = name.rsplit(['/', '\\']).next().unwrap_or(name);
    Cow::Owned(format!("file {file}"))
}
