//! Where Cargo's crates come from.

use crate::ecosystems::description::Registries;

const SETTINGS: &str = r#"cd "${CARGO_HOME:-$HOME/.cargo}" && grep -hE '^[^#]*\b(index|registry) *=' config.toml config
    env | grep '^CARGO_REGISTRIES_.*_INDEX='"#;
/// Each index has a folder that is named after its host, and says there where its crates are.
const CACHES: &str = r#"cd "${CARGO_HOME:-$HOME/.cargo}/registry/index" && for index in *; do
        grep -o '"dl": *"[^"]*"' "$index/config.json" && echo "https://${index%-*}"
    done"#;

pub(super) const REGISTRIES: Registries = Registries {
    questions: &[SETTINGS, CACHES],
    in_files: &[
        // A `registry+` source is only a name: Cargo's own registry is no longer fetched from there.
        (r"Cargo\.lock", r#"(?m)^source = "(?:sparse|git)\+.*"#),
        (r"config\.toml", r#"(?m)^[^#\n]*\b(?:index|registry) *= *["']sparse\+.*"#),
    ],
    ..Registries::NONE
};
