//! Ruby, with Bundler, RSpec, Rake and Rails.

use super::description::{
    Builds, Commands, Contents, Ecosystem, Home, Linters, Missing, Registries, Report, ReportSource, Request,
    Requirement, Selection, Sign, Suppressions, Tests, ToolFolder,
};
use super::project::{Detected, Project, both, gates, name_of};
use crate::formats::pattern;

pub const RUBY: Ecosystem = Ecosystem {
    commands: Commands { requirement, ..Commands::by_manifest(find) },
    builds: Builds {
        manifests: &["Gemfile", "*.gemspec", ".ruby-version"],
        folders: &[ToolFolder { sign: Sign::Named("vendor/bundle"), contents: Contents::Installed }],
        search_paths: &["RUBYLIB"],
        ..Builds::NONE
    },
    tests: Tests {
        report: Some(Report { sign: r"\b(?:rspec|Gemfile|Rakefile)\b", source: ReportSource::Request(ask_rspec) }),
        narrowed,
        extensions: &["rb"],
        files: &[r"^spec_helper\."],
        runner_configs: &[r"\.rspec"],
        dependency_files: &["Gemfile"],
        assertions: &[r"expect \{", r"is_expected\.", r"refute\w*[( ]"],
        skips_on_its_line: &[r#"^\s*[xf](?:it|describe|context|specify) ["']"#],
        skips_inside: &[r#"^\s*(?:skip|pending) ["']"#],
        senses_a_test_run: &[r"defined\?[( ](?:::)?(?:RSpec|Minitest)\b"],
        ..Tests::NONE
    },
    linters: Linters {
        commands: &["rspec|rubocop", "(?:rake|rails) (?:test|spec)"],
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

fn find(project: &Project<'_>) -> Option<Detected> {
    let has_bundle = project.has("Gemfile");
    if !has_bundle && !project.has("Rakefile") && !project.has(".rspec") {
        return None;
    }
    let run = |command: &str| if has_bundle { format!("bundle exec {command}") } else { command.to_owned() };
    let lints = project.has(".rubocop.yml") && names_the_gem(project, "rubocop");
    let found = gates(None, test_command(project).map(run), lints.then(|| run("rubocop")));
    Some(Detected { setup: has_bundle.then(|| install(project)), ..found })
}

fn test_command(project: &Project<'_>) -> Option<&'static str> {
    let has_tests_in = |folder: &str| {
        let is_a_test = pattern!(r"^test_.*\.rb$|_(?:test|spec)\.rb$");
        project.below(folder, 5).iter().any(|path| is_a_test.is_match(name_of(path)))
    };
    // A task that is given no name is called `test`.
    let test_task = pattern!(r#"(?m)TestTask\.(?:new|create)(?:[( ]+[:"']test\b| do\b| *\{| *$)|^ *task[( ]+:?test\b"#);
    // Minitest has specs too.
    if has_tests_in("spec") && (project.has(".rspec") || names_the_gem(project, "rspec")) {
        Some("rspec")
    } else if project.has("bin/rails") && has_tests_in("test") {
        Some("rails test")
    } else {
        project.text("Rakefile").filter(|text| test_task.is_match(text)).map(|_| "rake test")
    }
}

/// Whether the project depends on this gem, or on one such as `rspec-rails` that brings it.
fn names_the_gem(project: &Project<'_>, gem: &str) -> bool {
    let is_a_manifest = |name: &str| name == "Gemfile" || name.ends_with(".gemspec");
    let dependency = pattern!(r#"(?m)^[^#\n]*(?:\bgem|_dependency)[( ]+["']([\w-]+)"#);
    let manifests = project.below(".", 1).into_iter().filter(|path| is_a_manifest(name_of(path)));
    let mut texts = manifests.filter_map(|path| project.text(path));
    texts.any(|text| dependency.captures_iter(&text).any(|found| found[1].starts_with(gem)))
}

/// Someone who keeps the gems in the project may have no right to install them elsewhere, and git ignores that setting.
fn install(project: &Project<'_>) -> String {
    let config = project.text(".bundle/config").unwrap_or_default();
    match pattern!(r#"(?m)^BUNDLE_PATH: *["']?(\.?\w[\w./-]*)["']? *$"#).captures(&config) {
        Some(path) => both(&format!("bundle config set --local path {}", &path[1]), "bundle install"),
        None => "bundle install".into(),
    }
}

/// A Gemfile is a program, so only a trusted one is read by Bundler.
fn requirement(_: &Project<'_>, words: &[&str], is_trusted: bool) -> Option<Requirement> {
    let otherwise = Missing { problem: "the gems are not installed".into(), fix: "bundle install".into() };
    match words {
        ["bundle", "install", ..] => Some(Requirement::Packages(None)),
        ["bundle", "exec", ..] if is_trusted => {
            Some(Requirement::Probed { probe: "bundle check --dry-run".into(), otherwise })
        }
        _ => None,
    }
}

/// A `--format` here would take the place of the project's own, where a `--require` is added to the others.
fn ask_rspec(folder: &str) -> Option<Request> {
    const VARIABLE: &str = "SPEC_OPTS";
    let mut value = std::env::var_os(VARIABLE).unwrap_or_default();
    value.push(format!(" --require '{folder}/report.rb'"));
    Some(Request { variable: VARIABLE, value, files: vec![("report.rb", include_str!("report.rb").into())] })
}

/// RSpec runs any file that it is given, so it gets only those that it would find.
fn narrowed(command: &str, selection: &Selection<'_>) -> Option<String> {
    let is_a_spec = |path: &&str| path.starts_with("spec/") && path.ends_with("_spec.rb");
    let files: Vec<&str> = selection.files.iter().copied().filter(is_a_spec).collect();
    let is_plain = pattern!(r"^(?:\w+=\S* )*(?:bundle exec |bin/)?rspec$").is_match(command);
    (is_plain && !files.is_empty()).then(|| format!("{command} {}", files.join(" ")))
}
