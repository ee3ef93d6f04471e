//! Where the packages of pip, uv, Poetry and the like come from.

use crate::ecosystems::description::Registries;

/// The usual index counts only where no setting replaces it.
const PIP: &str = r#"settings=$(python3 -m pip config list); echo "$settings" | grep -E '(index-url|find-links)='
    echo "$settings" | grep -q '\.index-url=' || python3 -c 'from pip._internal.models.index import PyPI as usual
print(usual.simple_url, "https://" + usual.file_storage_domain)'"#;
/// Only its cache tells where the usual index has its files.
const UV: &str = r#"{ env | grep -E '^UV_(DEFAULT_INDEX|INDEX|INDEX_URL|EXTRA_INDEX_URL|FIND_LINKS)='
        grep -h '^[^#]*url *=' "${UV_CONFIG_FILE:-${XDG_CONFIG_HOME:-$HOME/.config}/uv/uv.toml}" /etc/uv/uv.toml
    } | grep . || {
        uv help pip install | grep -A3 -e '^ *--default-index'
        cat "$(uv cache dir)"/simple-*/pypi/* | grep -aoE 'https://[a-z.]+/packages/' | head -n 1
    }"#;

pub(super) const REGISTRIES: Registries = Registries {
    questions: &[PIP, UV],
    in_files: &[
        (r"(?:uv|poetry|pdm)\.lock|pylock.*\.toml", r#"\b(?:registry|url|git) = "[^"]*"#),
        (r"pyproject\.toml|uv\.toml|Pipfile", r"(?m)^ *(?:(?:extra-)?index-)?url *=.*"),
        (r".*(?:requirements|constraints).*\.(?:txt|in)", r"(?m)^[^#\n]*://[^#\s]*"),
    ],
    ..Registries::NONE
};
