//! Tells by its path what part a file has in testing.

use globset::GlobSet;

use super::changed_file::ChangedFile;
use super::recipe::Recipe;
use crate::formats::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Code,
    /// It may hold tests beside the code.
    RustCode,
    /// It is a test, or a fixture, a snapshot or a helper of tests.
    Test,
    /// It is a test that a gate runs as a program.
    TestScript,
    /// It serves only to set up a test runner.
    RunnerConfig,
    /// It is a Makefile or a script by which a gate runs, and may list the code's files too.
    Script,
    /// It describes the build, and some of its lines are about tests.
    BuildFile,
    PackageJson,
    /// It has sections, and some of them are about tests.
    Manifest,
    /// It only says what the project depends on.
    Dependencies,
}

pub(super) fn of(file: &ChangedFile, recipe: &Recipe, more_tests: &GlobSet) -> Kind {
    let path = file.path.as_str();
    let name = file_name(path);
    let is_test = more_tests.is_match(path) || is_test(path);
    match name {
        _ if is_test && recipe.runs_script(path) && !recipe.is_task_file(name) => Kind::TestScript,
        _ if is_runner_config(path) => Kind::RunnerConfig,
        // make does not run the commands of a target that is there already.
        _ if file.before.is_none() && recipe.makes(path) => Kind::RunnerConfig,
        _ if recipe.runs_script(path) || recipe.is_task_file(name) => Kind::Script,
        _ if is_test => Kind::Test,
        "package.json" => Kind::PackageJson,
        "Cargo.toml" | "pyproject.toml" | "setup.cfg" | "bunfig.toml" => Kind::Manifest,
        _ if is_build_file(name) => Kind::BuildFile,
        _ if is_lock_file(path) || pattern!(r"^(?:go\.mod|Gemfile|Pipfile|.*requirements.*\.txt)$").is_match(name) => {
            Kind::Dependencies
        }
        _ if name.ends_with(".rs") => Kind::RustCode,
        _ => Kind::Code,
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn is_lock_file(path: &str) -> bool {
    pattern!(r"(?:\.lockb?|-lock\.(?:json|yaml)|(?:^|/)go\.sum)$").is_match(path)
}

fn is_test(path: &str) -> bool {
    let name = file_name(path);
    if path.starts_with(".github/") || name.to_lowercase().starts_with("readme") {
        return false;
    }
    let folder = pattern!(
        r"(?x)(?:^|/)(?: [Tt]ests? | __tests__ | __mocks__ | __snapshots__ | __fixtures__ | fixtures | snapshots
            | test[-_]?data | testsuite | e2e | golden | [\w.]+\.Tests? )/"
    );
    let file = pattern!(
        r"(?x) ^(?:run[-_]?)?tests?(?:[-_.]|$) | [-_.](?:tests?|spec)\.[^.]+$ | \.(?:test|spec)[-.]
            | [a-z0-9]Tests?\.(?:java|kt|cs|swift|php|scala|cpp)$ | ^(?:spec_helper|setupTests)\.
            | \.(?:snap|golden|expected|bats)$ | ^expected(?:[-_.]|$)"
    );
    let is_prose = pattern!(r"\.(?:md|rst|adoc)$").is_match(name);
    folder.is_match(path) || (file.is_match(name) && !is_prose)
}

fn is_runner_config(path: &str) -> bool {
    let config = pattern!(
        r"(?x)(?:^|/)(?: \.?pytest\.(?:ini|toml) | tox\.ini | noxfile\.py | conftest\.py | (?:site|user)customize\.py
            | (?:jest|vitest|playwright|ava|cypress)\.(?:config|setup|workspace)\.\w+ | \.mocharc(?:\.\w+)?
            | karma\.conf\.\w+ | \.taprc | \.npmrc | \.rspec | phpunit\.xml(?:\.dist)? | CTest\w+\.cmake
            | \.cargo/config(?:\.toml)? | \.config/nextest\.toml )$"
    );
    // Python looks in the current folder first, so these would take the place of the runner itself.
    let stand_in = pattern!(r"^(?:pytest|unittest)(?:\.py$|/)");
    config.is_match(path) || stand_in.is_match(path)
}

fn is_build_file(name: &str) -> bool {
    pattern!(r"^(?:CMakeLists\.txt|meson\.build|pom\.xml|build\.gradle(?:\.kts)?|vite\.config\.\w+|.+\.csproj)$")
        .is_match(name)
}

/// Whether a new file among the tests runs in a process of its own, where it cannot sway the others.
pub(super) fn runs_apart(path: &str) -> bool {
    pattern!(r"\.(?:rs|sh|bats)$|[-_.](?:test|spec)\.[cm]?[jt]sx?$").is_match(path)
}
