//! The ecosystems whose files are known, and whose commands are not detected.

use super::description::{Builds, Ecosystem, Home, Linters, Registries, Suppressions, Tests};

pub const RUBY: Ecosystem = Ecosystem {
    builds: Builds { manifests: &["Gemfile"], search_paths: &["RUBYLIB"], ..Builds::NONE },
    tests: Tests {
        extensions: &["rb"],
        files: &[r"^spec_helper\."],
        runner_configs: &[r"\.rspec"],
        dependency_files: &["Gemfile"],
        ..Tests::NONE
    },
    linters: Linters {
        commands: &["rspec|rubocop"],
        configs: &[r"\.rubocop\w*\.yml"],
        suppressions: Some(Suppressions {
            extensions: &["rb"],
            patterns: &[r#"# *rubocop:(?:disable|todo|enable)[^"'\r\n]*$"#],
        }),
        ..Linters::NONE
    },
    registries: Registries {
        in_files: &[(r"Gemfile(?:\.lock)?", r"(?m)^ *(?:remote:|source) .*")],
        ..Registries::NONE
    },
    home: Home {
        credentials: &[".gem/credentials", ".local/share/gem/credentials"],
        mixed_files: &[".bundle/config", "$BUNDLE_USER_CONFIG", "$BUNDLE_USER_HOME/config"],
        mixed_files_in_tree: &[".bundle/config"],
        ..Home::NONE
    },
    ..Ecosystem::NONE
};

pub const PHP: Ecosystem = Ecosystem {
    builds: Builds { manifests: &["composer.json"], ..Builds::NONE },
    tests: Tests {
        extensions: &["php"],
        files: &[r"[a-z0-9]Tests?\.php$"],
        runner_configs: &[r"phpunit\.xml(?:\.dist)?"],
        ..Tests::NONE
    },
    linters: Linters {
        commands: &["phpunit|phpstan|psalm"],
        configs: &[r"(?:phpstan|psalm|phpcs)[\w.-]*\.(?:neon|xml|dist)"],
        suppressions: Some(Suppressions {
            extensions: &["php"],
            patterns: &[r"@(?:phpstan-ignore|psalm-suppress)[\w-]*"],
        }),
        ..Linters::NONE
    },
    registries: Registries {
        in_files: &[(r"composer\.lock", r#""dist": *\{[^}]*|"notification-url":.*"#)],
        ..Registries::NONE
    },
    home: Home {
        credentials: &[".composer/auth.json", ".config/composer/auth.json", "$COMPOSER_HOME/auth.json"],
        credentials_in_tree: &["auth.json"],
        ..Home::NONE
    },
    ..Ecosystem::NONE
};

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
