//! Reads the fields of a CLI's events and of its settings files, any of which may be missing.

use std::path::Path;

use serde_json::Value;

use crate::store::files;

/// claude keeps its history and its caches in the same file as its settings.
const LARGEST_FILE: u64 = 64 << 20;

/// A file that cannot be read counts as empty. The CLI will complain of it itself.
pub(super) fn text_of(file: &Path) -> String {
    let document = files::read_document(file, LARGEST_FILE).ok().flatten();
    document.map(|document| document.text).unwrap_or_default()
}

pub(super) fn json_in(file: &Path) -> Value {
    jsonc_parser::parse_to_serde_value(&text_of(file), &jsonc_parser::ParseOptions::default()).unwrap_or_default()
}

/// Events change between versions, so a field that is missing or of another type reads as empty.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(super) fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Adds up the numbers at these JSON pointers. A missing one counts as zero.
pub(super) fn sum(value: &Value, pointers: &[&str]) -> u64 {
    pointers.iter().filter_map(|pointer| value.pointer(pointer)?.as_u64()).fold(0, u64::saturating_add)
}
