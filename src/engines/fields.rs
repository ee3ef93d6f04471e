//! Reads the fields of a CLI's JSON events, any of which may be missing.

use serde_json::Value;

/// Events change between versions, so a field that is missing or of another type reads as empty.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Adds up the numbers at these JSON pointers. A missing one counts as zero.
pub(super) fn sum(value: &Value, pointers: &[&str]) -> u64 {
    pointers.iter().filter_map(|pointer| value.pointer(pointer)?.as_u64()).fold(0, u64::saturating_add)
}
