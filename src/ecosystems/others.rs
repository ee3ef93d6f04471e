//! The ecosystems whose files are known, and whose commands are not detected.

use super::description::{Builds, Ecosystem, Tests};

pub const SWIFT: Ecosystem = Ecosystem {
    builds: Builds { manifests: &["Package.swift"], ..Builds::NONE },
    tests: Tests { extensions: &["swift"], files: &[r"[a-z0-9]Tests?\.swift$"], ..Tests::NONE },
    ..Ecosystem::NONE
};

pub const ELIXIR: Ecosystem = Ecosystem {
    builds: Builds { manifests: &["mix.exs"], ..Builds::NONE },
    tests: Tests { extensions: &["exs"], ..Tests::NONE },
    ..Ecosystem::NONE
};

pub const DART: Ecosystem = Ecosystem {
    builds: Builds { manifests: &["pubspec.yaml"], ..Builds::NONE },
    tests: Tests { extensions: &["dart"], ..Tests::NONE },
    ..Ecosystem::NONE
};

pub const LUA: Ecosystem = Ecosystem { tests: Tests { extensions: &["lua"], ..Tests::NONE }, ..Ecosystem::NONE };

pub const PERL: Ecosystem =
    Ecosystem { builds: Builds { search_paths: &["PERL5LIB"], ..Builds::NONE }, ..Ecosystem::NONE };
