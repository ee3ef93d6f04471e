//! PHP, with Composer, PHPUnit and Pest.

use std::path::PathBuf;

use serde_json::Value;

use super::description::{
    Builds, Commands, Contents, Ecosystem, Home, Linters, Missing, Registries, Report, ReportSource, Request,
    Requirement, Selection, Sign, Suppressions, Tests, ToolFolder, Warmth,
};
use super::project::{Detected, Project, gates};
use crate::formats::pattern;

pub const PHP: Ecosystem = Ecosystem {
    commands: Commands { requirement, ..Commands::by_manifest(find) },
    builds: Builds {
        manifests: &["composer.json"],
        folders: &[ToolFolder { sign: Sign::Marked("composer/autoload_real.php"), contents: Contents::Installed }],
        ..Builds::NONE
    },
    warmth: Warmth { downloads: &[".cache/composer", ".composer/cache"], ..Warmth::NONE },
    tests: Tests {
        report: Some(Report { sign: r"\b(?:phpunit|composer)\b", source: ReportSource::Request(ask_phpunit) }),
        narrowed,
        extensions: &["php"],
        files: &[r"[a-z0-9]Tests?\.php$"],
        runner_configs: &[r"phpunit(?:\.dist)?\.xml(?:\.dist)?"],
        dependency_files: &[r"composer\.json"],
        assertions: &[r"expectException\w*\("],
        skips_inside: &[r"\bmarkTest(?:Skipped|Incomplete)\("],
        senses_a_test_run: &["PHPUNIT_COMPOSER_INSTALL"],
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
};

const INSTALL: &str = "composer install --no-interaction";

fn find(project: &Project<'_>) -> Option<Detected> {
    let has_any = |names: &[&str]| names.iter().any(|name| project.has(name));
    let is_configured = has_any(&["phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist"]);
    let Some(text) = project.text("composer.json") else {
        return is_configured.then(|| gates(None, Some("phpunit".into()), None));
    };
    let manifest: Value = serde_json::from_str(&text).ok()?;
    let requires = |package: &str| ["require", "require-dev"].iter().any(|key| !manifest[key][package].is_null());
    let program = |name: &str| format!("php {}/{name}", programs_folder(&manifest));
    let test = if requires("pestphp/pest") {
        Some(program("pest"))
    } else if requires("phpunit/phpunit") && is_configured {
        Some(program("phpunit"))
    } else if !manifest["scripts"]["test"].is_null() {
        // Composer ends a script after five minutes.
        Some("composer run-script --timeout=0 test".into())
    } else if requires("phpunit/phpunit") {
        ["tests", "test"].iter().find(|it| project.has(it)).map(|folder| format!("{} {folder}", program("phpunit")))
    } else {
        is_configured.then(|| "phpunit".into())
    };
    // A class map knows only the classes that there were when it was made.
    let has_class_map = ["autoload", "autoload-dev"].iter().any(|key| !manifest[key]["classmap"].is_null());
    let build = (has_class_map && test.is_some()).then(|| "composer dump-autoload --no-interaction".into());
    let analyses = (requires("phpstan/phpstan") || requires("larastan/larastan"))
        && has_any(&["phpstan.neon", "phpstan.dist.neon", "phpstan.neon.dist"]);
    let quality = analyses.then(|| program("phpstan analyse --no-progress"));
    Some(Detected { setup: Some(INSTALL.into()), ..gates(build, test, quality) })
}

fn programs_folder(manifest: &Value) -> String {
    // The setting goes into a shell command.
    let setting = |key: &str| {
        let folder = manifest["config"][key].as_str().filter(|it| pattern!(r"^[\w.][\w./-]*$").is_match(it));
        folder.map(|it| it.trim_end_matches('/'))
    };
    setting("bin-dir").map_or_else(|| format!("{}/bin", setting("vendor-dir").unwrap_or("vendor")), str::to_owned)
}

fn requirement(project: &Project<'_>, words: &[&str], _: bool) -> Option<Requirement> {
    match words {
        ["composer", "install", ..] => Some(Requirement::Packages(None)),
        ["php", program, ..] if program.starts_with("vendor/") && !project.has(program) => {
            let missing = Missing { problem: "the dependencies are not installed".into(), fix: INSTALL.into() };
            Some(Requirement::Packages(Some(missing)))
        }
        _ => None,
    }
}

/// PHPUnit takes options from no variable, so PHP is given one more folder of settings, which names a first script.
fn ask_phpunit(folder: &str) -> Option<Request> {
    const VARIABLE: &str = "PHP_INI_SCAN_DIR";
    // An empty entry stands for PHP's own folder, and an empty variable turns all of them off.
    let earlier = match std::env::var_os(VARIABLE) {
        Some(folders) if folders.is_empty() => return None,
        folders => folders.unwrap_or_default(),
    };
    let value = std::env::join_paths(std::env::split_paths(&earlier).chain([PathBuf::from(folder)])).ok()?;
    let settings = format!("auto_prepend_file = '{folder}/report.php'\n");
    let files = vec![("report.ini", settings), ("report.php", include_str!("report.php").into())];
    Some(Request { variable: VARIABLE, value, files })
}

fn narrowed(command: &str, selection: &Selection<'_>) -> Option<String> {
    let is_plain = pattern!(r"^(?:\w+=\S* )*(?:php )?(?:\S*/)?phpunit$").is_match(command);
    (is_plain && !selection.names.is_empty())
        .then(|| format!(r"{command} --filter '/::({})\b/'", selection.names.join("|")))
}
