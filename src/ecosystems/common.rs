//! The conventions that belong to no one language, and those of the shell.

use super::description::{Builds, Contents, Ecosystem, Home, Linters, Sign, Suppressions, Tests, ToolFolder, Warmth};

pub const COMMON: Ecosystem = Ecosystem {
    builds: Builds {
        manifests: &["*.lock", ".tool-versions", "mise.toml"],
        folders: &[ToolFolder { sign: Sign::Marked("CACHEDIR.TAG"), contents: Contents::Cache }],
        products: &[r"(?:^|/)(?:dist|build|out|bin|coverage)/", r"\.log$"],
        notice_deletions: &["cd"],
        name_their_tree: &[r"(?:^|/)bin/[^/]*$"],
        search_paths: &["PATH", "LD_LIBRARY_PATH"],
        ..Builds::NONE
    },
    warmth: Warmth {
        installers: &["cd"],
        toolchain: &["~/.tool-versions", "~/.config/mise/config.toml"],
        ..Warmth::NONE
    },
    tests: Tests {
        folders: &["[Tt]ests?", "fixtures", "snapshots", "test[-_]?data", "testsuite", "e2e", "golden", "^spec"],
        files: &[
            r"^(?:run[-_]?)?tests?(?:[-_.]|$)",
            r"[-_.](?:tests?|spec)\.[^.]+$",
            r"\.(?:test|spec)[-.]",
            r"\.(?:snap|golden|expected|bats)$",
            r"^expected(?:[-_.]|$)",
        ],
        run_apart: &[r"\.(?:sh|bats)$"],
        lock_files: &[r"\.lock$"],
        assertions: &[r"assert\w*(?:!|\(|\.\w| [^=])"],
        skips_inside: &[r"^\s*(?:return;?|exit 0|if \(?(?:false|False|0)\)?\s*[:{])\s*$"],
        ..Tests::NONE
    },
    linters: Linters {
        commands: &["(?:make|just) (?:test|check|lint)", "ctest|shellcheck|clang-tidy"],
        configs: &[r"\.shellcheckrc", r"\.clang-(?:tidy|format)", r"\.pre-commit-config\.yaml"],
        suppressions: Some(Suppressions {
            extensions: &["sh", "bash", "c", "h", "cc", "cpp", "hpp"],
            patterns: &[r"^[ \t]*# *shellcheck disable.*$", r"// *NOLINT.*$"],
        }),
        ..Linters::NONE
    },
    home: Home { caches: &[".cache"], ..Home::NONE },
    ..Ecosystem::NONE
};
