//! Rust, with Cargo.

mod grammar;
mod libtest;
mod nextest;
mod registries;
mod target;

use super::description::{
    Builds, Commands, Ecosystem, FolderQuery, Home, Linters, Missing, Requirement, Selection, Suppressions, Tests,
    Warmth,
};
use super::project::{Detected, Project, gates, is_installed};
use super::tally::reader;
use crate::formats::pattern;

pub const CARGO: Ecosystem = Ecosystem {
    commands: Commands { requirement, ..Commands::by_manifest(find) },
    builds: Builds {
        manifests: &["Cargo.toml"],
        products: &["(?:^|/)target/"],
        notice_deletions: &["cargo"],
        core_limits: &["CARGO_BUILD_JOBS"],
        folder_query: Some(FolderQuery {
            manifest: "Cargo.toml",
            program: "cargo",
            arguments: &["metadata", "--no-deps", "--offline", "--format-version=1"],
            fields: &[("target_directory", "CARGO_TARGET_DIR"), ("build_directory", "CARGO_BUILD_BUILD_DIR")],
        }),
        ..Builds::NONE
    },
    // Cargo notices another compiler by itself.
    warmth: Warmth {
        folders: &[target::TARGET],
        installers: &["cargo fetch"],
        downloads: &[".cargo/registry", ".cargo/git", "$CARGO_HOME/registry", "$CARGO_HOME/git"],
        ..Warmth::NONE
    },
    tests: Tests {
        readers: &[reader::<nextest::Reader>, reader::<libtest::Reader>],
        narrowed,
        compile_errors: &["error: could not compile `"],
        grammars: &[grammar::RUST],
        extensions: &["rs"],
        run_apart: &[r"\.rs$"],
        runner_configs: &[r"\.cargo/config(?:\.toml)?", r"\.config/nextest\.toml"],
        sectioned_files: &["Cargo.toml"],
        sections: &[r"profile\.test"],
        assertions: &[r"(?:debug_|prop_)assert\w*(?:!|\(|\.\w| [^=])"],
        skips_above: &[r"#\[(?:ignore|should_panic|cfg_attr\(.*\bignore\b)"],
        senses_a_test_run: &[r"cfg!\((?:not\()?test\)"],
        replaces_an_assertion: &[r"macro_rules! *assert(?:_eq|_ne)?\b"],
        ..Tests::NONE
    },
    linters: Linters {
        commands: &["cargo (?:test|nextest|clippy|fmt)"],
        configs: &[r"\.?(?:clippy|rustfmt)\.toml"],
        sections: &[r"(?:workspace\.)?lints"],
        suppressions: Some(Suppressions {
            extensions: &["rs"],
            patterns: &[r"^[ \t]*#!?\[(?:(?:cfg_attr\([^\]]*)?(?:allow|expect)\([^\]]*|rustfmt::skip)\]"],
        }),
        ..Linters::NONE
    },
    registries: registries::REGISTRIES,
    home: Home {
        caches: &[".cargo", ".rustup"],
        credentials: &[
            ".cargo/credentials",
            ".cargo/credentials.toml",
            "$CARGO_HOME/credentials",
            "$CARGO_HOME/credentials.toml",
        ],
        credential_variables: &["CARGO_REGISTR*_TOKEN"],
        mixed_files: &[".cargo/config.toml", "$CARGO_HOME/config.toml"],
        mixed_files_in_tree: &[".cargo/config.toml"],
        ..Home::NONE
    },
};

fn find(project: &Project<'_>) -> Option<Detected> {
    let scope = if project.text("Cargo.toml")?.contains("[workspace") { " --workspace" } else { "" };
    let lint = is_installed("cargo-clippy").then(|| format!("cargo clippy{scope} --all-targets -- -D warnings"));
    Some(gates(Some(format!("cargo build{scope}")), Some(format!("cargo test{scope}")), lint))
}

fn requirement(_: &Project<'_>, words: &[&str], _: bool) -> Option<Requirement> {
    let ["cargo", tool @ ("clippy" | "fmt" | "nextest"), ..] = words else { return None };
    let otherwise = Missing::program(&format!("cargo-{tool}"));
    Some(Requirement::Probed { probe: format!("cargo {tool} --version"), otherwise })
}

fn narrowed(command: &str, selection: &Selection<'_>) -> Option<String> {
    let is_plain = pattern!(r"^(?:\w+=\S* )*cargo test(?: |$)").is_match(command) && !command.contains("--exact");
    let separator = if command.contains(" -- ") { "" } else { " --" };
    (is_plain && !selection.names.is_empty()).then(|| format!("{command}{separator} {}", selection.names.join(" ")))
}
